package tagsync

import (
	"context"

	"feeder/activities/step"
	"feeder/internal/kind/tags"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/site/intake"
	"feeder/internal/source/snapshot"
)

// dryRun reads and checks the window that a run would, up to the first chunk that would be held, and writes nothing.
func dryRun(ctx context.Context, a *step.Attempt, opts ScanOptions) (step.DryRun, error) {
	var result step.DryRun
	feed, err := intake.Feed(a.Env.Config, a.Pipeline)
	if err != nil {
		return result, err
	}
	state, err := tags.Load(ctx, a.Ledger)
	if err != nil {
		return result, err
	}
	if err := checkChoice(ctx, a, &state, opts.Choice); err != nil {
		return result, err
	}
	address, err := intake.Address(a.Env.Config, a.Pipeline)
	if err != nil {
		return result, err
	}
	spool, remove, err := snapshot.TempSpool()
	if err != nil {
		return result, err
	}
	defer remove() //nolint:errcheck // it is a temporary folder
	_, live, err := indices(ctx, a)
	if err != nil {
		return result, err
	}
	target := live.Index
	if tags.NeedsIndex(a.Pipeline, opts.Request, live) {
		target = docstore.Index{}
	}
	scan, warning, err := state.NewScan(a.Pipeline, opts.Request, address, target, live)
	if err != nil {
		return result, err
	}
	if warning != "" {
		result.Warnings = []string{warning}
	}
	scan.Partition = opts.Partition
	for state.Scan = &scan; ; {
		chunk, err := readChunk(ctx, a, feed, spool, &state)
		if err != nil {
			return result, err
		}
		if _, err := checkChunk(ctx, a, spool, &state, chunk); err != nil {
			return result, err
		}
		scan, result.Input = chunk.Scan, chunk.Scan.Progress.Head.Name
		result.Validated.Counts.Add(chunk.Counts)
		result.Validated.Findings = result.Validated.Findings.With(chunk.Findings)
		if chunk.Last || len(chunk.Findings.Failed()) > 0 {
			result.Warnings = append(result.Warnings, scan.Progress.Head.Warnings...)
			if waiting := scan.Progress.Head.Blocked; waiting != "" {
				result.Warnings = append(result.Warnings, waiting)
			}
			return result, nil
		}
	}
}
