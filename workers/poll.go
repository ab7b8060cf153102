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
	// Each worker tries for the next poll this often, and one poll keeps the others off for pollLease. That makes a poll each 15 seconds.
	pollEvery = 5 * time.Second
	pollLease = 12 * time.Second
	// pollTimeout allows for a store that is slow to fail.
	pollTimeout = 30 * time.Second
)

// A poller watches a pipeline's stores for its resident workflow, and wakes that only when it has something to do.
// Temporal Cloud bills each timer and activity, so the workflow does not poll for itself.
type poller struct {
	pipeline spec.Pipeline
	stores   stores.Pipeline
	// told is the state that the workflow was last woken for.
	told string
}

func (p *poller) run(ctx context.Context, r resident) {
	for consumer.Pause(ctx, pollEvery) {
		p.round(ctx, r)
	}
	// The config may have been reloaded without this pipeline.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = r.wake(ctx) // or else it wakes by itself, some minutes later
}

func (p *poller) round(ctx context.Context, r resident) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	// A worker that could not wake the workflow leaves the poll to the others. If none takes it, the monitor alerts.
	if _, err := r.temporal.DescribeWorkflow(ctx, r.options().ID, ""); err != nil {
		return
	}
	token, _, err := p.stores.Ledger.PollLease(p.pipeline.Name).Acquire(ctx, rand.Text(), 0, pollLease)
	if err == nil && token == 0 {
		return
	}
	seen, err := stream.Poll(ctx, p.pipeline, p.stores)
	news := err != nil || seen.PullDue || seen.State != p.told
	if news && r.wake(ctx) == nil {
		p.told = seen.State
	}
}

func (r resident) wake(ctx context.Context) error {
	return r.temporal.SignalWorkflow(ctx, r.options().ID, "", workflows.LookSignal, nil)
}
