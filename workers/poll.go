package workers

import (
	"context"
	"crypto/rand"
	"time"

	"feeder/activities/stream"
	"feeder/internal/kafka/consumer"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/workflows"
)

const (
	// Each worker tries for the next look this often, and one look keeps the others off for lookLasts. That makes a look each 15 seconds.
	lookTry   = 5 * time.Second
	lookLasts = 12 * time.Second
	// lookTimeout allows for a store that is slow to fail.
	lookTimeout = 30 * time.Second
)

// A lookout watches a pipeline's stores for its resident workflow, and wakes that only when it has something to do.
// Temporal Cloud bills each timer and activity, so the workflow does not poll for itself.
type lookout struct {
	pipeline spec.Pipeline
	stores   stores.Pipeline
	// told is the state that the workflow was last woken for.
	told string
}

func (l *lookout) run(ctx context.Context, r resident) {
	for consumer.Pause(ctx, lookTry) {
		l.round(ctx, r)
	}
	// The config may have been reloaded without this pipeline.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = r.wake(ctx) // or else it wakes by itself, some minutes later
}

func (l *lookout) round(ctx context.Context, r resident) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	// A worker that could not wake the workflow leaves the look to the others. If none takes it, the monitor alerts.
	if _, err := r.temporal.DescribeWorkflow(ctx, r.options().ID, ""); err != nil {
		return
	}
	if turn, _, err := l.stores.Ledger.PollLease(l.pipeline.Name).Acquire(ctx, rand.Text(), 0, lookLasts); err == nil && turn == 0 {
		return
	}
	sight, err := stream.Poll(ctx, l.pipeline, l.stores)
	if news := err != nil || sight.PullDue || sight.State != l.told; news && r.wake(ctx) == nil {
		l.told = sight.State
	}
}

func (r resident) wake(ctx context.Context) error {
	return r.temporal.SignalWorkflow(ctx, r.options().ID, "", workflows.LookSignal, nil)
}
