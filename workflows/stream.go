package workflows

import (
	"cmp"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"feeder/activities/rules"
	"feeder/activities/step"
	"feeder/activities/stream"
	"feeder/internal/fault"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

const (
	// A run hands over to the next after so many changes, or sooner if Temporal suggests it.
	changesPerRun = 10_000
	// maxUnreadBytes keeps the unread signals that go with it within one payload.
	maxUnreadBytes = 1 << 20

	// A worker wakes the workflow when it has something to do. Otherwise it looks for itself after idleFor, or after a failure retryAfter.
	idleFor    = 5 * time.Minute
	retryAfter = 15 * time.Second
)

// StreamInput starts a resident workflow. {"pipeline":"editorial"} is complete, and the rest is what one run hands to the next.
type StreamInput struct {
	Pipeline string         `json:"pipeline"`
	Status   StreamStatus   `json:"status,omitzero"`
	Spec     *spec.Pipeline `json:"spec,omitempty"`
	// Unread are the signals that the last run had not got to, and Wanted is the reason for a pull that it had not started.
	Unread []rules.Changes `json:"unread,omitempty"`
	Wanted Reason          `json:"wanted,omitempty"`

	// mistake says what is wrong with the input as it was typed.
	mistake string
}

// StreamStatus answers StatusQuery.
type StreamStatus struct {
	// Tended is the last look at the topic and the store.
	stream.Tended
	// Offsets and Applied are of the batches that the workflow has applied, in all its Runs.
	Offsets map[string]int64 `json:"offsets,omitempty"`
	Applied receipt.Counts   `json:"applied"`
	Runs    int              `json:"runs"`
	// Refused has the mistake in the last signal that was refused.
	Refused string `json:"refused,omitempty"`
}

// Stream is the long-lived workflow of a pipeline with rules or with a topic. It applies the changes of
// rules that the bridges signal, starts their pulls, and shows and tidies up after every consumer.
func Stream(ctx workflow.Context, in StreamInput) error {
	if refuses(ctx, in.mistake) {
		return failure(fault.Config, in.mistake)
	}
	s := &resident{run: &run{ctx: ctx}, StreamInput: in}
	s.changes, s.pulls = workflow.GetSignalChannel(ctx, ChangesSignal), workflow.GetSignalChannel(ctx, PullSignal)
	s.polls = workflow.GetVersion(ctx, "woken-by-workers", workflow.DefaultVersion, 1) == workflow.DefaultVersion
	s.Status.Runs++
	if s.Status.Runs == 1 {
		s.Wanted = ReasonStart
	}
	if err := workflow.SetQueryHandler(ctx, StatusQuery, func() (StreamStatus, error) { return s.Status, nil }); err != nil {
		return err
	}
	if in.Spec != nil {
		s.Run.Pipeline = *in.Spec
	} else if err := s.reload(ctx); err != nil {
		return err
	}
	s.label(running)
	// A slow look or a slow pull never keeps a change waiting, as each has a goroutine of its own.
	workflow.Go(ctx, s.tend)
	workflow.Go(ctx, s.startPulls)
	for s.ended == nil && s.applied < changesPerRun && !workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
		s.applyUnread()
		woken := s.Status.At
		if err := workflow.Await(ctx, func() bool { return s.drain() || s.ended != nil || !s.Status.At.Equal(woken) }); err != nil {
			return err
		}
	}
	return s.handOver()
}

type resident struct {
	*run
	StreamInput
	changes, pulls workflow.ReceiveChannel
	// applied counts this run's changes, and busy what must end before it does.
	applied, busy int
	closing       bool
	pullsEnded    int
	pulling       bool
	// polls is set in a run that began before there was a LookSignal. It looks often, and so soon hands over.
	polls bool
	// ended is set once the workers' config no longer has the pipeline.
	ended error
}

// drain takes in every signal without blocking, and reports whether there are changes to apply.
func (s *resident) drain() bool {
	for s.changes.Len() > 0 {
		var batch rules.Changes
		if s.changes.ReceiveAsync(&batch) {
			s.Unread = append(s.Unread, batch)
		}
	}
	for s.pulls.Len() > 0 {
		var request PullRequest
		if s.pulls.ReceiveAsync(&request) && s.accepts(request) {
			s.Wanted = cmp.Or(request.Reason, ReasonRequest)
		}
	}
	return len(s.Unread) > 0
}

// applyUnread needs no order, since the store compares. Nor does a batch that fails get lost: its bridge has not committed it.
func (s *resident) applyUnread() {
	// A local activity runs within the task that brought the signal, which spares a takedown two trips through Temporal.
	budget := s.Run.Pipeline.BudgetFor(rules.Apply.Budget)
	local := workflow.WithLocalActivityOptions(s.ctx, workflow.LocalActivityOptions{
		ScheduleToCloseTimeout: budget.Total, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: budget.Attempts},
	})
	for _, batch := range s.Unread {
		s.applied, s.busy = s.applied+len(batch.Changes), s.busy+1
		written := workflow.ExecuteLocalActivity(local, rules.Apply.Name, step.Call[rules.Changes]{Run: s.Run, Input: batch})
		workflow.Go(s.ctx, func(ctx workflow.Context) {
			var counts receipt.Counts
			if written.Get(ctx, &counts) == nil {
				s.Status.Applied.Add(counts)
				if s.Status.Offsets == nil {
					s.Status.Offsets = map[string]int64{}
				}
				s.Status.Offsets[batch.Part] = max(s.Status.Offsets[batch.Part], batch.Next)
			}
			s.busy--
		})
	}
	s.Unread = nil
}

// handOver continues as new. Nothing blocks between the last drain and the return, so no signal is left behind.
func (s *resident) handOver() error {
	s.closing = true
	for {
		if err := workflow.Await(s.ctx, func() bool { return s.busy == 0 }); err != nil || s.ended != nil {
			return cmp.Or(err, s.ended)
		}
		s.drain()
		bytes := 0
		for _, batch := range s.Unread {
			bytes += batch.Bytes
		}
		if bytes <= maxUnreadBytes {
			return workflow.NewContinueAsNewError(s.ctx, StreamType, s.StreamInput)
		}
		s.applyUnread()
	}
}

// reload takes the pipeline from the workers' config, so that the workflow follows a change of it.
func (s *resident) reload(ctx workflow.Context) error {
	var p spec.Pipeline
	named := &run{Run: step.Run{Pipeline: spec.Pipeline{Name: s.Pipeline}}}
	err := start(ctx, named, stream.Outline, step.None{}).Get(ctx, &p)
	if err == nil {
		s.Run.Pipeline, s.Spec = p, &p
	}
	return err
}

func (s *resident) tend(ctx workflow.Context) {
	for !s.closing {
		var tended stream.Tended
		err := start(ctx, s.run, stream.Tend, step.None{}).Get(ctx, &tended)
		if err != nil {
			tended = stream.Tended{At: now(ctx), Error: s.explain(stream.Tend.Budget, err).message}
		}
		s.Status.Tended = tended
		workflow.SetCurrentDetails(ctx, s.describe())
		if due := tended.NextPull; !due.IsZero() && !due.After(now(ctx)) && s.Wanted == "" && !s.pulling {
			s.Wanted = ReasonDue
			if tended.Gap {
				s.Wanted = ReasonGap
			}
		}
		if s.rest(ctx, err != nil) != nil {
			return
		}
		if err := s.reload(ctx); err != nil {
			if why := s.explain(stream.Outline.Budget, err); why.kind == fault.Config {
				s.ended = failure(why.kind, why.message)
			}
		}
	}
}

// rest lasts until there is a reason to look again.
func (s *resident) rest(ctx workflow.Context, failed bool) error {
	pause := idleFor
	if untilPull := s.Status.NextPull.Sub(now(ctx)); untilPull > 0 {
		pause = min(pause, untilPull)
	}
	if failed || s.polls {
		pause = retryAfter
	}
	pulls, looks := s.pullsEnded, workflow.GetSignalChannel(ctx, LookSignal)
	_, err := workflow.AwaitWithTimeout(ctx, pause, func() bool { return s.pullsEnded != pulls || !s.polls && looks.Len() > 0 })
	for looks.Len() > 0 {
		looks.ReceiveAsync(nil)
	}
	return err
}

// startPulls runs one pull at a time, each as a workflow that outlives this run. One that is
// asked for while another runs comes after it, as that one may have read its snapshot already.
func (s *resident) startPulls(ctx workflow.Context) {
	options := workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID: workflow.GetInfo(ctx).WorkflowExecution.ID + "/pull", StaticSummary: s.Pipeline + ": pull",
		ParentClosePolicy: enums.PARENT_CLOSE_POLICY_ABANDON,
	})
	for workflow.Await(ctx, func() bool { return s.Wanted != "" && !s.closing && s.Run.Pipeline.Kind == spec.Rules }) == nil {
		reason := s.Wanted
		s.Wanted, s.pulling, s.busy = "", true, s.busy+1
		pull := workflow.ExecuteChildWorkflow(options, RulesType, RunInput{Subject: Subject{Pipeline: s.Pipeline}, Reason: reason})
		err := pull.GetChildWorkflowExecution().Get(ctx, nil)
		s.busy--
		if err == nil {
			_ = pull.Get(ctx, nil) // it files its own receipt and alert
			s.pullsEnded++
		} else {
			// The pull of an earlier run is still going.
			if reason != ReasonDue {
				s.Wanted = cmp.Or(s.Wanted, reason)
			}
			_ = workflow.Sleep(ctx, retryAfter)
		}
		s.pulling = false
	}
}

func (s *resident) describe() string {
	switch t := s.Status.Tended; {
	case t.Error != "":
		return t.Error
	case t.Stream == nil:
		return "next pull at " + t.NextPull.Format(time.RFC3339)
	default:
		return fmt.Sprintf("%d messages read, %d set aside, %d waiting", t.Stream.Totals.Read, t.Stream.Totals.DeadLettered, t.Stream.Waiting)
	}
}
