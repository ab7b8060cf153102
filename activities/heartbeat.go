package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"

	"feeder/internal/run/receipt"
)

// maxErrorBytes keeps a panic's stack out of every heartbeat.
const maxErrorBytes = 1000

// quietStart spares a quick step its heartbeats, each of which is a write to Temporal's database.
const quietStart = 250 * time.Millisecond

// Heartbeat is what Temporal keeps of a step's latest attempt.
type Heartbeat struct {
	receipt.Progress
	// Began is when a worker first set to work on the step, and Sent when one last had it.
	Began time.Time `json:"began,omitzero"`
	Sent  time.Time `json:"sent,omitzero"`
	// Waiting says that the worker had no slot for it.
	Waiting bool `json:"waiting,omitempty"`
}

func newSession(ctx context.Context, env Env, run Run, tries *tally, stall time.Duration, stop context.CancelCauseFunc) *session {
	s := &session{env: env, run: run, pipeline: run.Pipeline, tries: tries}
	s.last.Store(&receipt.Progress{})
	s.watchdog = time.AfterFunc(stall, func() { stop(fmt.Errorf("no progress for %s after %s", stall, s.position())) })
	var beating atomic.Bool
	s.firstBeat = time.AfterFunc(quietStart, func() {
		beating.Store(true)
		if !s.last.Load().At.IsZero() && ctx.Err() == nil {
			s.beat(ctx, *s.last.Load())
		}
	})
	// The rate counts from the first report of rows, which may include those of a checkpoint.
	var first atomic.Pointer[receipt.Progress]
	s.report = func(p receipt.Progress) {
		if ctx.Err() != nil {
			return
		}
		p.At, p.LastError = time.Now().UTC(), tries.earlier.LastError
		if from := first.Load(); from == nil || p.Rows < from.Rows || from.Rows == 0 {
			first.Store(new(p))
		} else if took := p.At.Sub(from.At).Seconds(); took > 0 {
			p.Rate = math.Round(float64(p.Rows-from.Rows) / took)
		}
		s.last.Store(&p)
		s.watchdog.Reset(stall)
		if beating.Load() {
			s.beat(ctx, p)
		}
	}
	s.await = func(doing string) {
		if last := *s.last.Load(); doing != last.Doing {
			s.report(receipt.Progress{Doing: doing})
		} else if ctx.Err() == nil {
			s.beat(ctx, last)
		}
	}
	return s
}

func (s *session) beat(ctx context.Context, p receipt.Progress) {
	p.Best = s.tries.current()
	activity.RecordHeartbeat(ctx, Heartbeat{Progress: p, Began: s.tries.began, Sent: time.Now().UTC()})
}

// serverMoved reports whether a server that the step waits on has got further since the last attempt ended.
func (s *session) serverMoved() bool {
	before, now := s.tries.earlier.Doing, s.last.Load().Doing
	return before != "" && now != "" && now != before
}

func (s *session) position() string { return cmp.Or(s.last.Load().Doing, "its start") }

// stopped says why ctx has ended.
func (s *session) stopped(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("the attempt ran out of time after %s", s.position())
	}
	return context.Cause(ctx)
}

// noteFailure leaves an attempt's error beside its position, for the Temporal UI and for the next attempt.
func (s *session) noteFailure(ctx context.Context, err error) {
	last := *s.last.Load()
	if last.At.IsZero() {
		last = s.tries.earlier
	}
	last.LastError = fmt.Sprintf("%.*s", maxErrorBytes, err.Error())
	s.beat(ctx, last)
}
