package guard_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"feeder/serving/guard"
)

var (
	errDown     = errors.New("down")
	errHarmless = errors.New("no such version")
	// errTimeout is a client's own word for a deadline.
	errTimeout = errors.New("i/o timeout")
)

const rested = time.Second + time.Millisecond

// do makes a call that has limit, takes some time and then gives err.
func do(g *guard.Guard, cost int, limit, takes time.Duration, err error) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return g.Do(ctx, cost, func(ctx context.Context) error {
		select {
		case <-time.After(takes):
			return err
		case <-ctx.Done():
			return errTimeout
		}
	})
}

func quick(g *guard.Guard, err error) error { return do(g, 1, time.Second, 0, err) }

func trip(g *guard.Guard) {
	for !g.Stats().Open {
		_ = quick(g, errDown)
	}
}

func is(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestOpensOnRareFailuresInARowAndClosesAfterSeveralSuccesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var causes []error
		g := guard.New(guard.Settings{Name: "redis", OnChange: func(open bool, cause error) {
			equal(t, open, cause != nil)
			causes = append(causes, cause)
		}})
		for range 5 {
			time.Sleep(time.Minute)
			is(t, quick(g, errDown), errDown)
		}
		is(t, quick(g, nil), guard.ErrOpen)
		time.Sleep(rested)
		is(t, quick(g, nil), nil)
		is(t, quick(g, errDown), errDown)
		is(t, quick(g, nil), guard.ErrOpen)
		time.Sleep(rested)
		for range 3 {
			equal(t, g.Stats().Open, true)
			is(t, quick(g, nil), nil)
		}
		is(t, quick(g, errDown), errDown)
		equal(t, slices.Equal(causes, []error{errDown, nil}), true)
		equal(t, g.Stats(), guard.Stats{Name: "redis", Peak: 1, Calls: 11, Cost: 11, Failures: 7, Refused: 2})
	})
}

func TestOpensOnAHighShareOfFailuresOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := guard.New(guard.Settings{})
		for i := range 1000 {
			_ = do(g, 1, time.Second, 10*time.Millisecond, []error{errDown, nil, nil, nil}[i%4])
		}
		equal(t, g.Stats().Refused, 0)
		for i := range 300 {
			_ = do(g, 1, time.Second, 10*time.Millisecond, []error{errDown, errDown, nil}[i%3])
		}
		equal(t, g.Stats().Open, true)
	})
}

func TestOnlyTheDependencysOwnFaultsCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := guard.New(guard.Settings{MinTimeout: 50 * time.Millisecond, Harmless: func(err error) bool { return errors.Is(err, errHarmless) }})
		for range 20 {
			is(t, quick(g, errHarmless), errHarmless)
			is(t, do(g, 1, 49*time.Millisecond, time.Hour, nil), errTimeout)
			ctx, cancel := context.WithCancel(t.Context())
			is(t, g.Do(ctx, 1, func(context.Context) error { cancel(); return errDown }), errDown)
			is(t, g.Do(ctx, 1, nil), context.Canceled)
		}
		equal(t, g.Stats(), guard.Stats{Peak: 1, Calls: 60, Cost: 60, Timeouts: 20})
		for range 5 {
			is(t, do(g, 1, 50*time.Millisecond, time.Hour, nil), errTimeout)
		}
		equal(t, g.Stats(), guard.Stats{Open: true, Peak: 1, Calls: 65, Cost: 65, Timeouts: 25, Failures: 5})
	})
}

func TestACrowdAtTheTrialsGetsThroughIfHealedAndIsSoonRefusedIfNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := guard.New(guard.Settings{})
		trip(g)
		var crowd sync.WaitGroup
		time.Sleep(rested)
		for range 20 {
			crowd.Go(func() { _ = do(g, 1, 100*time.Millisecond, time.Hour, nil) })
		}
		time.Sleep(26 * time.Millisecond)
		equal(t, g.Stats().Refused, 17)
		crowd.Wait()

		time.Sleep(rested)
		for _, takes := range []int{90, 90, 5} {
			crowd.Go(func() { is(t, do(g, 1, 100*time.Millisecond, time.Duration(takes)*time.Millisecond, nil), nil) })
		}
		synctest.Wait()
		for range 20 {
			crowd.Go(func() { is(t, do(g, 1, 100*time.Millisecond, time.Millisecond, nil), nil) })
		}
		crowd.Wait()
		equal(t, g.Stats().Open, false)
	})
}

func TestCapsHoldAndAreNoFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := guard.New(guard.Settings{Calls: 2, MinTimeout: 20 * time.Millisecond})
		var crowd sync.WaitGroup
		for range 2 {
			crowd.Go(func() { is(t, do(g, 1, time.Second, 100*time.Millisecond, nil), nil) })
		}
		synctest.Wait()
		for range 20 {
			crowd.Go(func() { is(t, do(g, 1, 50*time.Millisecond, 0, nil), guard.ErrCapped) })
		}
		// The wait leaves this one less than MinTimeout.
		crowd.Go(func() { is(t, do(g, 1, 110*time.Millisecond, time.Hour, nil), errTimeout) })
		crowd.Wait()
		equal(t, g.Stats(), guard.Stats{Peak: 2, Calls: 3, Cost: 3, Timeouts: 1, Capped: 20})

		g, began := guard.New(guard.Settings{Rate: 100}), time.Now()
		is(t, do(g, 300, time.Minute, 0, nil), nil)
		is(t, do(g, 50, 400*time.Millisecond, 0, nil), guard.ErrCapped)
		is(t, do(g, 50, time.Second, 0, nil), nil)
		equal(t, time.Since(began).Round(time.Millisecond), 2500*time.Millisecond)
	})
}

func TestAPanicGivesBackItsPlace(t *testing.T) {
	g := guard.New(guard.Settings{Calls: 1})
	defer func() {
		equal(t, recover(), any("broken"))
		is(t, quick(g, nil), nil)
	}()
	_ = g.Do(t.Context(), 1, func(context.Context) error { panic("broken") })
}
