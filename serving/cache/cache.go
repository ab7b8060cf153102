// Package cache keeps loaded values in bounded memory, and merges concurrent loads of the same keys.
package cache

import (
	"context"
	"math"
	"math/rand/v2"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
)

// entryBytes is about what otter spends on an entry, besides its key and value.
const entryBytes = 96

// Options describes a Cache.
type Options[K comparable, V any] struct {
	// Bytes bounds the memory. With 0 the cache keeps nothing and merges nothing.
	Bytes int64
	// Size gives the bytes that a key and its value point to. The cache adds their own size and its overhead.
	Size func(K, V) int
	// TTL is the longest that a value is kept; jitter takes up to a fifth off. With 0 it is not kept, though its loads are merged.
	TTL func(K) time.Duration
}

// Stats is a cache's size, and its counts since it was made.
type Stats struct {
	// Hits and Misses count keys, and Loads calls. Evictions are those for lack of room.
	Hits, Misses, Loads, Evictions int64
	Bytes, Entries                 int64
}

// Cache is safe for concurrent use. Callers share its values, so none may change one. Errors are never kept.
//
// It is an interface so that only the package that calls New compiles otter, and not each that can see a field of this type.
type Cache[K comparable, V any] interface {
	// Get returns the value of a key, and loads it if need be. See GetAll.
	Get(ctx context.Context, key K, load func(context.Context) (V, error)) (V, error)
	// GetAll returns a value for each key. It gives load, in one call, the keys that are neither kept nor being
	// loaded. load returns a value for each, and must not change missing. It has ctx's deadline but outlasts
	// its cancellation, so it may still run when GetAll has returned.
	//
	// With an error, the result has the values that were found, and zero values elsewhere.
	GetAll(ctx context.Context, keys []K, load func(ctx context.Context, missing []K) ([]V, error)) ([]V, error)
	// Peek returns a key's value if it is kept. It does not count as a use.
	Peek(key K) (value V, found bool)
	// Hot returns up to limit of the keys that keep accepts, the hottest first. keep must not use the cache.
	Hot(limit int, keep func(K) bool) []K
	// Flush forgets every value. A load that has begun still answers those who wait for it, but nobody who asks later.
	Flush()
	// Stats first finishes any eviction that is due.
	Stats() Stats
	// Close stops the cache's background work. Calls that come later still get their answers.
	Close()
}

type bounded[K comparable, V any] struct {
	ttl func(K) time.Duration
	// kept is nil if there is no room at all.
	kept *otter.Cache[K, V]

	mu      sync.Mutex
	loading map[K]seat[K, V]
	// flushing is held for reading while a load stores its values, which it does only if no flush has overtaken it.
	flushing sync.RWMutex
	flushes  atomic.Int64

	hits, misses, loads, evictions atomic.Int64
}

// New returns an empty cache, which must be closed.
func New[K comparable, V any](o Options[K, V]) Cache[K, V] {
	c := &bounded[K, V]{ttl: o.TTL, loading: map[K]seat[K, V]{}}
	if o.Bytes <= 0 {
		return c
	}
	fixed := entryBytes + int64(reflect.TypeFor[K]().Size()+reflect.TypeFor[V]().Size())
	c.kept = otter.Must(&otter.Options[K, V]{
		MaximumWeight: uint64(o.Bytes),
		Weigher: func(key K, value V) uint32 {
			return uint32(min(fixed+int64(max(o.Size(key, value), 0)), math.MaxUint32))
		},
		OnAtomicDeletion: func(e otter.DeletionEvent[K, V]) {
			if e.Cause == otter.CauseOverflow {
				c.evictions.Add(1)
			}
		},
		ExpiryCalculator: otter.ExpiryWritingFunc(func(e otter.Entry[K, V]) time.Duration {
			ttl := max(o.TTL(e.Key), 1)
			return ttl - rand.N(ttl/5+1)
		}),
	})
	return c
}

func (c *bounded[K, V]) Get(ctx context.Context, key K, load func(context.Context) (V, error)) (V, error) {
	if c.kept != nil {
		if value, found := c.kept.GetIfPresent(key); found {
			c.hits.Add(1)
			return value, nil
		}
	}
	values := make([]V, 1)
	err := c.fill(ctx, []K{key}, values, []int{0}, func(ctx context.Context, _ []K) ([]V, error) {
		value, err := load(ctx)
		return []V{value}, err
	})
	return values[0], err
}

func (c *bounded[K, V]) GetAll(ctx context.Context, keys []K, load func(ctx context.Context, missing []K) ([]V, error)) ([]V, error) {
	values := make([]V, len(keys))
	var absent []int
	for i, key := range keys {
		found := false
		if c.kept != nil {
			values[i], found = c.kept.GetIfPresent(key)
		}
		if !found {
			absent = append(absent, i)
		}
	}
	c.hits.Add(int64(len(keys) - len(absent)))
	return values, c.fill(ctx, keys, values, absent, load)
}

func (c *bounded[K, V]) Peek(key K) (value V, found bool) {
	if c.kept == nil {
		return value, false
	}
	entry, found := c.kept.GetEntryQuietly(key)
	return entry.Value, found
}

func (c *bounded[K, V]) Hot(limit int, keep func(K) bool) []K {
	if c.kept == nil || limit <= 0 {
		return nil
	}
	var keys []K
	for entry := range c.kept.Hottest() {
		if !keep(entry.Key) {
			continue
		}
		if keys = append(keys, entry.Key); len(keys) == limit {
			break
		}
	}
	return keys
}

func (c *bounded[K, V]) Flush() {
	if c.kept == nil {
		return
	}
	c.flushing.Lock()
	defer c.flushing.Unlock()
	c.kept.InvalidateAll()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flushes.Add(1)
	clear(c.loading)
}

func (c *bounded[K, V]) Stats() Stats {
	s := Stats{Hits: c.hits.Load(), Misses: c.misses.Load(), Loads: c.loads.Load()}
	if c.kept != nil {
		c.kept.CleanUp()
		s.Bytes, s.Entries, s.Evictions = int64(c.kept.WeightedSize()), int64(c.kept.EstimatedSize()), c.evictions.Load()
	}
	return s
}

func (c *bounded[K, V]) Close() {
	if c.kept != nil {
		c.kept.StopAllGoroutines()
	}
}
