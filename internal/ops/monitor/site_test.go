package monitor

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"feeder/internal/config"
	"feeder/internal/kind/features/storetest"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/ops/status"
	"feeder/internal/run/receipt"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// A fixture is a site on the real Redis, with the pipelines users and editorial.
type fixture struct {
	storetest.Fixture
	site *Site
}

func open(t *testing.T) fixture {
	t.Helper()
	stacktest.Address(t, localstack.Redis)
	t.Setenv("FEEDER_HOME", stacktest.Home(t))
	cfg, err := config.Parse("feeder.yaml", []byte("site: "+stacktest.Site(t)+`
connections: local
monitor: {probe_every: 100ms}
pipelines:
  users: {kind: features, source: {file: users.csv}, key: id, schedule: "0 2 * * *"}
  editorial: {kind: rules, source: {file: rules.jsonl}}
`), os.LookupEnv)
	f := fixture{Fixture: storetest.Fixture{T: t}}
	f.Must(err)
	f.site = &Site{Config: cfg, Stores: stores.Open(cfg, io.Discard)}
	t.Cleanup(func() { _ = f.site.Stores.Close() })
	users, err := cfg.Outline("users")
	f.Must(err)
	f.Store, err = f.site.Stores.Rows(t.Context(), spec.Features, users.Target)
	f.Must(err)
	return f
}

// wantAlerts fails unless exactly the named alerts fire for a pipeline.
func (f fixture) wantAlerts(pipeline string, want ...string) status.Pipeline {
	f.T.Helper()
	state := f.site.Poll(f.T.Context(), pipeline)[0]
	var got []string
	for _, alert := range state.Alerts {
		got = append(got, string(alert.Name))
	}
	if !slices.Equal(got, want) {
		f.T.Errorf("%s has the alerts %+v, want %v", pipeline, state.Alerts, want)
	}
	return state
}

// faultyTemporal reports the faults that a test gives it.
type faultyTemporal struct {
	Temporal
	activity status.Activity
	err      error
}

func (f faultyTemporal) Activity(context.Context, []spec.Pipeline) (map[string]status.Activity, error) {
	return map[string]status.Activity{"users": f.activity}, f.err
}

func TestWhatTemporalLacksOrCannotTellAlertsAndHidesNothing(t *testing.T) {
	f := open(t)
	f.Publish("v1", storetest.Rows(3, 1))
	f.wantAlerts("users")

	missing := status.Activity{Schedules: []status.Schedule{{Action: receipt.Run, Cron: "0 2 * * *"}}}
	f.site.Temporal = faultyTemporal{activity: missing}
	f.wantAlerts("users", "schedule_missing")

	f.site.Temporal = faultyTemporal{err: errors.New("no answer")}
	state := f.wantAlerts("users", "unreadable")
	if state.Error != "no answer" || state.Live == nil {
		t.Errorf("got %+v", state)
	}
}

func TestAProbeFailsUntilSomethingIsPublished(t *testing.T) {
	f := open(t)
	watcher := Watcher{Site: f.site, Log: slog.New(slog.DiscardHandler)}
	for _, name := range f.site.Config.Names() {
		f.Must(watcher.probe(t.Context(), name))
		probe := f.wantAlerts(name, "probe_failed").Probe
		if !probe.NothingLive || !strings.Contains(probe.Error, "feeder run "+name) {
			t.Errorf("%s: got %+v", name, probe)
		}
	}
	f.Publish("v1", storetest.Rows(3, 1))
	f.wantAlerts("users")
	f.Must(watcher.probe(t.Context(), "users"))
	if probe := f.wantAlerts("users").Probe; !probe.OK {
		t.Errorf("got %+v", probe)
	}
}

func TestASwitchThatNoRunConfirmsAlerts(t *testing.T) {
	f := open(t)
	commit := f.Load("v1", storetest.Rows(3, 1))
	commit.By.Run, commit.By.Workflow = "the-run", "the-workflow"
	f.Must(f.CommitBatchUpdate(t.Context(), commit))
	f.wantAlerts("users", "unconfirmed")

	l, err := f.site.Stores.Ledger(t.Context(), "users")
	f.Must(err)
	_, _, err = l.Acquire(t.Context(), "the-run", 0, time.Hour)
	f.Must(err)
	f.wantAlerts("users")
}

func TestOneMonitorAtATimeDoesAJob(t *testing.T) {
	f := open(t)
	l, err := f.site.Stores.Ledger(t.Context(), "")
	f.Must(err)
	first := leaderLease{ledger: l.LeaderLease("probe"), holder: "first", ttl: time.Hour}
	second := leaderLease{ledger: l.LeaderLease("probe"), holder: "second", ttl: time.Hour}
	want := func(d *leaderLease, want bool) {
		t.Helper()
		mine, err := d.claim(t.Context())
		if mine != want {
			t.Errorf("the %s monitor has the job: %t (%v)", d.holder, mine, err)
		}
	}
	want(&first, true)
	want(&second, false)
	first.resign(t.Context())
	want(&second, true)
	want(&first, false)

	// Without the ledger the holder goes on, and after a while so does the other.
	f.Must(f.site.Stores.Close())
	want(&second, true)
	want(&first, false)
	first.cutOff = first.cutOff.Add(-standInAfter*time.Hour - time.Second)
	want(&first, true)
}
