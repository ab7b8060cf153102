// Package guard puts a circuit breaker and a cap in front of one dependency.
package guard

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

var (
	// ErrOpen means that the call was not made, as the dependency has been failing.
	ErrOpen = errors.New("the circuit breaker is open")
	// ErrCapped means that the call was not made, as the cap left no room for it in time.
	ErrCapped = errors.New("the cap on calls is reached")

	errPanicked = errors.New("the call panicked")
)

// deadlineSlack is how early a timeout may come from a server that was told the deadline in whole milliseconds.
const deadlineSlack = 2 * time.Millisecond

// Settings describes a Guard.
type Settings struct {
	Name string
	// Calls caps the calls in flight, and Rate their cost a second. 0 is no cap.
	// One second's worth of cost may go at once.
	Calls int
	Rate  float64
	// MinTimeout is the time that a call must have had for its timeout to count as a failure.
	MinTimeout time.Duration
	// Harmless picks the errors that say nothing about the dependency's health. It may be nil.
	Harmless func(error) bool
	// OnChange is told when Stats.Open changes. It may be nil. It must be quick, and may call Stats but not Do.
	OnChange func(open bool, cause error)
}

// Stats is a guard's state, and its counts since it was made.
type Stats struct {
	Name string
	// Open stays set through the trials, which only Do makes: it is no reason not to call Do.
	Open           bool
	InFlight, Peak int
	// Calls and Cost are those that reached the dependency. Timeouts includes those that were no Failures.
	Calls, Cost, Failures, Timeouts int64
	// Capped and Refused count ErrCapped and ErrOpen.
	Capped, Refused int64
}

// Guard is safe for concurrent use.
type Guard struct {
	settings           Settings
	breaker            *breaker
	slots              *semaphore.Weighted
	limiter            *rate.Limiter
	errOpen, errCapped error

	inFlight, peak, calls, cost, failures, timeouts, capped, refused atomic.Int64
}

// New returns a guard whose breaker is closed.
func New(s Settings) *Guard {
	g := &Guard{
		settings: s, breaker: newBreaker(s.OnChange),
		errOpen: fmt.Errorf("%s: %w", s.Name, ErrOpen), errCapped: fmt.Errorf("%s: %w", s.Name, ErrCapped),
	}
	if s.Calls > 0 {
		g.slots = semaphore.NewWeighted(int64(s.Calls))
	}
	if s.Rate > 0 {
		g.limiter = rate.NewLimiter(rate.Limit(s.Rate), int(math.Ceil(min(s.Rate, math.MaxInt32))))
	}
	return g
}

// Do returns the error of call, which must honour ctx. It makes no call, and says why, if ctx has
// ended, if the breaker is open (ErrOpen), or if there is no room before ctx ends (ErrCapped).
func (g *Guard) Do(ctx context.Context, cost int, call func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	permit, allowed := g.breaker.allow(ctx)
	if !allowed {
		g.refused.Add(1)
		return g.errOpen
	}
	if !g.enter(ctx, cost) {
		permit.report(errNoVerdict)
		if errors.Is(ctx.Err(), context.Canceled) {
			return ctx.Err()
		}
		g.capped.Add(1)
		return g.errCapped
	}
	began, verdict := time.Now(), errPanicked
	defer func() {
		permit.report(verdict)
		g.leave()
	}()
	err := call(ctx)
	verdict = g.judge(ctx, began, err)
	return err
}

func (g *Guard) enter(ctx context.Context, cost int) bool {
	// The limiter refuses outright what exceeds its burst.
	for left := cost; g.limiter != nil && left > 0; left -= g.limiter.Burst() {
		if g.limiter.WaitN(ctx, min(left, g.limiter.Burst())) != nil {
			return false
		}
	}
	if g.slots != nil && g.slots.Acquire(ctx, 1) != nil {
		return false
	}
	g.calls.Add(1)
	g.cost.Add(int64(cost))
	for now := g.inFlight.Add(1); ; {
		if peak := g.peak.Load(); now <= peak || g.peak.CompareAndSwap(peak, now) {
			return true
		}
	}
}

func (g *Guard) leave() {
	g.inFlight.Add(-1)
	if g.slots != nil {
		g.slots.Release(1)
	}
}

// judge returns nil for a success, err for a failure, and otherwise errNoVerdict.
// Each client words a timeout in its own way, so the clock decides what is one.
func (g *Guard) judge(ctx context.Context, began time.Time, err error) error {
	if err == nil {
		return nil
	}
	if g.settings.Harmless != nil && g.settings.Harmless(err) {
		return errNoVerdict
	}
	if deadline, set := ctx.Deadline(); set && time.Until(deadline) <= deadlineSlack {
		g.timeouts.Add(1)
		if deadline.Sub(began) < g.settings.MinTimeout {
			return errNoVerdict
		}
	} else if ctx.Err() != nil {
		return errNoVerdict
	}
	g.failures.Add(1)
	return err
}

// Stats takes no lock.
func (g *Guard) Stats() Stats {
	return Stats{
		Name: g.settings.Name, Open: g.breaker.open.Load(), InFlight: int(g.inFlight.Load()), Peak: int(g.peak.Load()),
		Calls: g.calls.Load(), Cost: g.cost.Load(), Failures: g.failures.Load(), Timeouts: g.timeouts.Load(),
		Capped: g.capped.Load(), Refused: g.refused.Load(),
	}
}
