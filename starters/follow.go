package starters

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"feeder/internal/receipt"
)

const (
	progressEvery = time.Second
	// idleAfter is how long a workflow task may wait before a missing worker is the likely cause.
	idleAfter = 10 * time.Second
)

func (s Starter) followOrCancel(ctx context.Context, run client.WorkflowRun) (receipt.Receipt, error) {
	detached := context.WithoutCancel(ctx)
	stop := context.AfterFunc(ctx, func() {
		s.Progress("cancelling; interrupt again to leave without cleaning up")
		if err := s.Client.CancelWorkflow(detached, run.GetID(), run.GetRunID()); err != nil {
			s.Progress("could not cancel: " + err.Error())
		}
	})
	defer stop()
	return s.follow(detached, run)
}

func (s Starter) follow(ctx context.Context, run client.WorkflowRun) (receipt.Receipt, error) {
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	id, runID := run.GetID(), run.GetRunID()
	watcher.Go(func() { s.watch(watching, id, runID) })
	defer watcher.Wait()
	defer stop()
	return Receipt(ctx, run)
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

func (s Starter) watch(ctx context.Context, id, runID string) {
	ticker := time.NewTicker(progressEvery)
	defer ticker.Stop()
	var last string
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		// Progress is a courtesy: an error that matters reaches the caller through the run's result.
		if state, err := s.Client.DescribeWorkflow(ctx, id, runID); err == nil {
			if line := describe(state.RawResponse); line != "" && line != last {
				s.Progress(line)
				last = line
			}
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
	telling := slices.MaxFunc(pending, func(a, b *workflow.PendingActivityInfo) int { return weight(a) - weight(b) })
	name := telling.GetActivityType().GetName()
	line := name[strings.LastIndexByte(name, '.')+1:]
	if len(pending) > 1 {
		line += fmt.Sprintf(" (%d tasks left)", len(pending))
	}
	var progress receipt.Progress
	if converter.GetDefaultDataConverter().FromPayloads(telling.GetHeartbeatDetails(), &progress) == nil && progress.Doing != "" {
		line += ": " + progress.Doing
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
