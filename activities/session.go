package activities

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"go.temporal.io/sdk/activity"

	"feeder/internal/dataset"
	"feeder/internal/fault"
	"feeder/internal/ledger"
	"feeder/internal/receipt"
	"feeder/internal/source"
	"feeder/internal/spec"
	"feeder/internal/stores"
	"feeder/internal/tagstore"
)

const (
	// leaseTTL is how long a run that has died keeps the next one waiting.
	leaseTTL  = time.Minute
	leasePoll = 250 * time.Millisecond
)

// A session is one attempt at one step.
type session struct {
	env      Env
	run      Run
	pipeline spec.Pipeline
	ledger   *ledger.Ledger
	stores   stores.Pipeline
	// Of store and index, only that of the pipeline's kind is set.
	store dataset.Store
	index *tagstore.Store

	// report says that the attempt has got further. Only that sends a heartbeat, and
	// only that holds off the watchdog, which stops an attempt that Temporal gives up on.
	report func(receipt.Progress)
	// await passes on a server's answer to a poll. Each is a heartbeat, but only a new one holds off the watchdog.
	await    func(doing string)
	watchdog *time.Timer
	last     atomic.Pointer[receipt.Progress]
}

func newSession(ctx context.Context, env Env, run Run, stall time.Duration, stop context.CancelCauseFunc) *session {
	s := &session{env: env, run: run, pipeline: run.Pipeline}
	s.last.Store(&receipt.Progress{Doing: "its start"})
	s.watchdog = time.AfterFunc(stall, func() { stop(fmt.Errorf("no progress for %s after %s", stall, s.last.Load().Doing)) })
	s.report = func(p receipt.Progress) {
		if ctx.Err() == nil {
			s.last.Store(&p)
			s.watchdog.Reset(stall)
			activity.RecordHeartbeat(ctx, p)
		}
	}
	s.await = func(doing string) {
		if last := *s.last.Load(); doing != last.Doing {
			s.report(receipt.Progress{Doing: doing})
		} else if ctx.Err() == nil {
			activity.RecordHeartbeat(ctx, last)
		}
	}
	return s
}

// stopped says why ctx has ended.
func (s *session) stopped(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("the attempt ran out of time after %s", s.last.Load().Doing)
	}
	return context.Cause(ctx)
}

func (s *session) open(ctx context.Context) error {
	h, err := s.env.Stores.Of(ctx, s.pipeline)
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

// keepLease renews the run's lease now and until ctx ends, and stops the attempt if it is lost.
func (s *session) keepLease(ctx context.Context, stop context.CancelCauseFunc) error {
	if err := s.ledger.Renew(ctx, s.run.ID, leaseTTL); err != nil {
		return err
	}
	go func() {
		ticker := time.NewTicker(leaseTTL / 6)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				if err := s.ledger.Renew(ctx, s.run.ID, leaseTTL); fault.KindOf(err) != "" {
					stop(err)
				}
			}
		}
	}()
	return nil
}
