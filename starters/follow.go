package starters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"feeder/internal/run/receipt"
)

const (
	progressEvery = time.Second
	giveUpAfter   = time.Minute
	// idleAfter is how long a workflow task may wait before a missing worker is the likely cause.
	idleAfter = 10 * time.Second
)

func (s Starter) followOrCancel(ctx context.Context, run client.WorkflowRun) (receipt.Receipt, error) {
	detached, leave := context.WithCancelCause(context.WithoutCancel(ctx))
	defer leave(nil)
	id := run.GetID()
	stop := context.AfterFunc(ctx, func() {
		s.Progress("cancelling; interrupt again to leave without cleaning up")
		if err := s.Client.CancelWorkflow(detached, id, ""); err != nil && !notFound(err) {
			leave(fmt.Errorf("could not cancel workflow %s, which may go on: %w", id, err))
		}
	})
	defer stop()
	return s.follow(detached, run)
}

func (s Starter) follow(ctx context.Context, run client.WorkflowRun) (receipt.Receipt, error) {
	ctx, leave := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	id := run.GetID()
	watcher.Go(func() { leave(s.watch(ctx, id)) })
	defer watcher.Wait()
	defer leave(nil)
	r, err := Receipt(ctx, run)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return r, err
}

// AwaitFollowers waits for the runs that r started, and for theirs, and says how each ended.
func (s Starter) AwaitFollowers(ctx context.Context, r receipt.Receipt) {
	for _, follower := range r.Followers {
		s.Progress("then " + follower.Pipeline)
		next, err := s.follow(ctx, s.Client.GetWorkflow(ctx, follower.Workflow, ""))
		if err != nil {
			s.Progress(fmt.Sprintf("%s is left to a worker: %v", follower.Pipeline, err))
			continue
		}
		s.Progress(strings.TrimSpace(fmt.Sprintf("%s has ended: %s %s", follower.Pipeline, next.Outcome, cmp.Or(next.Error, next.Version))))
		s.AwaitFollowers(ctx, next)
	}
}

// Receipt waits for a run and returns its receipt, which a run that did not succeed carries in its failure.
func Receipt(ctx context.Context, run client.WorkflowRun) (receipt.Receipt, error) {
	var r receipt.Receipt
	err := run.Get(ctx, &r)
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok && failure.Details(&r) == nil {
		return r, nil
	}
	if cancelled, ok := errors.AsType[*temporal.CanceledError](err); ok && cancelled.Details(&r) == nil {
		return r, nil
	}
	return r, err
}

// watch reports progress until ctx ends, or until Temporal has been out of reach for too long.
func (s Starter) watch(ctx context.Context, id string) error {
	ticker := time.NewTicker(progressEvery)
	defer ticker.Stop()
	last, answered := "", time.Now()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		line := "Temporal is not answering"
		state, err := s.Client.DescribeWorkflow(ctx, id, "")
		if err == nil {
			line, answered = describe(state.RawResponse), time.Now()
		} else if time.Since(answered) > giveUpAfter {
			return fmt.Errorf("lost Temporal; workflow %s goes on when it is back: %w", id, err)
		}
		if line != "" && line != last && ctx.Err() == nil {
			s.Progress(line)
			last = line
		}
	}
}

func describe(state *workflowservice.DescribeWorkflowExecutionResponse) string {
	if task := state.GetPendingWorkflowTask(); task != nil && time.Since(task.GetScheduledTime().AsTime()) > idleAfter {
		return "waiting for a worker (see: feeder worker)"
	}
	pending := state.GetPendingActivities()
	if len(pending) == 0 {
		return ""
	}
	// An activity in trouble says most, then one that is under way.
	telling := slices.MaxFunc(pending, func(a, b *workflow.PendingActivityInfo) int {
		return cmp.Or(weight(a)-weight(b), strings.Compare(b.GetActivityId(), a.GetActivityId()))
	})
	name := telling.GetActivityType().GetName()
	line := name[strings.LastIndexByte(name, '.')+1:]
	if len(pending) > 1 {
		line += fmt.Sprintf(" (%d tasks left)", len(pending))
	}
	var progress receipt.Progress
	if converter.GetDefaultDataConverter().FromPayloads(telling.GetHeartbeatDetails(), &progress) == nil && progress.Doing != "" {
		line += ": " + progress.Doing
		if progress.Rate > 0 {
			line += fmt.Sprintf(", %s rows/s", humanize.Comma(int64(progress.Rate)))
		}
	}
	if failure := telling.GetLastFailure(); failure != nil {
		line += fmt.Sprintf(" (attempt %d, after: %s)", telling.GetAttempt(), failure.GetMessage())
	}
	return line
}

func weight(a *workflow.PendingActivityInfo) int {
	if a.GetHeartbeatDetails() != nil {
		return 2*int(a.GetAttempt()) + 1
	}
	return 2 * int(a.GetAttempt())
}
