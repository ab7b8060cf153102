package cache

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

const (
	// longestLoad bounds a load whose caller has no deadline, so that a hung one cannot hold its keys for ever.
	longestLoad = time.Minute
	// deadlineSlack is how early a timeout may come from a server that was told the deadline in whole milliseconds.
	deadlineSlack = 2 * time.Millisecond
)

type loader[K comparable, V any] = func(context.Context, []K) ([]V, error)

// flight is one call of a loader. otter's own would run under its first caller's cancellation, and build maps for every batch.
type flight[K comparable, V any] struct {
	keys    []K
	flushes int64

	done chan struct{}
	// These are set once done is closed. timedOut means that err came with the flight's deadline.
	values   []V
	err      error
	timedOut bool
}

// seat is where a key's value will be.
type seat[K comparable, V any] struct {
	flight *flight[K, V]
	index  int
}

// fill sets the values at the absent places.
func (c *bounded[K, V]) fill(ctx context.Context, keys []K, values []V, absent []int, load loader[K, V]) error {
	if len(absent) == 0 {
		return nil
	}
	c.misses.Add(int64(len(absent)))
	if c.kept == nil {
		loaded, err := c.call(ctx, keys, load)
		copy(values, loaded)
		return err
	}
	var failed error
	for len(absent) > 0 && failed == nil {
		if err := ctx.Err(); err != nil {
			return err
		}
		seats, own := c.board(keys, values, absent)
		if len(own.keys) > 0 {
			go c.fly(ctx, own, load)
		}
		var again []int
		for n, s := range seats {
			switch f := s.flight; {
			case f == nil:
			case !f.await(ctx):
				failed = cmp.Or(failed, ctx.Err())
			case f.err == nil:
				values[absent[n]] = f.values[s.index]
			case f.timedOut && f != own: // Another caller's time ran out, and this one has some left.
				again = append(again, absent[n])
			default:
				failed = cmp.Or(failed, f.err)
			}
		}
		absent = again
	}
	return failed
}

// board finds each absent key a seat, on the returned flight if on no other. A key that has arrived meanwhile needs none.
func (c *bounded[K, V]) board(keys []K, values []V, absent []int) ([]seat[K, V], *flight[K, V]) {
	seats := make([]seat[K, V], len(absent))
	own := &flight[K, V]{keys: make([]K, 0, len(absent)), done: make(chan struct{})}
	c.mu.Lock()
	defer c.mu.Unlock()
	own.flushes = c.flushes.Load()
	for n, i := range absent {
		if s, found := c.loading[keys[i]]; found {
			seats[n] = s
		} else if entry, found := c.kept.GetEntryQuietly(keys[i]); found {
			values[i] = entry.Value
		} else {
			seats[n] = seat[K, V]{own, len(own.keys)}
			c.loading[keys[i]], own.keys = seats[n], append(own.keys, keys[i])
		}
	}
	return seats, own
}

func (f *flight[K, V]) await(ctx context.Context) bool {
	select {
	case <-f.done:
		return true
	default:
	}
	select {
	case <-f.done:
		return true
	case <-ctx.Done():
		return false
	}
}

func (c *bounded[K, V]) fly(ctx context.Context, f *flight[K, V], load loader[K, V]) {
	deadline, set := ctx.Deadline()
	if !set {
		deadline = time.Now().Add(longestLoad)
	}
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	defer cancel()
	defer c.land(f)
	defer func() {
		// No HTTP handler is above this goroutine to keep a panic from ending the process.
		if cause := recover(); cause != nil {
			f.err = fmt.Errorf("a load panicked: %v", cause)
		}
	}()
	if f.values, f.err = c.call(ctx, f.keys, load); f.err == nil {
		c.store(f)
	}
	f.timedOut = time.Until(deadline) <= deadlineSlack
}

func (c *bounded[K, V]) call(ctx context.Context, keys []K, load loader[K, V]) ([]V, error) {
	c.loads.Add(1)
	values, err := load(ctx, keys)
	if err != nil {
		return nil, err
	}
	if len(values) != len(keys) {
		return nil, fmt.Errorf("a load of %d keys gave %d values", len(keys), len(values))
	}
	return values, nil
}

func (c *bounded[K, V]) store(f *flight[K, V]) {
	c.flushing.RLock()
	defer c.flushing.RUnlock()
	if c.flushes.Load() != f.flushes {
		return
	}
	for i, key := range f.keys {
		if c.ttl(key) > 0 {
			c.kept.Set(key, f.values[i])
		}
	}
}

func (c *bounded[K, V]) land(f *flight[K, V]) {
	defer close(f.done)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.flushes.Load() != f.flushes {
		return
	}
	for _, key := range f.keys {
		delete(c.loading, key)
	}
}
