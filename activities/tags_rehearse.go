package activities

import (
	"context"

	"feeder/internal/intake"
	"feeder/internal/tags"
	"feeder/internal/tagstore"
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
	_, live, err := s.indices(ctx)
	if err != nil {
		return result, err
	}
	target := live.Index
	if tags.NeedsIndex(s.pipeline, opts.Request, live) {
		target = tagstore.Index{}
	}
	scan, warning, err := state.NewScan(s.pipeline, opts.Request, target, live)
	if err != nil {
		return result, err
	}
	if warning != "" {
		result.Warnings = []string{warning}
	}
	for state.Scan = &scan; ; {
		chunk, err := s.readChunk(ctx, feed, &state, scan)
		if err != nil {
			return result, err
		}
		if _, err := s.checkChunk(ctx, &state, chunk); err != nil {
			return result, err
		}
		scan, result.Input = chunk.Scan, chunk.Scan.Progress.Head.Name
		result.Validated.Counts.Add(chunk.Counts)
		if result.Validated.Findings = result.Validated.Findings.With(chunk.Findings); chunk.Last || len(chunk.Findings.Failed()) > 0 {
			return result, nil
		}
	}
}
