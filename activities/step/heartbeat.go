package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"go.temporal.io/sdk/activity"

	"feeder/internal/run/receipt"
	"feeder/internal/source"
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

// A reporter turns an attempt's progress into heartbeats. Its watchdog stops an attempt that Temporal gives up on.
type reporter struct {
	ctx                 context.Context
	tries               *Tally
	stall               time.Duration
	watchdog, firstBeat *time.Timer
	beating             atomic.Bool
	// The rate counts from the first report of rows, which may include those of a checkpoint.
	first, last atomic.Pointer[receipt.Progress]
}

func newReporter(ctx context.Context, tries *Tally, stall time.Duration, stop context.CancelCauseFunc) *reporter {
	r := &reporter{ctx: ctx, tries: tries, stall: stall}
	r.last.Store(&receipt.Progress{})
	r.watchdog = time.AfterFunc(stall, func() { stop(fmt.Errorf("no progress for %s after %s", stall, r.position())) })
	r.firstBeat = time.AfterFunc(quietStart, func() {
		r.beating.Store(true)
		if !r.last.Load().At.IsZero() && ctx.Err() == nil {
			r.beat(ctx, *r.last.Load())
		}
	})
	return r
}

// Report says that the attempt has got further. Only that sends a heartbeat, and only that holds off the watchdog.
func (r *reporter) Report(p receipt.Progress) {
	if r.ctx.Err() != nil {
		return
	}
	p.At, p.LastError = time.Now().UTC(), r.tries.earlier.LastError
	if from := r.first.Load(); from == nil || p.Rows < from.Rows || from.Rows == 0 {
		r.first.Store(new(p))
	} else if took := p.At.Sub(from.At).Seconds(); took > 0 {
		p.Rate = math.Round(float64(p.Rows-from.Rows) / took)
	}
	r.last.Store(&p)
	r.watchdog.Reset(r.stall)
	if r.beating.Load() {
		r.beat(r.ctx, p)
	}
}

// Await passes on a server's answer to a poll. Each is a heartbeat, but only a new one holds off the watchdog.
func (r *reporter) Await(doing string) {
	if last := *r.last.Load(); doing != last.Doing {
		r.Report(receipt.Progress{Doing: doing})
	} else if r.ctx.Err() == nil {
		r.beat(r.ctx, last)
	}
}

func (r *reporter) beat(ctx context.Context, p receipt.Progress) {
	p.Best = r.tries.Best()
	activity.RecordHeartbeat(ctx, Heartbeat{Progress: p, Began: r.tries.began, Sent: time.Now().UTC()})
}

// serverMoved reports whether a server that the step waits on has got further since the last attempt ended.
func (r *reporter) serverMoved() bool {
	before, now := r.tries.earlier.Doing, r.last.Load().Doing
	return before != "" && now != "" && now != before
}

func (r *reporter) position() string { return cmp.Or(r.last.Load().Doing, "its start") }

// stopped says why ctx has ended.
func (r *reporter) stopped(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("the attempt ran out of time after %s", r.position())
	}
	return context.Cause(ctx)
}

// noteFailure leaves an attempt's error beside its position, for the Temporal UI and for the next attempt.
func (r *reporter) noteFailure(ctx context.Context, err error) {
	last := *r.last.Load()
	if last.At.IsZero() {
		last = r.tries.earlier
	}
	last.LastError = fmt.Sprintf("%.*s", maxErrorBytes, err.Error())
	r.beat(ctx, last)
}

// ReportRows returns the progress function for a pass over rows.
func (r *reporter) ReportRows(doing string) func(done int) {
	return func(done int) {
		r.Report(receipt.Progress{Doing: doing + ", " + humanize.Comma(int64(done)), Rows: int64(done)})
	}
}

// ReportBytes returns the progress function for one pass over an input.
func (r *reporter) ReportBytes(doing string) source.Progress {
	var done atomic.Int64
	return func(bytes int64) {
		r.Report(receipt.Progress{Doing: doing + ", " + humanize.Bytes(uint64(done.Add(bytes)))})
	}
}
