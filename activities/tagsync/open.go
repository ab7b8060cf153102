package tagsync

import (
	"context"
	"slices"
	"time"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/kind/tags"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/run/catalog"
	"feeder/internal/site/intake"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// ScanOptions say what a sync is to read.
type ScanOptions struct {
	tags.Request
	step.Choice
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
	Inherited bool `json:"inherited,omitempty"`
	Building  bool `json:"building,omitempty"`
	// Interim says that it keeps the live index current, and that a rebuild which was held comes after.
	Interim  bool     `json:"interim,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// indices returns the pipeline's indices, and the one that readers see.
func indices(ctx context.Context, a *step.Attempt) (all []docstore.Index, live tags.Live, err error) {
	if all, err = a.Stores.Index.Indices(ctx); err != nil {
		return nil, live, err
	}
	live.Index = docstore.LiveIn(all)
	if live.Live {
		live.Stats, err = a.Stores.Index.Stats(ctx, live.ID)
	}
	return all, live, err
}

// openScan takes up the scan that is under way, or begins one, and deletes the indices that nothing uses.
func openScan(ctx context.Context, a *step.Attempt, opts ScanOptions) (Opened, error) {
	all, live, err := indices(ctx, a)
	if err != nil {
		return Opened{}, err
	}
	address, err := intake.Address(a.Env.Config, a.Pipeline)
	if err != nil {
		return Opened{}, err
	}
	var warnings []string
	state, err := tags.Update(ctx, a.Ledger, a.Run.ID, func(state *tags.State) error {
		if err := state.Tripped(a.Pipeline); err != nil && opts.Scheduled && !state.Failures.TrialDue(time.Now()) {
			return err
		}
		if err := checkChoice(ctx, a, state, opts.Choice); err != nil {
			return err
		}
		state.Dirty, state.Writing = state.Dirty || state.Writing, false
		misspelt := isMisspelt(ctx, a, state)
		opts.Rebuild = opts.Rebuild || misspelt && !state.Rebuilding()
		if index, ok := state.Resumable(a.Pipeline, opts.Request, address, all, live); ok && !opts.Restart {
			state.Scan.Aim(index, live)
			if state.Scan.Progress.Started.IsZero() {
				state.Scan.By, state.Scan.Partition = a.Run.ID, opts.Partition
			}
			return nil
		}
		warnings, err = beginScan(ctx, a, state, opts, address, live)
		if misspelt && state.Scan != nil && state.Scan.Target.Building {
			state.Scan.Respell()
			warnings = append(warnings, tags.RespellWarning)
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
			if err := a.Stores.Index.Drop(ctx, index.ID); err != nil {
				return Opened{}, err
			}
		}
	}
	return Opened{
		Index: scan.Target.Index, Lower: scan.Lower, Cursor: state.Cursor,
		Inherited: scan.By != a.Run.ID, Building: scan.Target.Building, Interim: scan.Interim, Warnings: warnings,
	}, nil
}

// isMisspelt reports whether the live index must be rebuilt for its spelling, and notes in the state if it never will.
func isMisspelt(ctx context.Context, a *step.Attempt, state *tags.State) bool {
	if !state.MayBeMisspelt(a.Pipeline) {
		return false
	}
	// A source that fails is for the fetch to report, and the next run asks again.
	respells, err := intake.Respells(ctx, a.Env.Config, a.Pipeline, tags.Want(a.Pipeline, nil))
	state.Plain = err == nil && !respells
	return respells
}

// checkChoice fails before any scan is begun or given up, if the named partition is not ready or is older than the index.
func checkChoice(ctx context.Context, a *step.Attempt, state *tags.State, choice step.Choice) error {
	if choice.Partition == "" {
		return nil
	}
	src, err := intake.Reopen(a.Env.Config, a.Pipeline, nil)
	if err != nil {
		return err
	}
	in, err := src.FindPartition(ctx, choice.Partition)
	if err != nil {
		return err
	}
	// An old change folder is followed by the later ones.
	if choice.AllowOlder || a.Pipeline.Source.Incremental {
		return nil
	}
	if reached := state.Reached(); in.Covers.Before(reached) {
		return fault.Refused.Errorf("%s is older than the index, which covers until %s; to go back, run with --rebuild --allow-older",
			in.Name, reached.Format(time.RFC3339))
	}
	return nil
}

func beginScan(
	ctx context.Context, a *step.Attempt, state *tags.State, opts ScanOptions, address string, live tags.Live,
) ([]string, error) {
	var (
		id      = catalog.NewID(time.Now())
		scan    tags.Scan
		warning string
		err     error
	)
	interim, withheld := state.NextIsInterim(a.Pipeline, opts.Request, address, live)
	if interim {
		scan, warning, err = state.NewInterimScan(a.Pipeline, opts.Request, address, live)
	} else {
		req, target := state.Widen(opts.Request), live.Index
		if tags.NeedsIndex(a.Pipeline, req, live) {
			if target, err = a.Stores.Index.Create(ctx, id, tags.Shape(a.Pipeline), a.Pipeline.Sync.IndexSettings); err != nil {
				return nil, err
			}
		}
		scan, warning, err = state.NewScan(a.Pipeline, req, address, target, live)
	}
	scan.ID, scan.By, scan.Partition = id, a.Run.ID, opts.Partition
	scan.Plain = a.Pipeline.Source.Type() == spec.DatabaseSource
	state.Scan, state.Held, state.Rebuild = &scan, nil, false
	return slices.DeleteFunc([]string{withheld, warning}, func(text string) bool { return text == "" }), err
}
