package activities

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"go.temporal.io/sdk/activity"

	"feeder/internal/fault"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/run/dataset"
	"feeder/internal/run/receipt"
	"feeder/internal/site/stores"
	"feeder/internal/source"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

const leasePoll = 250 * time.Millisecond

// A session is one attempt at one step.
type session struct {
	env      Env
	run      Run
	pipeline spec.Pipeline
	ledger   *ledger.Ledger
	stores   stores.Pipeline
	// Of store and index, only that of the pipeline's kind is set.
	store dataset.Store
	index docstore.Store

	// report says that the attempt has got further. Only that sends a heartbeat, and
	// only that holds off the watchdog, which stops an attempt that Temporal gives up on.
	report func(receipt.Progress)
	// await passes on a server's answer to a poll. Each is a heartbeat, but only a new one holds off the watchdog.
	await               func(doing string)
	watchdog, firstBeat *time.Timer
	last                atomic.Pointer[receipt.Progress]
	tries               *tally
}

func (s *session) open(ctx context.Context, urgent bool) error {
	open := s.env.Stores.Of
	if urgent {
		open = s.env.Stores.Unchecked
	}
	h, err := open(ctx, s.pipeline)
	s.stores, s.ledger, s.store, s.index = h, h.Ledger, h.Versions, h.Index
	if err == nil && s.run.Realtime {
		s.ledger = h.Ledger.Realtime()
	}
	return err
}

// reportRows returns the progress function for a pass over rows.
func (s *session) reportRows(doing string) func(done int) {
	return func(done int) {
		s.report(receipt.Progress{Doing: doing + ", " + humanize.Comma(int64(done)), Rows: int64(done)})
	}
}

// reportBytes returns the progress function for one pass over an input.
func (s *session) reportBytes(doing string) source.Progress {
	var done atomic.Int64
	return func(bytes int64) {
		s.report(receipt.Progress{Doing: doing + ", " + humanize.Bytes(uint64(done.Add(bytes)))})
	}
}

// leaseTTL is how long a run that has died keeps the next one waiting.
func (s *session) leaseTTL() time.Duration { return 2 * s.pipeline.BudgetFor(spec.StepLease).Stall }

// keepLease renews the run's lease now and until ctx ends, and stops the attempt if it is lost.
func (s *session) keepLease(ctx context.Context, stop context.CancelCauseFunc) error {
	if err := s.ledger.Renew(ctx, s.run.ID, s.leaseTTL()); err != nil {
		return err
	}
	go func() {
		ticker := time.NewTicker(s.leaseTTL() / 6)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				if err := s.ledger.Renew(ctx, s.run.ID, s.leaseTTL()); fault.KindOf(err) != "" {
					stop(err)
				}
			}
		}
	}()
	return nil
}

// revived reports whether the run has been reset to a step under a lease that it has since given up.
func (s *session) revived(ctx context.Context) bool {
	return activity.GetInfo(ctx).WorkflowExecution.RunID != s.run.ID && s.run.Leased.Turn != 0 &&
		fault.KindOf(s.ledger.Renew(ctx, s.run.ID, s.leaseTTL())) == fault.Superseded
}
