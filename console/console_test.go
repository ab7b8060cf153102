package console

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
	"feeder/internal/run/receipt"
	"feeder/serving/api"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestFreshnessIsDrawnAgainstItsLimit(t *testing.T) {
	for seconds, want := range map[int64]bar{
		1800: {Value: "30m", Note: "of 1h", Tone: good, Length: 0.5},
		3240: {Value: "54m", Note: "of 1h", Tone: warn, Length: 0.9},
		5400: {Value: "1h 30m", Note: "over 1h", Tone: bad, Length: 1.5},
	} {
		p := pipeline{status.Pipeline{Live: &status.Version{}, FreshnessSeconds: &seconds, FreshnessLimitSeconds: 3600}}
		equal(t, want.Value, p.Freshness(), want)
	}
	equal(t, "unread", pipeline{status.Pipeline{Error: "refused"}}.Freshness(), bar{Note: "unknown"})
}

func TestTheWorstAndOldestAlertComesFirst(t *testing.T) {
	now := time.Now()
	with := func(name string, alert alerting.Name, age time.Duration) status.Pipeline {
		return status.Pipeline{Name: name, Alerts: []alerting.Alert{{Name: alert, Since: now.Add(-age)}}}
	}
	lost := with("lost", alerting.Unreadable, 0)
	lost.Error = "refused"
	o := overview{attention: attend(with("a", alerting.Held, time.Hour), with("b", alerting.Stale, time.Second), with("c", alerting.Failed, time.Minute), lost, lost)}
	var order []string
	for _, a := range o.Alerts {
		order = append(order, a.Pipeline)
	}
	equal(t, "order", order, []string{"c", "b", "a"})
	equal(t, "one notice for one error", o.Unread, []unread{{"refused", []string{"lost", "lost"}}})
	equal(t, "verdict", o.Verdict(), badge{"3 alerts are firing and 2 pipelines could not be read in full", bad})
}

func TestChartsAndTimeLinesAreToScale(t *testing.T) {
	start := time.Now()
	at := func(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }
	newest := receipt.Receipt{Run: "new", Outcome: receipt.Unchanged}
	oldest := receipt.Receipt{
		Run: "old", Outcome: receipt.Published, Counts: receipt.Counts{Read: 1_000_000, Written: 999_999, DeadLettered: 1},
		Times: receipt.Times{Start: start, Began: at(30), End: at(40)},
		Steps: receipt.Timeline{{Step: "wait", Start: start, End: at(30)}, {Step: "load", Start: at(30), End: at(40)}},
	}
	h := history{Runs: []receipt.Receipt{newest, oldest}}
	h.choose("forgotten")
	equal(t, "the run that did something stands in for one that is gone", fmt.Sprint(h.Chosen.Run, " ", h.Gone), "old true")

	rows, took := rowsChart(h), durationChart(h)
	equal(t, "scales", []string{rows.Top, rows.Middle, took.Top}, []string{"1,000,000", "500,000", "40s"})
	equal(t, "the oldest is on the left", rows.Columns[0].Chosen && rows.Columns[0].X < rows.Columns[1].X, true)
	equal(t, "one dead letter shows", rows.Columns[0].Parts[2].Height > 0.01, true)
	equal(t, "working and waiting", []float64{took.Columns[0].Parts[0].Height, took.Columns[0].Parts[1].Height}, []float64{0.25, 0.75})
	load := h.Timeline()[1]
	equal(t, "the load's place", []float64{load.X, load.Width}, []float64{0.75, 0.25})
}

func scraped(t *testing.T, at time.Time, normal, light, drama int) sample {
	t.Helper()
	s, err := parseSample(fmt.Appendf(nil, `# TYPE feeder_serve_answers_total counter
feeder_serve_answers_total{scene="home",step="normal"} %d
feeder_serve_answers_total{scene="home",step="light"} %d
# TYPE feeder_serve_candidates_total counter
feeder_serve_candidates_total{scene="home",stage="page"} %d
# TYPE feeder_serve_category_items_total counter
feeder_serve_category_items_total{category="Drama",scene="home"} %d
# TYPE feeder_serve_share_target gauge
feeder_serve_share_target{category="Opera",scene="home"} 0.1
`, normal, light, 10*(normal+light), drama))
	if err != nil {
		t.Fatal(err)
	}
	s.at = at
	return s
}

func TestTrafficCoversOnlyTheWindow(t *testing.T) {
	start := time.Now()
	before, now := scraped(t, start, 1000, 0, 9000), scraped(t, start.Add(20*time.Second), 1030, 10, 9200)
	lately := change{now: now, before: before}.traffic(allCategories)
	equal(t, "rate and degraded share", []float64{lately.Rate(), lately.Degraded}, []float64{2, 0.25})
	equal(t, "step", lately.Step, api.Light)
	var shares []string
	for _, b := range lately.Categories {
		shares = append(shares, b.Label+" "+b.Value+" "+b.Note)
	}
	equal(t, "shares, with a target that is never met", shares, []string{"Opera 0% aim 10%", "Drama 50% "})
	equal(t, "another scene", change{now, before, "search"}.traffic(allCategories).Answers, 0)

	idle := change{now: now, before: now}.traffic(allCategories)
	equal(t, "an idle process shows its totals", idle.Answers, 1040)
	equal(t, "and its old trouble is over", idle.Troubled(), false)

	if _, err := parseSample([]byte("go_goroutines 7\n")); err == nil {
		t.Error("another program's metrics were taken for feeder-serve's")
	}
}
