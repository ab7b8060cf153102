package tagsync

import (
	"context"
	"time"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/kind/tags"
	"feeder/internal/run/catalog"
	"feeder/internal/site/intake"
	"feeder/internal/spec"
)

// Reconciling says what to do about differences.
type Reconciling struct {
	Repair bool `json:"repair,omitempty"`
	// Approved names a held repair. Its checks are waived, unless more is at stake than it was held for.
	Approved string `json:"approved,omitempty"`
}

// reconcile compares the whole source with the index, and mends the index if asked to.
// An approval compares again, so that it never deletes a row that has come back meanwhile.
func reconcile(ctx context.Context, a *step.Attempt, req Reconciling) (step.Reconciled, error) {
	state, err := tags.Load(ctx, a.Ledger)
	if err != nil {
		return step.Reconciled{}, err
	}
	diff, err := compare(ctx, a, &state, 1)
	// Paging through an API that changes can skip a row, so it must be missing twice before it is deleted.
	if err == nil && req.Repair && diff.Found.Extra > 0 && a.Pipeline.Source.Can().Edits == spec.EditsHideRows {
		diff.Close()
		diff, err = compare(ctx, a, &state, 2)
	}
	defer diff.Close()
	if err != nil {
		return step.Reconciled{}, err
	}
	scan := &diff.Chunk.Scan
	result := step.Reconciled{Counts: diff.Chunk.Counts, Differences: diff.Found, Warnings: scan.Progress.Head.Warnings}
	result.Version, result.Input = scan.Target.Index, scan.Progress.Head.Name
	var hold *tags.Hold
	if req.Repair {
		blanked, err := blankedColumns(ctx, a, scan.Target.Index, diff.WhollyNull(), diff.Changed)
		if err != nil {
			return result, err
		}
		if diff.Collapsed, err = collapsed(ctx, a, &diff.Survey, diff.Chunk.Columns, true); err != nil {
			return result, err
		}
		if diff.Respelt, err = respelt(ctx, a, scan.Target.Index, diff.Missing); err != nil {
			return result, err
		}
		if result.Findings, hold, err = diff.Judge(ctx, a.Ledger.Spool(), blanked, req.Approved); err != nil {
			return result, err
		}
	}
	if !req.Repair || hold != nil {
		result.Counts.Written, result.Counts.Filtered = 0, result.Counts.Written
	} else if err := repair(ctx, a, diff, &result); err != nil {
		return result, err
	}
	if hold != nil {
		result.Version = hold.ID
	}
	_, err = tags.Update(ctx, a.Ledger, a.Run.ID, func(state *tags.State) error {
		if req.Repair || diff.Found.Total() == 0 {
			state.HeldRepair = hold
		}
		return nil
	})
	return result, err
}

// compare never returns a nil Diff.
func compare(ctx context.Context, a *step.Attempt, state *tags.State, pulls int) (*tags.Diff, error) {
	d := &tags.Diff{State: state}
	feed, err := intake.Feed(a.Env.Config, a.Pipeline)
	if err != nil {
		return d, err
	}
	_, live, err := indices(ctx, a)
	if err != nil {
		return d, err
	}
	if tags.NeedsIndex(a.Pipeline, tags.Request{}, live) {
		return d, fault.Refused.Errorf("no index is live for these settings (see: feeder run %s)", a.Pipeline.Name)
	}
	if d.Known, err = a.Ledger.Letters(ctx); err != nil {
		return d, err
	}
	if d.Chunk.Seq, err = a.Ledger.Sequence(ctx, live.Stats.HighestSeq); err != nil {
		return d, err
	}
	scan := &d.Chunk.Scan
	scan.ID = catalog.NewID(time.Now())
	scan.Aim(live.Index, live)
	if err := takeHead(ctx, a, feed, state, scan); err != nil {
		return d, err
	}
	if waiting := scan.Progress.Head.Blocked; waiting != "" {
		return d, fault.NotReady.Errorf("%s", waiting)
	}
	d.Input = inputOf(a, feed)
	return d, d.Run(ctx, a.Stores.Index.Scan(ctx, live.ID), pulls)
}

// repair writes under the sequence number that was taken before the comparison, so it loses to any later write.
func repair(ctx context.Context, a *step.Attempt, diff *tags.Diff, result *step.Reconciled) error {
	total, wasWriting := diff.Chunk, diff.State.Writing
	_, err := tags.Update(ctx, a.Ledger, a.Run.ID, func(state *tags.State) error {
		// What a held rebuild has read is older than this, so it begins again.
		if state.Held != nil && state.Scan.Target.Building {
			state.Scan, state.Rebuild = nil, true
		}
		// A held chunk was compared with the index as it was before this. The next run holds it anew.
		state.Held, state.Writing, state.Repairing = nil, true, true
		return nil
	})
	if err == nil {
		err = writeEntries(ctx, a, &total)
	}
	if err != nil {
		return err
	}
	for entries, err := range diff.Repairs() {
		if err != nil {
			return err
		}
		part := tags.Chunk{Scan: total.Scan, Seq: total.Seq, Columns: total.Columns, Entries: entries}
		if err := writeEntries(ctx, a, &part); err != nil {
			return err
		}
		if part.Applied > 0 {
			a.Tries.Gain()
		}
		// A part starts from no counts, so it holds only the corrections for what the index did not take.
		result.Counts.Add(part.Counts)
		total.Applied += part.Applied
		if len(part.Sample) > 0 {
			total.Sample = part.Sample
		}
	}
	index := total.Scan.Target.Index
	if err := a.Stores.Index.Confirm(ctx, index, total.Seq, total.Applied, total.Sample); err != nil {
		return err
	}
	stats, err := a.Stores.Index.Stats(ctx, index)
	if err != nil {
		return err
	}
	_, err = tags.Update(ctx, a.Ledger, a.Run.ID, func(state *tags.State) error {
		state.Writing, state.Repairing, state.Documents = wasWriting, false, stats.Documents
		return nil
	})
	return err
}
