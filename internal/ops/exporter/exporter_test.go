package exporter

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"feeder/internal/kafka/consumer"
	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
	"feeder/internal/telemetry"
)

// export returns a scrape, which names each series without feeder_pipeline_ and the labels that all have.
func export(t *testing.T, poll func() status.Pipeline) func() map[string]float64 {
	t.Helper()
	tel, err := telemetry.New(t.Context(), "test")
	if err == nil {
		err = Register(tel.Meter(), "shop", func(context.Context) []status.Pipeline { return []status.Pipeline{poll()} })
	}
	if err != nil {
		t.Fatal(err)
	}
	short := strings.NewReplacer("feeder_pipeline_", "", `{pipeline="users",site="shop"}`, "", `,pipeline="users",site="shop"`, "", `{site="shop"}`, "")
	return func() map[string]float64 {
		page, series := httptest.NewRecorder(), map[string]float64{}
		tel.Handler().ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
		for _, line := range regexp.MustCompile(`(?m)^(feeder_\S+) (\S+)$`).FindAllStringSubmatch(page.Body.String(), -1) {
			series[short.Replace(line[1])], _ = strconv.ParseFloat(line[2], 64)
		}
		return series
	}
}

const stateAge = "feeder_site_state_age_seconds"

func TestEveryDocumentedGaugeFollowsTheState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := status.Pipeline{Name: "users", Kind: spec.Features, Error: "Redis is down"}
		scrape := export(t, func() status.Pipeline { return p })
		expect := func(want map[string]float64) {
			t.Helper()
			if diff := cmp.Diff(want, scrape()); diff != "" {
				t.Fatalf("(-want +got):\n%s", diff)
			}
			time.Sleep(keepFor)
		}
		expect(map[string]float64{stateAge: 0, `readable{kind="features"}`: 0})

		p.Error, p.Stream = "", &status.Stream{Lag: consumer.Lag{Topic: "events"}}
		expect(map[string]float64{
			stateAge: 0, `readable{kind="features"}`: 1, "alerts": 0, "dead_letters": 0, "running": 0, "skipped_runs": 0, "schedule_paused": 0,
			"lag_seconds": 0, "lag_messages": 0,
		})

		p.Times = receipt.Delays{Sync: new(1.5), Publish: new(2.5), EndToEnd: new(3.5)}
		p.FreshnessSeconds, p.FreshnessLimitSeconds, p.DeadLetters = new(int64(4)), 5, 6
		p.Live = &status.Version{Rows: 7, PublishedAt: time.Unix(8, 0)}
		p.LastRun = &receipt.Receipt{Outcome: receipt.Held, Times: receipt.Times{End: time.Unix(9, 0)}}
		p.Probe = &ledger.Probe{At: time.Unix(10, 0), OK: true}
		p.Stream.Waiting, p.Stream.Oldest = 11, time.Now().Add(-12*time.Second)
		p.SkippedRuns, p.NextRun, p.SchedulePaused, p.Running = 13, time.Unix(14, 0), true, make([]status.Run, 2)
		// A pipeline and its events can each have an alert of the same name.
		p.Alerts = []alerting.Alert{{Name: alerting.Failed}, {Name: alerting.Held}, {Name: alerting.Failed}}
		all := map[string]float64{
			stateAge: 0, `readable{kind="features"}`: 1, "sync_duration_seconds": 1.5, "publish_delay_seconds": 2.5, "end_to_end_delay_seconds": 3.5,
			"freshness_seconds": 4, "freshness_limit_seconds": 5, "dead_letters": 6, "rows": 7, "published_timestamp_seconds": 8,
			`last_run_timestamp_seconds{outcome="held"}`: 9, "probe_timestamp_seconds": 10, "probe_ok": 1, "lag_messages": 11, "lag_seconds": 12,
			"skipped_runs": 13, "next_run_timestamp_seconds": 14, "schedule_paused": 1, "running": 2,
			"alerts": 3, `alert{alert="failed"}`: 1, `alert{alert="held"}`: 1,
		}
		expect(all)
		checkDocs(t, all)

		p = status.Pipeline{Name: "users", Kind: spec.Features, Probe: &ledger.Probe{}}
		expect(map[string]float64{
			stateAge: 0, `readable{kind="features"}`: 1, "alerts": 0, "dead_letters": 0, "running": 0, "skipped_runs": 0, "schedule_paused": 0, "probe_ok": 0,
		})
	})
}

func checkDocs(t *testing.T, series map[string]float64) {
	t.Helper()
	page, err := os.ReadFile("../../../docs/reference/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	documented, exported := map[string]string{}, map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `feeder_pipeline_(\\w+)` \\| `?(\\w*)").FindAllStringSubmatch(string(page), -1) {
		documented[row[1]] = row[2]
	}
	for name := range series {
		if parts := append(strings.FieldsFunc(name, func(r rune) bool { return r == '{' || r == '=' }), ""); name != stateAge {
			exported[parts[0]] = parts[1]
		}
	}
	if diff := cmp.Diff(exported, documented); diff != "" || len(exported) != len(gauges()) {
		t.Errorf("%d of %d gauges were seen; docs/reference/metrics.md (-exported +documented):\n%s", len(exported), len(gauges()), diff)
	}
}

func TestScrapesShareALookAndOutlastOneThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var polls atomic.Int64
		release := make(chan struct{})
		scrape := export(t, func() status.Pipeline {
			if polls.Add(1) > 1 {
				<-release
			}
			return status.Pipeline{Name: "users", FreshnessSeconds: new(int64(100))}
		})
		expect := func(want ...float64) {
			t.Helper()
			series := scrape()
			if got := []float64{float64(polls.Load()), series[stateAge], series["freshness_seconds"]}; !slices.Equal(got, want) {
				t.Errorf("polls, their age and freshness: got %v, want %v", got, want)
			}
		}
		var scrapes sync.WaitGroup
		for range 5 {
			scrapes.Go(func() { expect(1, 0, 100) })
		}
		scrapes.Wait()
		time.Sleep(9 * time.Second)
		expect(1, 9, 109)
		time.Sleep(time.Second)
		expect(2, 15, 115)
		expect(2, 20, 120)
		close(release)
		synctest.Wait()
		expect(2, 0, 100)
	})
}
