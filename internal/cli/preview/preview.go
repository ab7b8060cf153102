// Package preview shows a source's first rows as Feeder understands them.
package preview

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"feeder/internal/config"
	"feeder/internal/kind/tags"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/site/intake"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// Preview is the start of a pipeline's newest input.
type Preview struct {
	Pipeline string `json:"pipeline"`
	Input    string `json:"input"`
	// Rows is known only for files that are published whole.
	Rows    *int64        `json:"rows,omitempty"`
	Columns record.Schema `json:"columns"`
	// Values and Sample are the same rows, typed and as JSON.
	Values [][]record.Value  `json:"-"`
	Sample []json.RawMessage `json:"sample"`
	// Invalid describes records near the start that would be dead-lettered.
	Invalid []string `json:"invalid,omitempty"`
	// Filtered counts the records that `where` left out on the way to the sample.
	Filtered int `json:"filtered,omitempty"`

	// keys is how many columns the key has.
	keys int
}

// Of reads up to limit rows as a run would. The live version may be nil, and so may the config for a file.
func Of(ctx context.Context, cfg *config.Config, p spec.Pipeline, live *catalog.Version, limit int) (*Preview, error) {
	preview := &Preview{Pipeline: p.Name, keys: len(p.Key)}
	switch {
	case p.Kind == spec.Rules:
		return preview, preview.pull(ctx, cfg, p, limit)
	case p.Kind == spec.Tags:
		return preview, preview.ask(ctx, cfg, p, tags.Want(p, nil), limit)
	case !p.Source.Can().Shards:
		return preview, preview.ask(ctx, cfg, p, intake.Want(p, live), limit)
	}
	return preview, preview.plan(ctx, cfg, p, live, limit)
}

func (v *Preview) plan(ctx context.Context, cfg *config.Config, p spec.Pipeline, live *catalog.Version, limit int) error {
	src, err := intake.Reopen(cfg, p, nil)
	if err != nil {
		return err
	}
	in, err := src.Find(ctx, time.Time{})
	if err != nil {
		return err
	}
	plan, err := intake.Plan(ctx, src, in, p, live, func(int64) {})
	if err != nil {
		return err
	}
	v.Input, v.Rows, v.Columns = in.Name, new(plan.Rows()), plan.Schema
	for batch, err := range source.Batches(ctx, src, plan, 0, len(plan.Shards)) {
		if err != nil || v.add(batch, plan.Locate, limit) {
			return err
		}
	}
	return nil
}

// ask takes a feed's first page that has records.
func (v *Preview) ask(ctx context.Context, cfg *config.Config, p spec.Pipeline, want source.Want, limit int) error {
	feed, err := intake.Feed(cfg, p)
	if err != nil {
		return err
	}
	head, err := feed.Head(ctx, source.HeadRequest{Now: time.Now()})
	if err != nil {
		return err
	}
	v.Input = head.Name
	for page, err := range feed.Scan(ctx, source.Query{Head: head, Want: want, Snapshot: true}) {
		if err != nil {
			return err
		}
		if page.Len() > 0 {
			v.Columns = page.Schema
		}
		v.add(&page.Batch, page.Locate, limit)
		if len(v.Values)+len(v.Invalid) > 0 {
			break
		}
	}
	return nil
}

func (v *Preview) add(batch *source.Batch, locate func(int64) string, limit int) (full bool) {
	v.Filtered += len(batch.Filtered)
	for _, row := range batch.Rows[:min(len(batch.Rows), limit-len(v.Values))] {
		v.Values = append(v.Values, slices.Clone(row.Values))
		v.Sample = append(v.Sample, v.Columns.AppendJSON(nil, row.Values))
		if _, _, flaw := record.KeyOf(row.Values, make([]string, v.keys)); flaw != "" && len(v.Invalid) < limit {
			v.Invalid = append(v.Invalid, locate(row.Position)+": the key "+flaw)
		}
	}
	for _, reject := range batch.Rejects[:min(len(batch.Rejects), limit-len(v.Invalid))] {
		v.Invalid = append(v.Invalid, locate(reject.Position)+": "+reject.Reason)
	}
	return len(v.Values) == limit || len(v.Invalid) == limit
}
