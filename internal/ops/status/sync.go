package status

import (
	"cmp"
	"context"
	"time"

	"feeder/internal/kind/tags"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/run/catalog"
	"feeder/internal/run/receipt"
	"feeder/internal/site/stores"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// Cursor is where a sync stands.
type Cursor struct {
	// Value is empty if there is none, and the next run is then a full scan.
	Value source.Mark `json:"value"`
	// NextFrom is the lower bound of the next run.
	NextFrom source.Mark `json:"next_from"`
	// Unfinished says that a scan is under way, or was left for the next run to resume.
	Unfinished bool         `json:"unfinished_scan"`
	LastChange time.Time    `json:"last_change,omitzero"`
	QuietRuns  int          `json:"quiet_runs"`
	Late       receipt.Late `json:"late,omitzero"`
}

// CursorOf describes a sync's state.
func CursorOf(p spec.Pipeline, state tags.State) Cursor {
	next, _ := state.Lower(p.Sync.Cursor) // an overlap of the wrong type is for a run to report
	return Cursor{
		Value: state.Cursor, NextFrom: next, Unfinished: state.Scan != nil && !state.Scan.Progress.Started.IsZero(),
		LastChange: state.LastChange, QuietRuns: state.QuietRuns, Late: state.Late,
	}
}

func (s *Pipeline) addSync(ctx context.Context, p spec.Pipeline, h stores.Pipeline, now time.Time) error {
	state, err := tags.Load(ctx, h.Ledger)
	if err != nil {
		return err
	}
	s.Cursor, s.Alerts = new(CursorOf(p, state)), append(s.Alerts, state.Alerts(p, now)...)
	if hold := cmp.Or(state.Held, state.HeldRepair); hold != nil {
		s.Held = &Version{ID: hold.ID, State: catalog.Held, Failed: hold.Failed}
	}
	if s.DeadLetters, err = h.Ledger.CountLetters(ctx); err != nil {
		return err
	}

	indices, err := h.Index.Indices(ctx)
	if err != nil {
		return err
	}
	index := docstore.LiveIn(indices)
	if !index.Live {
		if state.Index != "" {
			s.damaged("the index is gone", now)
		}
		return nil
	}
	stats, err := h.Index.Stats(ctx, index.ID)
	if err != nil {
		return err
	}
	s.Live = &Version{
		ID: index.ID, State: catalog.Live, Rows: stats.Documents, Alias: h.Index.Alias(),
		Covers: state.Covers, PublishedAt: state.Scanned, Key: p.Key, Columns: index.Columns,
	}
	if state.Index == index.UUID && state.Wiped(stats) {
		s.damaged("the index has lost writes that were confirmed", now)
	}
	return nil
}
