package epoch

import (
	"context"
	"errors"
	"slices"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

// Source returns src with one unit for each timestamp column.
func (c Columns) Source(src source.Source) source.Source { return timedSource{src, c} }

type timedSource struct {
	source.Source
	columns Columns
}

func (s timedSource) Plan(ctx context.Context, in source.Input, want source.Want, progress source.Progress) (source.Plan, error) {
	plan, err := s.Source.Plan(ctx, in, s.columns.Inner(want), progress)
	if missing, ok := errors.AsType[*table.MissingError](err); ok {
		if _, published := want.Held[missing.Names[0]]; !published && s.columns.types(want)[missing.Names[0]] != record.Unknown {
			return plan, fault.Config.Errorf("%w", missing)
		}
	} else if fault.KindOf(err) == fault.BadInput && len(in.Parts) > 1 && len(s.columns.types(want)) > 0 && !s.columns.Optional {
		plan, err = s.Source.Plan(ctx, in, s.columns.asText(want), progress)
	}
	times := s.columns.pending(want, plan.Schema)
	if err != nil || len(times) == 0 {
		return plan, err
	}
	if slices.ContainsFunc(times, isTyped) {
		// A source with types of its own plans quickly, and knows which of them cannot be times, such as a duration.
		if _, err := s.Source.Plan(ctx, in, want, progress); fault.KindOf(err) == fault.Config {
			return plan, err
		}
	}
	c := converter{Columns: s.columns, schema: plan.Schema, times: times}
	if err := c.survey(ctx, s.Source, plan, progress); err != nil {
		return plan, err
	}
	plan.Schema = withTimes(plan.Schema, times)
	plan.Times = source.Times{Keys: len(want.Key), Columns: times}
	return plan, nil
}

func isTyped(t source.TimeColumn) bool { return t.From != record.String && t.From != record.Unknown }

// survey reads the input, as far as it must, to give a unit to the columns that have none.
func (c *converter) survey(ctx context.Context, src source.Source, plan source.Plan, progress source.Progress) error {
	unsure := slices.DeleteFunc(slices.Clone(c.times), func(t source.TimeColumn) bool { return t.Epoch.Sure || t.From == record.Unknown })
	if len(unsure) == 0 {
		return nil
	}
	seen := tallies{}
	for batch, err := range source.Batches(ctx, src, plan, 0, len(plan.Shards)) {
		if err != nil {
			return err
		}
		if progress != nil {
			progress(int64(batch.Len())) // a record has at least a byte
		}
		if c.tally(batch, unsure, seen) {
			break
		}
	}
	c.takeUnits(seen)
	return nil
}

func (s timedSource) Opener(plan source.Plan) (source.Opener, error) {
	if len(plan.Times.Columns) == 0 {
		return s.Source.Opener(plan)
	}
	plan.Schema = slices.Clone(plan.Schema)
	for _, t := range plan.Times.Columns {
		plan.Schema[t.Place].Type = t.From
	}
	c := &converter{Columns: s.columns, schema: plan.Schema, keys: plan.Times.Keys, times: plan.Times.Columns}
	open, err := s.Source.Opener(plan)
	return open.Edited(c.apply), err
}
