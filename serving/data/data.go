// Package data is how recommendations read the stores: at pinned versions, through caches,
// and behind each store's breaker and cap.
package data

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"feeder/internal/fault"
	"feeder/internal/kind/lists"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/kind/vectors"
	"feeder/internal/record"
	"feeder/internal/run/dataset"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/serving/cache"
	"feeder/serving/guard"
)

// Hit is an item that a source offers.
type Hit = lists.Entry

// Settings are those of `serving:` that reading depends on.
type Settings struct {
	Deadline   time.Duration
	Cache      spec.Cache
	StoreCalls int
	StoreRate  float64
}

// Reader reads some pipelines. It is safe for concurrent use.
type Reader struct {
	// ctx ends the work that outlives a request.
	ctx       context.Context
	settings  Settings
	log       *slog.Logger
	pipelines map[string]*pipeline
	guards    map[string]*guard.Guard

	rows     cache.Cache[key, []record.Value]
	lists    cache.Cache[key, []Hit]
	searches cache.Cache[key, searched]
	presence cache.Cache[key, docstore.Presence]
	// elsewhere is nil unless other processes have caches of their own.
	elsewhere atomic.Pointer[func(context.Context, Ref)]
}

type pipeline struct {
	spec.Pipeline
	store stores.Pipeline
	kind  kind
	// guard is that of the store with the data, and pinGuard that of the reads of the live pointer.
	// They are apart so that quick pins do not hide slow reads, and a full cap does not stop pinning.
	guard, pinGuard *guard.Guard
	pinner          pinner
	deleted         deletions
	complaints      rate.Sometimes
}

// Open makes no call to a store. The reader works until ctx ends.
func Open(ctx context.Context, s *stores.Stores, pipelines []spec.Pipeline, settings Settings, log *slog.Logger) (*Reader, error) {
	r := &Reader{ctx: ctx, settings: settings, log: log, pipelines: map[string]*pipeline{}, guards: map[string]*guard.Guard{}}
	for _, outline := range pipelines {
		store, err := s.Target(ctx, outline)
		if err != nil {
			return nil, err
		}
		p := &pipeline{Pipeline: outline, store: store, complaints: rate.Sometimes{Interval: 10 * time.Second}}
		p.kind = r.kindOf(outline)
		p.guard = r.guard(outline.Target.Connection, settings.StoreCalls, settings.StoreRate)
		p.pinGuard = r.guard(p.kind.pointer+"/pins", 0, 0)
		p.pinner = pinner{
			base: ctx, readTimeout: settings.Deadline / 2, warmTimeout: settings.Cache.Warm, warmWait: settings.Deadline / 20,
			read: func(ctx context.Context) (*Version, error) { return r.live(ctx, p) }, warm: r.warm,
		}
		r.pipelines[outline.Name] = p
	}
	r.openCaches()
	context.AfterFunc(ctx, func() {
		for _, c := range r.caches() {
			c.Close()
		}
	})
	return r, nil
}

// MinTimeout is the least time that a dependency must have been given for a timeout to count against it.
func MinTimeout(deadline time.Duration) time.Duration { return deadline / 20 }

func (r *Reader) guard(name string, calls int, perSecond float64) *guard.Guard {
	if r.guards[name] == nil {
		r.guards[name] = guard.New(guard.Settings{
			Name: name, Calls: calls, Rate: perSecond, MinTimeout: MinTimeout(r.settings.Deadline), Harmless: answered,
			OnChange: func(open bool, cause error) {
				if open {
					r.log.Error("a store is down, and is left alone for a while", "store", name, "error", cause)
				} else {
					r.log.Info("a store is back", "store", name)
				}
			},
		})
	}
	return r.guards[name]
}

// answered reports whether an error is a healthy store's answer.
func answered(err error) bool {
	return NothingLive(err) || IsGone(err) || errors.Is(err, vectors.ErrIncompatible) || fault.KindOf(err) != ""
}

// NothingLive reports whether a pipeline has no version because none was published.
func NothingLive(err error) bool {
	return errors.Is(err, dataset.ErrNothingLive) || errors.Is(err, docstore.ErrNothingLive)
}

// IsGone reports whether a read failed because its version has been retired. The caller should Unpin, and start over.
func IsGone(err error) bool {
	return errors.Is(err, dataset.ErrVersionGone) || errors.Is(err, docstore.ErrIndexGone)
}

// Trouble says why a read failed, in words that a client may see: a store's own can hold addresses.
func Trouble(err error) string {
	timeout, _ := errors.AsType[interface {
		error
		Timeout() bool
	}](err)
	switch {
	case NothingLive(err):
		return "nothing is published"
	case errors.Is(err, errNoPipeline):
		return errNoPipeline.Error()
	case IsGone(err):
		return "its version is no longer in the store"
	case errors.Is(err, guard.ErrOpen):
		return "is down"
	case errors.Is(err, guard.ErrCapped):
		return "is at its cap"
	case timeout != nil && timeout.Timeout():
		return "timed out"
	default:
		return "cannot be read"
	}
}

// Guards reports on each store's breaker and cap, by name.
func (r *Reader) Guards() []guard.Stats {
	var stats []guard.Stats
	for _, name := range slices.Sorted(maps.Keys(r.guards)) {
		stats = append(stats, r.guards[name].Stats())
	}
	return stats
}

var errNoPipeline = errors.New("the config has no such pipeline")

func (r *Reader) pipeline(name string) (*pipeline, error) {
	p := r.pipelines[name]
	if p == nil {
		return nil, fault.Config.Errorf("%s: %w", name, errNoPipeline)
	}
	return p, nil
}

// call is a read of p's store that costs so many keys or searches.
func (r *Reader) call(ctx context.Context, p *pipeline, cost int, read func(context.Context) error) error {
	return r.guarded(ctx, p, p.guard, cost, read)
}

func (r *Reader) guarded(ctx context.Context, p *pipeline, g *guard.Guard, cost int, read func(context.Context) error) error {
	err := g.Do(ctx, cost, read)
	if err == nil {
		return nil
	}
	if !NothingLive(err) && !errors.Is(err, guard.ErrOpen) && r.ctx.Err() == nil {
		p.complaints.Do(func() { r.log.WarnContext(ctx, "a read failed", "pipeline", p.Name, "error", err) })
	}
	// Each client has its own words for a deadline.
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		return fmt.Errorf("%w: %w", context.DeadlineExceeded, err)
	}
	return err
}
