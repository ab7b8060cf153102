package activities

import (
	"context"

	"feeder/internal/kind/tags"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/site/intake"
	"feeder/internal/source/snapshot"
)

// rehearseScan reads and checks the window that a run would, up to the first chunk that would be held, and writes nothing.
func (s *session) rehearseScan(ctx context.Context, opts ScanOptions) (Rehearsed, error) {
	var result Rehearsed
	feed, err := intake.Feed(s.env.Config, s.pipeline)
	if err != nil {
		return result, err
	}
	state, err := tags.Load(ctx, s.ledger)
	if err != nil {
		return result, err
	}
	if err := s.checkChoice(ctx, &state, opts.Choice); err != nil {
		return result, err
	}
	address, err := intake.Address(s.env.Config, s.pipeline)
	if err != nil {
		return result, err
	}
	spool, remove, err := snapshot.TempSpool()
	if err != nil {
		return result, err
	}
	defer remove() //nolint:errcheck // it is a temporary folder
	_, live, err := s.indices(ctx)
	if err != nil {
		return result, err
	}
	target := live.Index
	if tags.NeedsIndex(s.pipeline, opts.Request, live) {
		target = docstore.Index{}
	}
	scan, warning, err := state.NewScan(s.pipeline, opts.Request, address, target, live)
	if err != nil {
		return result, err
	}
	if warning != "" {
		result.Warnings = []string{warning}
	}
	scan.Partition = opts.Partition
	for state.Scan = &scan; ; {
		chunk, err := s.readChunk(ctx, feed, spool, &state)
		if err != nil {
			return result, err
		}
		if _, err := s.checkChunk(ctx, spool, &state, chunk); err != nil {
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
