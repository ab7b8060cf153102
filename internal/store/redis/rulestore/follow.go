package rulestore

import (
	"context"
	"strings"
	"sync"
	"time"

	"feeder/internal/kind/rule"
)

// follower keeps a reader's rules in step with a store, and tells a store that has
// moved on from one that has lost something.
type follower struct {
	store *Store
	// mu lets another goroutine copy the state. sync holds it while it changes that, and never during a call.
	mu sync.Mutex
	mirror
	rule.Builder

	// saved has every rule and tombstone that the reader goes by, and savedDigest sums the rules.
	saved       map[string]savedRule
	savedDigest int64
	// diverged is set while saved holds something that the store has lost.
	diverged bool
	// reconciled marks the latest reconcile that has been seen.
	reconciled int64
	// caughtUp, lag and covers are the store's, from the last time that it matched saved.
	caughtUp int64
	lag      time.Duration
	covers   time.Time
	changed  bool
}

type savedRule struct {
	// entry has no body.
	entry
	rule *rule.Rule
}

// mirror is enough of the store's content to check that its changes add up to its digest.
type mirror struct {
	epoch            string
	revision, digest int64
	weights          map[string]int64
}

// explains reports whether the store is what was read before, with these changes.
func (m *mirror) explains(d delta) bool {
	digest := m.digest
	for id, e := range d.entries {
		digest = reweigh(digest, m.weights[id], e.weight())
	}
	return d.meta["epoch"] == m.epoch && d.meta.number("revision") >= m.revision && d.meta.number("digest") == digest
}

func (m *mirror) advance(d delta, whole bool) {
	if whole {
		m.weights = make(map[string]int64, len(d.entries))
	}
	for id, e := range d.entries {
		if e.isLive() {
			m.weights[id] = e.weight()
		} else {
			delete(m.weights, id)
		}
	}
	m.epoch, m.revision, m.digest = d.meta["epoch"], d.meta.number("revision"), d.meta.number("digest")
}

// sync reads what has changed. If it fails, the follower is as it was.
func (f *follower) sync(ctx context.Context) error {
	d, err := f.store.since(ctx, f.revision)
	if err != nil {
		return err
	}
	first := f.saved == nil
	diverged := f.diverged || !first && !f.explains(d)
	// A snapshot need not list what the topic has, so it settles nothing until the store has read the topic again.
	rereading := diverged && f.reconciled != 0 && d.meta["topic"] != "" && d.meta.number("caught_up") <= f.caughtUp
	settle := diverged && !rereading && d.meta.number("reconciled") > f.reconciled
	// Purged tombstones are forgotten by reading everything, once there are many.
	bloated := !diverged && len(f.saved) > 2*d.stored+pageEntries
	whole := first || settle || bloated || !f.explains(d)
	if whole && f.revision > 0 {
		before := d.meta
		if d, err = f.store.since(ctx, 0); err != nil {
			return err
		}
		if d.meta["epoch"] != before["epoch"] || d.meta.number("revision") < before.number("revision") {
			return f.store.errLost()
		}
	}
	incoming, err := decodeAll(d.entries)
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.advance(d, whole)
	switch {
	case first || settle || bloated:
		diverged = f.adopt(incoming, d.meta["as_of"], settle)
	case diverged:
		f.merge(incoming)
	default:
		for id, next := range incoming {
			f.save(id, next)
		}
	}
	f.diverged = diverged && f.savedDigest != f.digest
	if !f.diverged {
		f.caughtUp, f.lag, f.covers = d.meta.number("caught_up"), d.lag(), d.meta.covers()
	}
	if !f.diverged || !rereading {
		f.reconciled = max(f.reconciled, d.meta.number("reconciled"))
	}
	return nil
}

func decodeAll(entries map[string]entry) (map[string]savedRule, error) {
	decoded := make(map[string]savedRule, len(entries))
	for id, e := range entries {
		r, err := e.rule(id)
		if err != nil {
			return nil, err
		}
		decoded[id] = savedRule{entry(strings.Clone(e.field(0, writtenEnd))), r}
	}
	return decoded, nil
}

// merge takes from a store that has lost something only what is newer than what is saved.
func (f *follower) merge(incoming map[string]savedRule) {
	for id, next := range incoming {
		old := f.saved[id]
		if next.isLater(old.entry) || old.kind() == removed && next.rule != nil && next.rule.IsTakedown() {
			f.save(id, next)
		}
	}
}

// adopt takes a store's whole content. If wary, it keeps what the snapshot behind that
// content was too early to know, and reports whether there was any.
func (f *follower) adopt(stored map[string]savedRule, asOf string, wary bool) (kept bool) {
	if f.saved == nil {
		f.saved = make(map[string]savedRule, len(stored))
	}
	for id, old := range f.saved {
		next, found := stored[id]
		newer := old.stamp() > next.stamp() && old.kind() != removed && (old.isLive() || next.isLive())
		if wary && newer && (asOf == "" && next.isLive() || asOf != "" && !old.before(asOf)) {
			kept = true
			delete(stored, id)
		} else if !found {
			f.save(id, savedRule{})
		}
	}
	for id, next := range stored {
		f.save(id, next)
	}
	return kept
}

func (f *follower) save(id string, next savedRule) {
	old := f.saved[id]
	if old.isLive() == next.isLive() && old.weight() == next.weight() {
		next.rule = old.rule
	} else {
		f.Replace(old.rule, next.rule)
		f.savedDigest, f.changed = reweigh(f.savedDigest, old.weight(), next.weight()), true
	}
	if next.entry == "" {
		delete(f.saved, id)
	} else {
		f.saved[id] = next
	}
}
