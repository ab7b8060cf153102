package data

import (
	"context"
	"strings"
	"sync"

	"feeder/internal/kind/tags/docstore"
)

// maxRemembered bounds how many deletions of one index outlast the cache.
const maxRemembered = 100_000

// deletions are those that a process has met. They stand in for the index while it cannot be read.
type deletions struct {
	mu  sync.RWMutex
	ids map[string]bool
}

func (d *deletions) note(ids []string, states []docstore.Presence) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ids == nil {
		d.ids = map[string]bool{}
	}
	for i, id := range ids {
		if states[i] == docstore.Live {
			delete(d.ids, id)
		} else if states[i] == docstore.Deleted && len(d.ids) < maxRemembered {
			d.ids[strings.Clone(id)] = true
		}
	}
}

// Presence says whether an index has each id. With an error, it says Deleted of those that were last seen so, and Live of the rest.
func (r *Reader) Presence(ctx context.Context, v *Version, ids []string) ([]docstore.Presence, error) {
	d := &v.of.deleted
	load := func(ctx context.Context, missing []key) (states []docstore.Presence, err error) {
		ids := namesOf(missing)
		err = r.call(ctx, v.of, 1, func(ctx context.Context) (err error) {
			states, err = v.of.store.Index.States(ctx, v.Index, ids)
			return err
		})
		if err == nil {
			d.note(ids, states)
		}
		return states, err
	}
	states, err := r.presence.GetAll(ctx, keysIn(v.shared, ids), load)
	if err != nil {
		d.mu.RLock()
		defer d.mu.RUnlock()
		for i, id := range ids {
			states[i] = docstore.Live
			if d.ids[id] {
				states[i] = docstore.Deleted
			}
		}
	}
	return states, err
}

// Deleted says of each id whether any of the indices has deleted it or, if required, whether none has it.
// An index that fails goes by what it last said, and is reported to failed.
func (r *Reader) Deleted(ctx context.Context, indices []*Version, required bool, ids []string, failed func(*Version, error)) []bool {
	deleted, listed := make([]bool, len(ids)), make([]bool, len(ids))
	for _, v := range indices {
		states, err := r.Presence(ctx, v, ids)
		if err != nil {
			failed(v, err)
		}
		for i, state := range states {
			deleted[i], listed[i] = deleted[i] || state == docstore.Deleted, listed[i] || state == docstore.Live
		}
	}
	if required && len(indices) > 0 {
		for i := range deleted {
			deleted[i] = deleted[i] || !listed[i]
		}
	}
	return deleted
}
