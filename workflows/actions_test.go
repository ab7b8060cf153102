package workflows

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"
)

// idleActions counts what Temporal Cloud would bill for a resident workflow that nothing happens to, and scales that to 30 days.
func idleActions(t *testing.T, period time.Duration, version workflow.Version) int64 {
	t.Helper()
	var actions atomic.Int64
	s := newStage(t)
	s.play(StreamInput{Pipeline: "editorial"}, period, func() {
		s.env.OnGetVersion("woken-by-workers", workflow.DefaultVersion, 1).Return(version)
		s.env.SetOnTimerScheduledListener(func(string, time.Duration) { actions.Add(1) })
		s.env.SetOnActivityStartedListener(func(*activity.Info, context.Context, converter.EncodedValues) { actions.Add(1) })
		s.env.SetOnActivityHeartbeatListener(func(*activity.Info, converter.EncodedValues) { actions.Add(1) })
		s.env.SetOnLocalActivityStartedListener(func(*activity.Info, context.Context, []any) { actions.Add(1) })
		s.env.SetOnChildWorkflowStartedListener(func(*workflow.Info, workflow.Context, converter.EncodedValues) { actions.Add(2) })
	})
	return actions.Load() * int64(30*24*time.Hour/period)
}

func TestAnIdleResidentWorkflowMakesFewActions(t *testing.T) {
	woken, polling := idleActions(t, 6*time.Hour, 1), idleActions(t, time.Hour, workflow.DefaultVersion)
	t.Logf("%d actions a month, and %d in a run that polls", woken, polling)
	if woken > 30_000 || polling < 10*woken {
		t.Fail()
	}
}

func TestALookSignalStartsADuePullAtOnce(t *testing.T) {
	s := newStage(t)
	s.play(StreamInput{Pipeline: "editorial"}, 20*time.Minute, func() {
		s.env.RegisterDelayedCallback(func() {
			s.mu.Lock()
			s.lastPull = s.began.Add(-48 * time.Hour)
			s.mu.Unlock()
			s.env.SignalWorkflow(LookSignal, nil)
		}, 7*time.Minute)
	})
	if want := []string{"start at 0s", "due at 7m0s"}; !slices.Equal(s.pulls, want) {
		t.Errorf("pulls: %q, want %q", s.pulls, want)
	}
}
