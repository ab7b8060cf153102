package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"feeder/internal/featureapi"
	"feeder/internal/kind/features"
	"feeder/internal/kind/tags"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/ops/status"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
)

// A syncEngine reads tags, whose index follows a cursor.
type syncEngine struct{ pipeline }

func (e syncEngine) Ping(ctx context.Context) error {
	_, err := e.stores.Index.Indices(ctx)
	return err
}

func (e syncEngine) Get(ctx context.Context, keys []string) ([]Entity, error) {
	// Each key is asked for as it stands, and then with its dates in their other spelling.
	ids, zone := slices.Clone(keys), features.ZoneNamed(e.spec.Source.Zone)
	for _, key := range keys {
		ids = append(ids, record.DateSpellings(key, len(e.spec.Key), zone)...)
	}
	index, documents, err := e.stores.Index.Get(ctx, ids)
	if err != nil {
		return nil, err
	}
	entities := make([]Entity, len(keys))
	for i, key := range keys {
		document := documents[i]
		for _, other := range record.DateSpellings(key, len(e.spec.Key), zone) {
			if !document.Found {
				document = documents[slices.Index(ids, other)]
			}
		}
		entities[i] = Entity{Key: key, Found: document.Found, Version: index, Value: document.Value}
	}
	return entities, nil
}

func (e syncEngine) Probe(ctx context.Context, _ *featureapi.Client) (int, error) {
	index := e.stores.Index
	pin, err := index.Pin(ctx)
	if err != nil {
		return 0, err
	}
	keys, err := index.Some(ctx, pin, probeKeys)
	if err != nil || len(keys) == 0 {
		return 0, err
	}
	_, documents, err := index.Get(ctx, keys)
	// A sync may have deleted some meanwhile.
	if err == nil && !slices.ContainsFunc(documents, func(d docstore.Entity) bool { return d.Found }) {
		err = fmt.Errorf("a search finds key %q, but a read does not", keys[0])
	}
	return len(keys), err
}

func (e syncEngine) DeadLetters(context.Context, string) (DeadLetters, error) {
	return DeadLetters{syncQueue{e.stores.Ledger}}, nil
}

func (e syncEngine) Status(ctx context.Context, now time.Time) (status.Pipeline, error) {
	return e.gather(ctx, now, func(ctx context.Context, r *report) error { return r.addSync(ctx) })
}

// CursorOf describes a sync's state.
func CursorOf(p spec.Pipeline, state tags.State) status.Cursor {
	next, _ := state.Lower(p.Sync.Cursor) // an overlap of the wrong type is for a run to report
	return status.Cursor{
		Value: state.Cursor, NextFrom: next, Unfinished: state.Scan != nil && !state.Scan.Progress.Started.IsZero(),
		LastChange: state.LastChange, QuietRuns: state.QuietRuns, Late: state.Late,
	}
}

func (r *report) addSync(ctx context.Context) error {
	state, err := tags.Load(ctx, r.stores.Ledger)
	if err != nil {
		return err
	}
	r.Cursor = new(CursorOf(r.spec, state))
	r.Alerts = append(r.Alerts, state.Alerts(r.spec, r.now)...)
	if hold := cmp.Or(state.Held, state.HeldRepair); hold != nil {
		r.Held = &status.Version{ID: hold.ID, State: catalog.Held, Failed: hold.Failed}
	}
	r.DeadLettersAccrue = true
	if r.DeadLetters, err = r.stores.Ledger.CountLetters(ctx); err != nil {
		return err
	}

	indices, err := r.stores.Index.Indices(ctx)
	if err != nil {
		return err
	}
	index := docstore.LiveIn(indices)
	if !index.Live {
		if state.Index != "" {
			r.damaged("the index is gone")
		}
		return nil
	}
	stats, err := r.stores.Index.Stats(ctx, index.ID)
	if err != nil {
		return err
	}
	r.Live = &status.Version{
		ID: index.ID, State: catalog.Live, Rows: stats.Documents, Alias: r.stores.Index.Alias(),
		Covers: state.Covers, PublishedAt: state.Scanned, Key: r.spec.Key, Columns: index.Columns,
	}
	if state.Index == index.UUID && state.Wiped(stats) {
		r.damaged("the index has lost writes that were confirmed")
	}
	return nil
}
