package workflows

import (
	"strings"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"feeder/activities/step"
	"feeder/internal/spec"
)

func TestAWaitForAWorkerIsToldFromAFailingSource(t *testing.T) {
	end := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	outage, busy := temporal.NewApplicationError("outage", step.Transient), temporal.NewApplicationError("busy", step.Busy)
	timeout := func(cause error, began, sent time.Duration, waiting bool) error {
		beat := step.Heartbeat{Began: end.Add(-began), Sent: end.Add(-sent), Waiting: waiting}
		// The failure takes the way that it would from the server, which encodes its details.
		converter := temporal.GetDefaultFailureConverter()
		err := temporal.NewTimeoutError(enums.TIMEOUT_TYPE_SCHEDULE_TO_CLOSE, cause, beat)
		return converter.FailureToError(converter.ErrorToFailure(err))
	}
	const all = 30 * time.Minute
	for name, c := range map[string]struct {
		err    error
		waited bool
	}{
		"never taken":                   {temporal.NewTimeoutError(enums.TIMEOUT_TYPE_SCHEDULE_TO_START, nil), true},
		"handed back to the end":        {busy, true},
		"waiting for a slot at the end": {timeout(busy, all, time.Second, true), true},
		"taken just before the end":     {timeout(nil, time.Minute, time.Second, false), true},
		"left by its worker":            {timeout(outage, all, 20*time.Minute, false), true},
		"failing":                       {outage, false},
		"failing to the end":            {timeout(outage, all, 40*time.Second, false), false},
		"slow after a short wait":       {timeout(busy, all-time.Minute, time.Second, false), false},
	} {
		env := new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment().SetTestTimeout(time.Minute)
		env.SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: time.Minute}).SetStartTime(end)
		r := &run{Run: step.Run{Pipeline: spec.Pipeline{Kind: spec.Tags}}}
		var e *runError
		env.ExecuteWorkflow(func(ctx workflow.Context) error {
			r.ctx = ctx
			e = r.explain(spec.StepFetch, c.err)
			return nil
		})
		if e.noWorker != c.waited || strings.Contains(e.message, "waiting for a worker") != c.waited || e.message == "" {
			t.Errorf("%s: %q", name, e.message)
		}
	}
}
