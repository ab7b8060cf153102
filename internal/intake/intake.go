// Package intake connects a pipeline to its source: which one it is, and what is asked of it.
package intake

import (
	"context"

	"feeder/internal/catalog"
	"feeder/internal/checks"
	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/file"
	"feeder/internal/spec"
)

// Open returns a pipeline's source. It does no I/O.
func Open(p spec.Pipeline) (source.Source, error) {
	return file.New(p.Source, p.Covers)
}

// Plan plans an input under the types that the pipeline declares and that the live version,
// which may be nil, holds. It fails if the pipeline's settings do not fit the columns.
func Plan(ctx context.Context, src source.Source, in source.Input, p spec.Pipeline, live *catalog.Version, progress source.Progress) (source.Plan, error) {
	want := source.Want{Key: p.Key, Select: p.Select, Declared: p.Columns, Held: map[string]record.Type{}}
	var liveSchema record.Schema
	if live != nil {
		liveSchema = live.Schema
	}
	for _, column := range liveSchema {
		want.Held[column.Name] = column.Type
	}
	plan, err := src.Plan(ctx, in, want, progress)
	if err != nil || plan.Rows() == 0 {
		return plan, err
	}
	if column := p.Covers.Column; column != "" && plan.Schema.Index(column) < 0 {
		return plan, fault.Config.Errorf("covers.column is %q, which %s does not have", column, in.Name)
	}
	return plan, checks.Applicable(p.Validate, p.Key, plan.Schema[len(p.Key):], liveSchema)
}
