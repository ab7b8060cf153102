package workflows

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"feeder/activities/rules"
	"feeder/activities/step"
	"feeder/activities/stream"
	"feeder/internal/kind/rule"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// A stage plays the runs of a resident workflow on Temporal's test clock, and stands in for its steps and pulls.
type stage struct {
	t   *testing.T
	env *testsuite.TestWorkflowEnvironment
	// whileApplying is called before a batch's step returns.
	whileApplying func(next int64)

	mu       sync.Mutex
	began    time.Time
	lastPull time.Time
	pulls    []string
	applied  []int64
}

func newStage(t *testing.T) *stage {
	t.Helper()
	return &stage{t: t, began: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)}
}

// play runs one run, which is cancelled after the given time unless it has handed over. It returns the next run's input, if any.
func (s *stage) play(in StreamInput, limit time.Duration, prepare func()) *StreamInput {
	s.t.Helper()
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	s.env = suite.NewTestWorkflowEnvironment().SetTestTimeout(time.Minute).SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: time.Minute})
	s.env.SetStartTime(s.began)
	s.env.RegisterWorkflowWithOptions(Stream, workflow.RegisterOptions{Name: StreamType})
	s.env.RegisterWorkflowWithOptions(s.pull, workflow.RegisterOptions{Name: RulesType})
	s.env.RegisterActivityWithOptions(s.outline, activity.RegisterOptions{Name: stream.Outline.Name})
	s.env.RegisterActivityWithOptions(s.tend, activity.RegisterOptions{Name: stream.Tend.Name})
	s.env.RegisterActivityWithOptions(s.apply, activity.RegisterOptions{Name: rules.Apply.Name})
	s.env.RegisterDelayedCallback(s.env.CancelWorkflow, limit)
	prepare()
	s.env.ExecuteWorkflow(StreamType, in)

	var next StreamInput
	err := s.env.GetWorkflowError()
	if temporal.IsCanceledError(err) {
		return nil
	} else if continued, ok := errors.AsType[*workflow.ContinueAsNewError](err); !ok {
		s.t.Fatalf("the run ended with %v", err)
	} else if err := converter.GetDefaultDataConverter().FromPayloads(continued.Input, &next); err != nil {
		s.t.Fatal(err)
	}
	return &next
}

func (s *stage) outline(step.Call[step.None]) (spec.Pipeline, error) {
	settings := spec.RuleSettings{Deadline: 30 * time.Second, Every: 24 * time.Hour, Spacing: 10 * time.Minute}
	return spec.Pipeline{Name: "editorial", Kind: spec.Rules, Rules: settings}, nil
}

func (s *stage) tend(call step.Call[step.None]) (stream.Tended, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return stream.Tended{NextPull: s.lastPull.Add(call.Run.Pipeline.Rules.Every)}, nil
}

func (s *stage) apply(call step.Call[rules.Changes]) (receipt.Counts, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.applied = append(s.applied, call.Input.Next)
	s.whileApplying(call.Input.Next)
	return receipt.Counts{Read: int64(len(call.Input.Changes))}, nil
}

// pull takes a minute.
func (s *stage) pull(ctx workflow.Context, in RunInput) error {
	s.mu.Lock()
	s.pulls = append(s.pulls, fmt.Sprint(in.Reason, " at ", workflow.Now(ctx).Sub(s.began).Truncate(time.Minute)))
	s.lastPull = workflow.Now(ctx)
	s.mu.Unlock()
	return workflow.Sleep(ctx, time.Minute)
}

func TestRulesArePulledAtTheStartOnRequestAndDaily(t *testing.T) {
	s := newStage(t)
	s.play(StreamInput{Pipeline: "editorial"}, 24*time.Hour+30*time.Minute, func() {
		// The last two come while the first one's pull is running, and share the next.
		for _, at := range []time.Duration{10 * time.Minute, 10*time.Minute + 10*time.Second, 10*time.Minute + 20*time.Second} {
			s.env.RegisterDelayedCallback(func() { s.env.SignalWorkflow(PullSignal, nil) }, at)
		}
	})
	if want := []string{"start at 0s", "request at 10m0s", "request at 11m0s", "due at 24h11m0s"}; !slices.Equal(s.pulls, want) {
		t.Errorf("pulls: %q, want %q", s.pulls, want)
	}
}

func TestNoSignalIsLostAroundContinueAsNew(t *testing.T) {
	const size = changesPerRun / 4
	for name, c := range map[string]struct{ bytes, carried int }{
		"unread signals go with the run":        {bytes: 1, carried: 2},
		"too many to carry are applied at once": {bytes: maxUnreadBytes, carried: 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			send := func(next int64) {
				batch := rule.Batch{Part: "cms/0", Next: next, Changes: make([]rule.Change, size)}
				s.env.SignalWorkflow(ChangesSignal, rules.Changes{Batch: batch, Bytes: c.bytes})
			}
			// The fourth batch fills the run, the fifth starts the handover, and the rest come while that waits.
			s.whileApplying = func(next int64) {
				if next <= 4 {
					send(next + 1)
				}
				if next == 4 {
					send(6)
					s.env.SignalWorkflow(PullSignal, nil)
				}
			}
			next := s.play(StreamInput{Pipeline: "editorial"}, time.Hour, func() { s.env.RegisterDelayedCallback(func() { send(1) }, 5*time.Minute) })
			if next == nil || len(next.Unread) != c.carried {
				t.Fatalf("the run handed over: %t, and not with %d batches", next != nil, c.carried)
			}
			s.play(*next, 5*time.Minute, func() {})

			var status StreamStatus
			if answer, err := s.env.QueryWorkflow(StatusQuery); err != nil || answer.Get(&status) != nil {
				t.Fatal("the query failed:", err)
			}
			slices.Sort(s.applied)
			got := fmt.Sprint(s.applied, s.pulls, status.Runs, status.Applied.Read, status.Offsets)
			if want := "[1 2 3 4 5 6] [start at 0s request at 0s] 2 15000 map[cms/0:6]"; got != want {
				t.Errorf("batches, pulls, runs, changes and offsets: %s, want %s", got, want)
			}
		})
	}
}
