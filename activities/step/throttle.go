package step

import (
	"context"
	"fmt"
	"time"

	"feeder/internal/kafka/consumer"
	"feeder/internal/store/redis/ledger"
)

// A Pacer keeps one attempt's writes, made one at a time, to the pipeline's throttle.
type Pacer struct {
	attempt   *Attempt
	lastWrite ledger.Pace
}

// Pacer returns nil if the pipeline has no throttle.
func (a *Attempt) Pacer() *Pacer {
	if a.Pipeline.Throttle.Every == 0 {
		return nil
	}
	return &Pacer{attempt: a}
}

// Write calls do once it is the turn of its rows.
func (p *Pacer) Write(ctx context.Context, rows int, do func(context.Context) error) error {
	limit := p.attempt.Pipeline.Throttle
	wait, share, err := p.attempt.Ledger.Reserve(ctx, limit.Every, rows, p.lastWrite)
	if err != nil {
		return err
	}
	// The wait has a known end, so it is no stall.
	for due := time.Now().Add(wait); wait > 0; wait = time.Until(due) {
		if !consumer.Pause(ctx, min(wait, 250*time.Millisecond)) {
			return ctx.Err()
		}
		progress := *p.attempt.last.Load()
		progress.Doing = fmt.Sprintf("writing at %.0f%% of throttle.rate", 100*share)
		p.attempt.Report(progress)
	}
	start := time.Now()
	err = do(ctx)
	p.lastWrite = ledger.Quick
	if time.Since(start) > limit.Slow {
		p.lastWrite = ledger.Slow
	}
	return err
}
