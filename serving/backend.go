package serving

import (
	"context"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"feeder/internal/config"
	"feeder/internal/kind/rule"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/internal/store/redis/rulestore"
	"feeder/serving/data"
)

// startWait bounds how long a start or a reload waits for a store's first answer.
const startWait = 2 * time.Second

// backend is the connections, caches and rules. It outlasts a reload that leaves its plan as it was.
type backend struct {
	plan   backendPlan
	cancel context.CancelFunc
	stores *stores.Stores
	reader *data.Reader
	// watcher is nil where no rules apply.
	watcher *rulestore.Watcher
	// watchedSince is when the watcher began. Rules that were confirmed before it are only from the file.
	watchedSince time.Time
}

type backendPlan struct {
	cfg       *config.Config
	pipelines []spec.Pipeline
	settings  data.Settings
	// rules is zero where none apply, and savedRules is their file.
	rules      spec.Target
	savedRules string
}

func (p backendPlan) equal(other backendPlan) bool {
	sameStores := p.cfg.SameConnections(other.cfg)
	p.cfg, other.cfg = nil, nil
	return sameStores && reflect.DeepEqual(p, other)
}

// planBackend leaves out the pipelines that recommendations do not read in this role, so that their connections are not needed.
func planBackend(cfg *config.Config, settings spec.Serving, role Role, pipelines []spec.Pipeline) backendPlan {
	plan := backendPlan{cfg: cfg, settings: data.Settings{
		Deadline: settings.Deadline, Cache: settings.Cache, StoreCalls: settings.Limits.StoreCalls, StoreRate: settings.Limits.StoreRate,
	}}
	blends := role == All || role == Blender
	for _, p := range pipelines {
		var used bool
		recalled := slices.Contains(recalledBy(settings), p.Name)
		switch role {
		case Candidates:
			used = recalled || p.Kind == spec.Lists
		case Ranker:
			used = p.Name == settings.Item.Features
		default:
			used = recalled || p.Kind == spec.Lists || p.Name == settings.User.Features || p.Name == settings.Item.Features ||
				slices.Contains(settings.Item.Index, p.Name)
		}
		if used && len(settings.Scenes) > 0 {
			// Readers use nothing else, so a new schedule or check costs no cache.
			read := spec.Pipeline{Name: p.Name, Kind: p.Kind, Target: p.Target, Key: p.Key, Sync: spec.Sync{Tags: p.Sync.Tags}}
			plan.pipelines = append(plan.pipelines, read)
		}
		if blends && p.Name == settings.Rules {
			plan.rules, plan.savedRules = p.Target, filepath.Join(settings.State, "rules-"+p.Name)
		}
	}
	return plan
}

// recalledBy lists the scenes' sources, those of the default scene first.
func recalledBy(settings spec.Serving) (names []string) {
	for _, scene := range append([]string{spec.DefaultScene}, slices.Sorted(maps.Keys(settings.Scenes))...) {
		for _, source := range settings.Scenes[scene].Recall {
			if !slices.Contains(names, source.Pipeline) {
				names = append(names, source.Pipeline)
			}
		}
	}
	return names
}

func (s *Server) openBackend(plan backendPlan) (_ *backend, err error) {
	ctx, cancel := context.WithCancel(s.life)
	b := &backend{plan: plan, cancel: cancel, stores: stores.Open(plan.cfg, s.stderr)}
	defer func() {
		if err != nil {
			b.close()
		}
	}()
	if b.reader, err = data.Open(ctx, b.stores, plan.pipelines, plan.settings, s.log); err != nil || plan.savedRules == "" {
		return b, err
	}
	store, err := b.stores.Rules(ctx, plan.rules)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	b.watcher, b.watchedSince = rulestore.WatchSaved(ctx, store, 0, plan.savedRules, s.log), began
	// Saved rules are for when Redis cannot be read: they lack what was blocked while this process was not running.
	for time.Since(began) < startWait && b.watcher.Err() == nil {
		if set := b.watcher.Current(); set != nil && !set.ConfirmedAt.Before(began) {
			break
		}
		time.Sleep(2 * time.Millisecond)
	}
	return b, nil
}

// rules returns nil where none apply, and until a whole snapshot has gone into them.
func (b *backend) rules() *rule.Set {
	if b.watcher == nil {
		return nil
	}
	if set := b.watcher.Current(); set != nil && set.Reconciled {
		return set
	}
	return nil
}

// lifts reports whether b's rules, which Redis has not confirmed, lack a takedown that old's have.
func (b *backend) lifts(old *backend) bool {
	next, last := b.rules(), old.rules()
	if b == old || next == nil || last == nil || !next.ConfirmedAt.Before(b.watchedSince) {
		return false
	}
	for r := range last.All() {
		saved, _ := next.Get(r.ID)
		stands := saved.IsTakedown() && saved.UpdatedAt.Equal(r.UpdatedAt) && saved.Version == r.Version
		if r.IsTakedown() && !stands {
			return true
		}
	}
	return false
}

func (b *backend) close() {
	b.cancel()
	if b.watcher != nil {
		<-b.watcher.Done()
	}
	_ = b.stores.Close() // nothing was being written
}
