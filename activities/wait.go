package activities

import (
	"context"
	"errors"
	"time"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/kafka/consumer"
	"feeder/internal/ops/engine"
	"feeder/internal/run/receipt"
	"feeder/internal/site/intake"
)

// wait fails, to be retried, until the input that a scheduled time implies is ready.
func wait(ctx context.Context, a *step.Attempt, due time.Time) (step.None, error) {
	src, err := intake.Reopen(a.Env.Config, a.Pipeline, nil)
	if err != nil {
		return step.None{}, err
	}
	_, err = src.Find(ctx, due)
	if fault.KindOf(err) == fault.NotReady {
		err = errors.New(err.Error())
	}
	return step.None{}, err
}

const leasePoll = 250 * time.Millisecond

// lease waits for the lease within one attempt, so that only errors use up attempts.
func lease(ctx context.Context, a *step.Attempt, _ step.None) (step.Leased, error) {
	target := engine.New(a.Pipeline, a.Stores)
	c, err := target.Catalog(ctx)
	if err != nil {
		return step.Leased{}, err
	}
	for {
		turn, heldBy, err := a.Ledger.Acquire(ctx, a.Run.ID, c.Turn, a.LeaseTTL())
		if err != nil {
			return step.Leased{}, err
		}
		if turn != 0 {
			// The last holder may have published since the first look.
			c, err = target.Catalog(ctx)
			return step.Leased{Turn: turn, Generation: c.Generation}, err
		}
		a.Report(receipt.Progress{Doing: "waiting for run " + heldBy + ", which holds the lease"})
		if !consumer.Pause(ctx, leasePoll) {
			return step.Leased{}, ctx.Err()
		}
	}
}
