package step

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"feeder/internal/fault"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

func TestOnlyAttemptsWithoutProgressSpendTheBudget(t *testing.T) {
	for name, c := range map[string]struct {
		// reached is how far each attempt gets before it fails. The one after the last succeeds.
		reached []int64
		stuckAt int
	}{
		"always further":        {reached: []int64{1, 2, 3, 4, 5, 6}},
		"further now and then":  {reached: []int64{0, 1, 1, 2, 0, 3}},
		"never anywhere":        {reached: []int64{0, 0, 0, 0}, stuckAt: 2},
		"to one place":          {reached: []int64{5, 5, 5, 5}, stuckAt: 3},
		"never as far as first": {reached: []int64{5, 3, 4, 6}, stuckAt: 3},
	} {
		t.Run(name, func(t *testing.T) {
			attempts := 0
			step := New("try", spec.StepWrite, func(_ context.Context, a *Attempt, _ None) (None, error) {
				attempts++
				if attempts > len(c.reached) {
					return None{}, nil
				}
				a.Tries.Reach(c.reached[attempts-1])
				return None{}, errors.New("outage")
			})
			env := new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment()
			// The suite's own limits are in real seconds, and a busy machine can pause a process for longer.
			env.SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: time.Minute}).SetTestTimeout(time.Minute)
			step.Register(Env{}, env)
			env.ExecuteWorkflow(func(ctx workflow.Context) error {
				run := Run{Pipeline: spec.Pipeline{Budget: map[spec.Step]spec.Budget{spec.StepWrite: {Attempts: 2}}}}
				return workflow.ExecuteActivity(workflow.WithStartToCloseTimeout(ctx, time.Minute), step.Name, Call[None]{Run: run}).Get(ctx, nil)
			})
			failure, failed := errors.AsType[*temporal.ApplicationError](env.GetWorkflowError())
			switch {
			case c.stuckAt == 0 && env.GetWorkflowError() != nil:
				t.Errorf("failed at attempt %d: %v", attempts, env.GetWorkflowError())
			case c.stuckAt != 0 && (!failed || attempts != c.stuckAt || failure.Type() != string(fault.Stuck)):
				t.Errorf("got %v at attempt %d, want it stuck at %d", env.GetWorkflowError(), attempts, c.stuckAt)
			}
		})
	}
}

func TestAttemptsThatTimedOutSpendTheBudget(t *testing.T) {
	budget := spec.Budget{Attempts: 2}
	tries := &Tally{attempt: 5, best: receipt.Best{Attempt: 3}, earlier: receipt.Progress{Doing: "line 7"}}
	if err := tries.overdrawn(budget); err != nil {
		t.Errorf("the second attempt after progress: %v", err)
	}
	tries.attempt++
	if err := tries.overdrawn(budget); err == nil || !strings.Contains(err.Error(), "timed out after line 7") {
		t.Errorf("the third attempt after progress: %v", err)
	}
}
