package engine_test

import (
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/redis/go-redis/v9"

	"feeder/internal/kind/features/storetest"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/ops/engine"
	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
	"feeder/internal/run/checks"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/internal/site/stores"
	"feeder/internal/source"
	"feeder/internal/spec"
	"feeder/internal/store/redis/featurestore"
	"feeder/internal/store/redis/ledger"
	"feeder/internal/store/redis/redisclient"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

var midnight = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

type fixture struct {
	storetest.Fixture
	ledger *ledger.Ledger
	redis  *redis.Client
	site   string
}

func open(t *testing.T) fixture {
	t.Helper()
	client, site := redis.NewClient(&redis.Options{Addr: stacktest.Address(t, localstack.Redis)}), stacktest.Site(t)
	t.Cleanup(func() { _ = client.Close() })
	return fixture{storetest.Fixture{Store: featurestore.New(redisclient.Wrap(client), site, spec.Features, "users"), T: t}, ledger.New(redisclient.Wrap(client), site, "users"), client, site}
}

func (f fixture) status(freshness time.Duration, now time.Time) status.Pipeline {
	f.T.Helper()
	h := stores.Pipeline{Versions: f.Store, Features: f.Store, Ledger: f.ledger}
	s, err := engine.New(spec.Pipeline{Name: "users", Freshness: freshness}, h).Status(f.T.Context(), now)
	f.Must(err)
	return s
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestFreshnessGoesByTheTimeCovered(t *testing.T) {
	f := open(t)
	f.Covers = midnight
	f.Publish("v1", storetest.Rows(1, 1))
	stale := alerting.Alert{Name: alerting.Stale, Since: midnight.Add(time.Hour), Message: "the live data is 1h0m1s old, and the limit is 1h0m0s"}
	for name, tt := range map[string]struct {
		limit, age time.Duration
		seconds    int64
		alerts     []alerting.Alert
	}{
		"at the limit":      {time.Hour, time.Hour, 3600, nil},
		"a second past it":  {time.Hour, time.Hour + time.Second, 3601, []alerting.Alert{stale}},
		"with no limit":     {0, 100 * time.Hour, 360_000, nil},
		"covering tomorrow": {time.Hour, -24 * time.Hour, 0, nil},
	} {
		t.Run(name, func(t *testing.T) {
			got := f.status(tt.limit, midnight.Add(tt.age))
			same(t, got.FreshnessSeconds, &tt.seconds)
			same(t, got.Alerts, tt.alerts)
		})
	}
}

func TestUnknownCoverageIsNeverFresh(t *testing.T) {
	f := open(t)
	f.Publish("v1", storetest.Rows(1, 1))
	same(t, f.status(0, midnight).Alerts, nil)
	got := f.status(time.Hour, midnight)
	same(t, got.FreshnessSeconds, nil)
	same(t, got.Alerts, []alerting.Alert{{
		Name: alerting.Stale, Since: got.Live.PublishedAt, Message: "freshness is set, but nothing says what time the data covers; set covers",
	}})
}

func TestLostRowsRaiseTheDamagedAlert(t *testing.T) {
	f := open(t)
	f.Publish("v1", storetest.Rows(3, 1))
	bucket := "feeder:" + f.site + ":features:users:{v1:0}"
	want := []alerting.Alert{{Name: alerting.Damaged, Since: midnight, Message: "the target has lost rows of the live version (see: feeder run users)"}}

	f.Must(f.redis.HDel(t.Context(), bucket, "1").Err())
	same(t, f.status(0, midnight).Alerts, want)
	f.Must(f.redis.Del(t.Context(), bucket).Err())
	same(t, f.status(0, midnight).Alerts, want)
}

func TestStatusGathersTheStoreAndTheLedger(t *testing.T) {
	f, ctx := open(t), t.Context()
	same(t, f.status(0, midnight), status.Pipeline{Name: "users"})
	setAside := func(version string, letters ...dlq.DeadLetter) {
		f.Must(f.ledger.Load(version).SavePlan(ctx, source.Plan{}))
		f.Must(f.ledger.Load(version).Commit(ctx, ledger.Progress{DeadLetters: letters}, 10))
	}
	f.Publish("v1", storetest.Rows(3, 1))
	setAside("v1", dlq.DeadLetter{Position: 1})
	f.Publish("v2", storetest.Rows(2, 1))
	f.RollBack("v1")
	same(t, f.status(0, midnight).DeadLetters, 1)

	finding, alert := checks.Finding{Check: "schema", Failed: true}, alerting.Alert{Name: alerting.Held, Since: midnight}
	last := receipt.Receipt{Outcome: receipt.Held, Times: receipt.Times{End: midnight}}
	f.Load("v3", storetest.Rows(1, 1), finding)
	setAside("v3", dlq.DeadLetter{Position: 1}, dlq.DeadLetter{Position: 2})
	f.Begin("v4", 1)
	f.Must(f.ledger.Raise(ctx, alert))
	f.Must(f.ledger.AddReceipt(ctx, last))
	f.Must(f.ledger.AddReceipt(ctx, receipt.Receipt{Times: receipt.Times{End: midnight.Add(-time.Hour)}}))

	got := f.status(0, midnight)
	same(t, []string{got.Live.ID, got.Held.ID, got.Loading.ID}, []string{"v1", "v3", "v4"})
	same(t, []int64{got.Live.Rows, got.Held.Rows, got.DeadLetters}, []int64{3, 1, 2})
	same(t, got.Paused, true)
	same(t, got.Held.Failed, checks.Findings{finding})
	same(t, got.LastRun, &last)
	same(t, got.Alerts, []alerting.Alert{alert})
}
