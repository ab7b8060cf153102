// Package fallbackcache keeps in the blender's memory what it answers from when candidate generation is down:
// popular lists and emergency vectors, with each item's author and attributes.
package fallbackcache

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"feeder/internal/kind/rule"
	"feeder/internal/spec"
	"feeder/serving/data"
	"feeder/serving/fallback"
)

const (
	// poll is how often the cache looks for a reason to load again, and maxAge is reason enough.
	poll   = 500 * time.Millisecond
	maxAge = 5 * time.Minute
	// rest is how many times as long as a load took that the next one waits, which bounds the share of time spent loading.
	rest        = 10
	loadTimeout = time.Minute
)

// Plan says what to keep.
type Plan struct {
	Site string
	spec.Serving
	// Popular and Segments name lists pipelines, and may be empty.
	Popular, Segments string
	Vectors           []string
}

// Cache is safe for concurrent use.
type Cache struct {
	plan   Plan
	reader *data.Reader
	rules  func() *rule.Set
	log    *slog.Logger

	snapshot  atomic.Pointer[Snapshot]
	tried     chan struct{}
	following sync.WaitGroup
}

// Start begins from what before holds or, if that is nil, from the state directory, and follows the stores until ctx ends.
func Start(ctx context.Context, plan Plan, reader *data.Reader, rules func() *rule.Set, before *Cache, log *slog.Logger) *Cache {
	c := &Cache{plan: plan, reader: reader, rules: rules, log: log, tried: make(chan struct{})}
	if before != nil {
		c.snapshot.Store(before.Snapshot().under(plan.Item))
	} else {
		c.snapshot.Store(c.saved().under(plan.Item))
	}
	c.following.Go(func() { c.follow(ctx) })
	return c
}

// Empty returns a cache that never holds anything.
func Empty() *Cache {
	c := &Cache{}
	c.snapshot.Store(&Snapshot{})
	return c
}

// Snapshot returns what is held now.
func (c *Cache) Snapshot() *Snapshot { return c.snapshot.Load() }

// Tried is closed once the first load has ended, well or not.
func (c *Cache) Tried() <-chan struct{} { return c.tried }

// Wait returns once Start's ctx has ended and nothing more will be saved.
func (c *Cache) Wait() { c.following.Wait() }

func (c *Cache) path() string { return filepath.Join(c.plan.State, "lists") }

func (c *Cache) saved() *Snapshot {
	encoded, err := os.ReadFile(c.path())
	var lists *fallback.Lists
	if err == nil {
		lists, err = fallback.DecodeLists(encoded)
	}
	if err == nil && lists.Site == c.plan.Site {
		return snapshotOf(lists)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		c.log.Warn("the saved fallback lists are damaged or of another site, and are not used", "path", c.path(), "error", err)
	}
	return &Snapshot{}
}

func (c *Cache) follow(ctx context.Context) {
	var (
		loaded     string
		loadedAt   time.Time
		tried      = sync.OnceFunc(func() { close(c.tried) })
		complaints = rate.Sometimes{Interval: time.Minute}
	)
	defer tried()
	for {
		began, pause := time.Now(), poll
		l := c.begin(ctx)
		if inputs := l.fingerprint(); inputs != loaded || began.Sub(loadedAt) > maxAge {
			began = time.Now()
			snapshot, err := l.run(ctx)
			if snapshot != nil && ctx.Err() == nil {
				c.snapshot.Store(snapshot)
				c.save(snapshot.Lists, &complaints)
			}
			if err == nil {
				loaded, loadedAt, pause = inputs, began, max(pause, rest*time.Since(began))
			} else if ctx.Err() == nil {
				complaints.Do(func() { c.log.Warn("the fallback lists could not all be loaded", "error", err) })
			}
		}
		tried()
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (c *Cache) save(lists *fallback.Lists, complaints *rate.Sometimes) {
	if err := fallback.Save(c.path(), lists.Encode()); err != nil {
		complaints.Do(func() {
			c.log.Warn("the fallback lists will not survive a restart (see: serving.state)", "error", err)
		})
	}
}
