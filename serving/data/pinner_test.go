package data

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"feeder/internal/run/dataset"
)

const (
	roundTrip   = 2 * time.Millisecond
	readTimeout = 500 * time.Millisecond
	warmWait    = 50 * time.Millisecond
	warmTimeout = 5 * time.Second
)

var errDown = errors.New("connection refused")

// pointer is a pinner over a live pointer whose answers and delays a test sets.
type pointer struct {
	pinner
	t *testing.T

	lock             sync.Mutex
	live             string
	fails            error
	delay, warmDelay time.Duration
	reads, warms     int
}

func withPointer(t *testing.T, test func(*pointer)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		p := &pointer{t: t, live: "v1", delay: roundTrip}
		p.pinner = pinner{base: t.Context(), readTimeout: readTimeout, warmTimeout: warmTimeout, warmWait: warmWait, read: p.readLive, warm: p.warmUp}
		test(p)
	})
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *pointer) readLive(ctx context.Context) (*Version, error) {
	p.lock.Lock()
	p.reads++
	live, fails, delay := p.live, p.fails, p.delay
	p.lock.Unlock()
	if err := errors.Join(pause(ctx, delay), fails); err != nil {
		return nil, err
	}
	return &Version{Ref: Ref{ID: live}}, nil
}

func (p *pointer) warmUp(ctx context.Context, _, _ *Version) {
	p.lock.Lock()
	p.warms++
	delay := p.warmDelay
	p.lock.Unlock()
	_ = pause(ctx, delay)
}

// change alters the store, and lets the last read of it grow old.
func (p *pointer) change(alter func()) {
	synctest.Wait()
	p.lock.Lock()
	alter()
	p.lock.Unlock()
	time.Sleep(pinAge)
}

// want pins as a request does, and checks the version and the wait.
func (p *pointer) want(id string, wait time.Duration) *Version {
	p.t.Helper()
	began := time.Now()
	v, err := p.pin(p.t.Context(), true)
	if err != nil || v.ID != id || time.Since(began) != wait {
		p.t.Errorf("got %+v, %v after %s; want %s after %s", v, err, time.Since(began), id, wait)
	}
	return v
}

func (p *pointer) wantCalls(reads, warms int) {
	p.t.Helper()
	synctest.Wait()
	if p.reads != reads || p.warms != warms {
		p.t.Errorf("%d reads and %d warm-ups, want %d and %d", p.reads, p.warms, reads, warms)
	}
}

func TestRequestsShareReadsOfThePointer(t *testing.T) {
	withPointer(t, func(p *pointer) {
		var requests sync.WaitGroup
		for range 100 {
			requests.Go(func() { p.want("v1", roundTrip) })
		}
		requests.Wait()
		first := p.want("v1", 0)
		p.wantCalls(1, 0)
		if p.fresh() != first {
			t.Error("a pin that needs no wait is not fresh")
		}
		time.Sleep(pinAge)
		if p.fresh() != nil {
			t.Error("an old pin is fresh")
		}
		if p.want("v1", roundTrip) != first {
			t.Error("the same id gave another Version, which loses what the first has worked out")
		}
		p.wantCalls(2, 0)
	})
}

func TestARequestThatLeavesDoesNotEndTheSharedRead(t *testing.T) {
	withPointer(t, func(p *pointer) {
		hurried, cancel := context.WithTimeout(p.t.Context(), roundTrip/2)
		defer cancel()
		if v, err := p.pin(hurried, true); v != nil || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, %v", v, err)
		}
		p.want("v1", roundTrip/2)
		p.wantCalls(1, 0)
	})
}

func TestTheOldVersionServesWhileTheNewOneWarms(t *testing.T) {
	for delay, ready := range map[time.Duration]time.Duration{time.Second: time.Second, time.Hour: warmTimeout} {
		withPointer(t, func(p *pointer) {
			p.want("v1", roundTrip)
			p.change(func() { p.live, p.warmDelay = "v2", delay })
			p.want("v1", roundTrip+warmWait)
			time.Sleep(ready - warmWait - time.Millisecond)
			p.want("v1", 0)
			if p.recall("v2") == nil {
				t.Error("a peer that has moved on cannot be served the new version")
			}
			time.Sleep(time.Millisecond)
			p.wantCalls(2, 1)
			p.want("v2", roundTrip)
		})
	}
}

func TestAShortWarmUpIsWaitedFor(t *testing.T) {
	withPointer(t, func(p *pointer) {
		p.want("v1", roundTrip)
		p.change(func() { p.live, p.warmDelay = "v2", warmWait/2 })
		p.want("v2", roundTrip+warmWait/2)
	})
}

func TestWithoutTrafficANewVersionIsTakenCold(t *testing.T) {
	withPointer(t, func(p *pointer) {
		p.want("v1", roundTrip)
		time.Sleep(idleAfter)
		if _, err := p.pin(p.t.Context(), false); err != nil {
			t.Error(err)
		}
		p.change(func() { p.live, p.warmDelay = "v2", time.Hour })
		p.want("v2", roundTrip)
		p.wantCalls(3, 0)
	})
}

func TestTheLastVersionServesWhileTheStoreIsDownOrFrozen(t *testing.T) {
	for delay, firstWait := range map[time.Duration]time.Duration{roundTrip: roundTrip, time.Hour: readTimeout} {
		withPointer(t, func(p *pointer) {
			p.want("v1", roundTrip)
			p.change(func() { p.fails, p.delay = errDown, delay })
			p.want("v1", firstWait)
			for range 100 {
				time.Sleep(pinAge)
				p.want("v1", 0)
			}
			p.change(func() { p.live, p.fails, p.delay = "v2", nil, roundTrip })
			time.Sleep(readTimeout)
			p.want("v1", 0)
			time.Sleep(2 * roundTrip)
			p.want("v2", 0)
		})
	}
}

func TestWithNoVersionAPinSaysWhy(t *testing.T) {
	withPointer(t, func(p *pointer) {
		for _, cause := range []error{errDown, nil, dataset.ErrNothingLive} {
			p.change(func() { p.fails = cause })
			if v, err := p.pin(p.t.Context(), true); !errors.Is(err, cause) || (v == nil) != (cause != nil) {
				t.Errorf("got %v, %v; want the error %v", v, err, cause)
			}
		}
	})
}

func TestUnpinCutsAWarmUpShort(t *testing.T) {
	withPointer(t, func(p *pointer) {
		p.want("v1", roundTrip)
		p.change(func() { p.live, p.warmDelay = "v2", time.Hour })
		p.want("v1", roundTrip+warmWait)
		p.change(func() { p.live = "v3" })
		p.unpin()
		p.want("v3", roundTrip)
		p.wantCalls(3, 1)
		p.want("v3", 0)
	})
}

func TestAPinOutlastsAnotherRequestsUnpin(t *testing.T) {
	withPointer(t, func(p *pointer) {
		p.want("v1", roundTrip)
		p.change(func() { p.live = "v2" })
		var requests sync.WaitGroup
		for range 3 {
			requests.Go(func() {
				p.unpin()
				if v, err := p.pin(p.t.Context(), true); err != nil || v.ID != "v2" {
					t.Errorf("a request that started over got %+v, %v", v, err)
				}
			})
			time.Sleep(roundTrip / 2)
		}
		requests.Wait()
	})
}

func TestUnpinWaitsForAStoreThatFailedBefore(t *testing.T) {
	withPointer(t, func(p *pointer) {
		p.want("v1", roundTrip)
		p.change(func() { p.fails = errDown })
		p.want("v1", roundTrip)
		p.change(func() { p.live, p.fails = "v2", nil })
		p.unpin()
		p.want("v2", roundTrip)
	})
}

func TestOnlyTheLatestVersionsStayAtHand(t *testing.T) {
	var p pinner
	for i := range keptVersions + 1 {
		p.remember(&Version{Ref: Ref{ID: strconv.Itoa(i)}})
	}
	if oldest, next := p.recall("0"), p.recall("1"); oldest != nil || next == nil {
		t.Errorf("got %v and %v", oldest, next)
	}
}

func TestCatchingUpEndsWhenTheVersionIsWarmOrIsNotLive(t *testing.T) {
	withPointer(t, func(p *pointer) {
		p.want("v1", roundTrip)
		p.change(func() { p.live, p.warmDelay = "v2", time.Second })
		for _, tt := range []struct {
			id    string
			least time.Duration
		}{{"v2", time.Second}, {"v2", 0}, {"rolled back", 0}} {
			began := time.Now()
			p.catchUp(p.t.Context(), tt.id)
			if took := time.Since(began); took < tt.least || took > tt.least+3*pinAge || p.last().ID != "v2" {
				t.Errorf("%s: after %s it has %s", tt.id, took, p.last().ID)
			}
		}
	})
}
