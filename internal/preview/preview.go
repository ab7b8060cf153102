// Package preview shows a source's first rows as Feeder understands them.
package preview

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"feeder/internal/catalog"
	"feeder/internal/intake"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// Preview is the start of a pipeline's newest input.
type Preview struct {
	Pipeline string        `json:"pipeline"`
	Input    string        `json:"input"`
	Rows     int64         `json:"rows"`
	Columns  record.Schema `json:"columns"`
	// Values and Sample are the same rows, typed and as JSON.
	Values [][]record.Value  `json:"-"`
	Sample []json.RawMessage `json:"sample"`
	// Invalid describes records near the start that would be dead-lettered.
	Invalid []string `json:"invalid,omitempty"`
}

// Of reads up to limit rows as a run would. The live version may be nil.
func Of(ctx context.Context, p spec.Pipeline, live *catalog.Version, limit int) (Preview, error) {
	src, err := intake.Open(p)
	if err != nil {
		return Preview{}, err
	}
	in, err := src.Find(ctx, time.Time{})
	if err != nil {
		return Preview{}, err
	}
	plan, err := intake.Plan(ctx, src, in, p, live, func(int64) {})
	if err != nil {
		return Preview{}, err
	}
	preview := Preview{Pipeline: p.Name, Input: in.Name, Rows: plan.Rows(), Columns: plan.Schema}
	for batch, err := range source.Batches(ctx, src, plan, 0, len(plan.Shards)) {
		if err != nil {
			return Preview{}, err
		}
		for _, row := range batch.Rows[:min(len(batch.Rows), limit-len(preview.Values))] {
			preview.Values = append(preview.Values, slices.Clone(row.Values))
			preview.Sample = append(preview.Sample, plan.Schema.AppendJSON(nil, row.Values))
		}
		for _, reject := range batch.Rejects[:min(len(batch.Rejects), limit-len(preview.Invalid))] {
			preview.Invalid = append(preview.Invalid, plan.Locate(reject.Position)+": "+reject.Reason)
		}
		if len(preview.Values) == limit || len(preview.Invalid) == limit {
			break
		}
	}
	return preview, nil
}
