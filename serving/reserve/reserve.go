// Package reserve keeps in the blender's memory what it answers from when candidate generation is down:
// popular lists and emergency vectors, with each item's author and attributes.
package reserve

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
	// poll is how often the reserve looks for a reason to load again, and maxAge is reason enough.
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

// Reserve is safe for concurrent use.
type Reserve struct {
	plan   Plan
	reader *data.Reader
	rules  func() *rule.Set
	log    *slog.Logger

	stock     atomic.Pointer[Stock]
	tried     chan struct{}
	following sync.WaitGroup
}

// Keep starts from what before holds or, if that is nil, from the state directory, and follows the stores until ctx ends.
func Keep(ctx context.Context, plan Plan, reader *data.Reader, rules func() *rule.Set, before *Reserve, log *slog.Logger) *Reserve {
	r := &Reserve{plan: plan, reader: reader, rules: rules, log: log, tried: make(chan struct{})}
	if before != nil {
		r.stock.Store(before.Stock().under(plan.Item))
	} else {
		r.stock.Store(r.saved().under(plan.Item))
	}
	r.following.Go(func() { r.follow(ctx) })
	return r
}

// Empty returns a reserve that never holds anything.
func Empty() *Reserve {
	r := &Reserve{}
	r.stock.Store(&Stock{})
	return r
}

// Stock returns what is held now.
func (r *Reserve) Stock() *Stock { return r.stock.Load() }

// Tried is closed once the first load has ended, well or not.
func (r *Reserve) Tried() <-chan struct{} { return r.tried }

// Wait returns once Keep's ctx has ended and nothing more will be saved.
func (r *Reserve) Wait() { r.following.Wait() }

func (r *Reserve) path() string { return filepath.Join(r.plan.State, "lists") }

func (r *Reserve) saved() *Stock {
	encoded, err := os.ReadFile(r.path())
	var lists *fallback.Lists
	if err == nil {
		lists, err = fallback.DecodeLists(encoded)
	}
	if err == nil && lists.Site == r.plan.Site {
		return stockOf(lists)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		r.log.Warn("the saved fallback lists are damaged or of another site, and are not used", "path", r.path(), "error", err)
	}
	return &Stock{}
}

func (r *Reserve) follow(ctx context.Context) {
	var (
		loaded     string
		loadedAt   time.Time
		tried      = sync.OnceFunc(func() { close(r.tried) })
		complaints = rate.Sometimes{Interval: time.Minute}
	)
	defer tried()
	for {
		began, pause := time.Now(), poll
		l := r.begin(ctx)
		if inputs := l.fingerprint(); inputs != loaded || began.Sub(loadedAt) > maxAge {
			began = time.Now()
			stock, err := l.run(ctx)
			if stock != nil && ctx.Err() == nil {
				r.stock.Store(stock)
				r.save(stock.Lists, &complaints)
			}
			if err == nil {
				loaded, loadedAt, pause = inputs, began, max(pause, rest*time.Since(began))
			} else if ctx.Err() == nil {
				complaints.Do(func() { r.log.Warn("the fallback lists could not all be loaded", "error", err) })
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

func (r *Reserve) save(lists *fallback.Lists, complaints *rate.Sometimes) {
	if err := fallback.Save(r.path(), lists.Encode()); err != nil {
		complaints.Do(func() {
			r.log.Warn("the fallback lists will not survive a restart (see: serving.state)", "error", err)
		})
	}
}
