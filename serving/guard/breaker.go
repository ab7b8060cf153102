package guard

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"
)

const (
	// The breaker opens after failuresInARow, or when half the calls in a window fail and they are failuresInWindow.
	failuresInARow   = 5
	failuresInWindow = 10
	window           = 3 * time.Second
	// After rest it lets trials through. One failure opens it again, and successesToClose close it.
	rest             = time.Second
	successesToClose = 3
	// A call that finds the trials taken waits for the first result: at most trialWait, and a quarter of its time.
	trialWait = 50 * time.Millisecond
)

// errNoVerdict is reported for a call that says nothing about the dependency's health.
var errNoVerdict = errors.New("no verdict")

type breaker struct {
	circuit  *gobreaker.TwoStepCircuitBreaker[struct{}]
	onChange func(open bool, cause error)
	open     atomic.Bool
	// streak is kept here because gobreaker's own ends with the window, which rare calls never fill.
	streak atomic.Int64
	cause  atomic.Pointer[error]
	// round is nil unless the circuit is half open.
	round atomic.Pointer[round]
}

// round is one period of trials.
type round struct {
	once    sync.Once
	decided chan struct{}
}

func (r *round) decide() {
	if r != nil {
		r.once.Do(func() { close(r.decided) })
	}
}

func newBreaker(onChange func(bool, error)) *breaker {
	b := &breaker{onChange: onChange}
	b.circuit = gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		MaxRequests: successesToClose, Timeout: rest, Interval: window, BucketPeriod: window / 6,
		ReadyToTrip: func(c gobreaker.Counts) bool {
			return b.streak.Load() >= failuresInARow || c.TotalFailures >= max(failuresInWindow, c.TotalSuccesses)
		},
		IsExcluded:    func(err error) bool { return errors.Is(err, errNoVerdict) },
		OnStateChange: func(_ string, _, to gobreaker.State) { b.moved(to) },
	})
	return b
}

// moved runs under the circuit's lock.
func (b *breaker) moved(to gobreaker.State) {
	if to == gobreaker.StateHalfOpen {
		b.round.Store(&round{decided: make(chan struct{})})
		return
	}
	b.round.Swap(nil).decide()
	open := to == gobreaker.StateOpen
	if b.open.Swap(open) == open || b.onChange == nil {
		return
	}
	var cause error
	if open {
		cause = *b.cause.Load()
	}
	b.onChange(open, cause)
}

// permit is leave to make one call. Its zero value is for a call whose result does not count.
type permit struct {
	breaker *breaker
	done    func(error)
	round   *round
}

func (b *breaker) allow(ctx context.Context) (permit, bool) {
	done, err := b.circuit.Allow()
	if errors.Is(err, gobreaker.ErrTooManyRequests) {
		if !b.awaitTrial(ctx) {
			return permit{}, false
		}
		// A trial has succeeded, unless the circuit is open again, so the slower ones hold nobody up.
		if done, err = b.circuit.Allow(); errors.Is(err, gobreaker.ErrTooManyRequests) {
			return permit{}, true
		}
	}
	return permit{b, done, b.round.Load()}, err == nil
}

// awaitTrial reports whether a trial of this round has had a verdict.
func (b *breaker) awaitTrial(ctx context.Context) bool {
	r := b.round.Load()
	if r == nil {
		return true
	}
	wait := trialWait
	if deadline, set := ctx.Deadline(); set {
		wait = min(wait, time.Until(deadline)/4)
	}
	select {
	case <-r.decided:
		return true
	case <-ctx.Done():
	case <-time.After(wait):
	}
	return false
}

func (p permit) report(verdict error) {
	if p.done == nil {
		return
	}
	switch {
	case verdict == nil:
		p.breaker.streak.Store(0)
		defer p.round.decide()
	case !errors.Is(verdict, errNoVerdict):
		p.breaker.streak.Add(1)
		p.breaker.cause.Store(new(verdict))
	}
	p.done(verdict)
}
