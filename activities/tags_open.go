package activities

import (
	"context"
	"time"

	"feeder/internal/catalog"
	"feeder/internal/source"
	"feeder/internal/tags"
	"feeder/internal/tagstore"
)

// ScanOptions say what a sync is to read.
type ScanOptions struct {
	tags.Request
	// Scheduled runs stop at a tripped breaker. A run by hand is how an operator tries again.
	Scheduled bool `json:"scheduled,omitempty"`
	// Restart begins the scan under way again, as its source cannot go on from its place.
	Restart bool `json:"restart,omitempty"`
}

// Opened is the scan that a run is to work on.
type Opened struct {
	Index  string      `json:"index"`
	Lower  source.Mark `json:"lower,omitzero"`
	Cursor source.Mark `json:"cursor,omitzero"`
	// Inherited says that an earlier run began it. This run's own window comes after.
	Inherited bool     `json:"inherited,omitempty"`
	Building  bool     `json:"building,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
}

// indices returns the pipeline's indices, and the one that readers see.
func (s *session) indices(ctx context.Context) (all []tagstore.Index, live tags.Live, err error) {
	if all, err = s.index.Indices(ctx); err != nil {
		return nil, live, err
	}
	if live.Index = tagstore.LiveIn(all); live.Live {
		live.Stats, err = s.index.Stats(ctx, live.ID)
	}
	return all, live, err
}

// openScan takes up the scan that is under way, or begins one, and deletes the indices that nothing uses.
func (s *session) openScan(ctx context.Context, opts ScanOptions) (Opened, error) {
	all, live, err := s.indices(ctx)
	if err != nil {
		return Opened{}, err
	}
	var warnings []string
	state, err := tags.Update(ctx, s.ledger, s.run.ID, func(state *tags.State) error {
		if err := state.Tripped(s.pipeline); err != nil && opts.Scheduled && !state.Failures.TrialDue(time.Now()) {
			return err
		}
		state.Dirty, state.Writing = state.Dirty || state.Writing, false
		if index, ok := state.Resumable(s.pipeline, opts.Request, all, live); ok && !opts.Restart {
			if state.Scan.Aim(index, live); state.Scan.Progress.Started.IsZero() {
				state.Scan.By = s.run.ID
			}
			return nil
		}
		warning, err := s.beginScan(ctx, state, opts.Request, live)
		if warning != "" {
			warnings = append(warnings, warning)
		}
		return err
	})
	if err != nil {
		return Opened{}, err
	}
	scan := state.Scan
	// The list is older than the fenced update, so it holds no index of a later run.
	for _, index := range all {
		if !index.Live && index.ID != scan.Target.Index {
			if err := s.index.Drop(ctx, index.ID); err != nil {
				return Opened{}, err
			}
		}
	}
	return Opened{
		Index: scan.Target.Index, Lower: scan.Lower, Cursor: state.Cursor,
		Inherited: scan.By != s.run.ID, Building: scan.Target.Building, Warnings: warnings,
	}, nil
}

func (s *session) beginScan(ctx context.Context, state *tags.State, req tags.Request, live tags.Live) (warning string, err error) {
	req = state.Widen(req)
	id, target := catalog.NewID(time.Now()), live.Index
	if tags.NeedsIndex(s.pipeline, req, live) {
		if target, err = s.index.Create(ctx, id, tags.Shape(s.pipeline)); err != nil {
			return "", err
		}
	}
	scan, warning, err := state.NewScan(s.pipeline, req, target, live)
	scan.ID, scan.By = id, s.run.ID
	state.Scan, state.Held = &scan, nil
	return warning, err
}
