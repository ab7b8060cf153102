// Package intake connects a pipeline to its source: which one it is, and what is asked of it.
package intake

import (
	"context"
	"maps"
	"slices"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/source"
	"feeder/internal/source/database"
	"feeder/internal/source/epoch"
	"feeder/internal/source/file"
	"feeder/internal/source/snapshot"
	"feeder/internal/source/transform"
	"feeder/internal/spec"
)

// Events returns the folders of a pipeline's events, before any transform. The config may be nil. It does no I/O.
func Events(cfg *config.Config, p spec.Pipeline) (*file.Source, error) {
	return file.Connect(cfg, p.Realtime.Source, spec.Covers{Zone: p.Covers.Zone})
}

// stages are what a driver's records pass through: first their times are read, and then they are transformed.
type stages struct {
	times     epoch.Columns
	transform transform.Transform
}

func stagesOf(p spec.Pipeline) (stages, error) {
	zone, err := p.Source.Location()
	t := transform.Transform{Shape: inStatedUnits(p), Zone: zone}
	return stages{times: timesOf(p, t), transform: t}, err
}

func (s stages) around(src source.Source) source.Source {
	return s.transform.Source(s.times.Source(src))
}

// Feed returns a pipeline's source, to be read a window at a time. The config supplies only its secrets. It does no I/O.
func Feed(cfg *config.Config, p spec.Pipeline) (source.Feed, error) {
	s, err := stagesOf(p)
	if err != nil {
		return nil, err
	}
	feed, err := connect(cfg, p)
	if sharded, ok := feed.(source.Sharded); ok {
		return s.transform.Feed(sharded.Through(s.times.Source)), err
	}
	return s.transform.Feed(s.times.Feed(feed)), err
}

// Open returns a pipeline's source, to be read whole. One that has no shards is read once, into spool,
// under the types of the live version, which may be nil. It does no I/O.
func Open(cfg *config.Config, p spec.Pipeline, live *catalog.Version, spool snapshot.Spool) (source.Source, error) {
	s, err := stagesOf(p)
	if err != nil {
		return nil, err
	}
	feed, err := connect(cfg, p)
	if sharded, ok := feed.(source.Sharded); ok {
		return s.around(sharded.Source()), err
	}
	want := s.times.Inner(s.transform.Inner(Want(p, live)))
	return s.around(snapshot.New(feed, want, s.transform.Zone, spool)), err
}

// Reopen returns a source that can verify what was planned, and open it if it has shards or is in spool.
// A source without shards then needs no secrets.
func Reopen(cfg *config.Config, p spec.Pipeline, spool snapshot.Spool) (source.Source, error) {
	if can := p.Source.Can(); can.Shards || can.Wait || can.Partitions {
		return Open(cfg, p, nil, spool)
	}
	s, err := stagesOf(p)
	return s.around(snapshot.New(nil, source.Want{}, s.transform.Zone, spool)), err
}

// Want asks for the types that the pipeline declares and that the live version, which may be nil, holds.
func Want(p spec.Pipeline, live *catalog.Version) source.Want {
	want := source.Want{Key: p.Key, Select: p.Select, Declared: p.Columns, Held: map[string]record.Type{}}
	// These have a type without anyone having declared it.
	needed := []string{p.Vector.Column, p.List.Score, p.Vector.Emergency.Priority}
	want.Optional = slices.DeleteFunc(slices.Sorted(maps.Keys(p.Columns)), func(name string) bool { return slices.Contains(needed, name) })
	for _, column := range schemaOf(live) {
		want.Held[column.Name] = column.Type
	}
	return want
}

func schemaOf(live *catalog.Version) record.Schema {
	if live == nil {
		return nil
	}
	return live.Schema
}

// Plan plans an input, and fails if the pipeline's settings do not fit its columns.
func Plan(
	ctx context.Context, src source.Source, in source.Input, p spec.Pipeline, live *catalog.Version, progress source.Progress,
) (source.Plan, error) {
	plan, err := src.Plan(ctx, in, Want(p, live), progress)
	if err != nil || plan.Rows() == 0 {
		return plan, err
	}
	if column := p.Covers.Column; column != "" && plan.Schema.Index(column) < 0 {
		return plan, fault.Config.Errorf("covers.column is %q, which %s does not have", column, in.Name)
	}
	return plan, checks.Applicable(p.Validate, p.Key, plan.Schema[len(p.Key):], schemaOf(live))
}

// Respells reports whether a pipeline reads some text other than as its database spells it.
func Respells(ctx context.Context, cfg *config.Config, p spec.Pipeline, want source.Want) (bool, error) {
	s, err := stagesOf(p)
	if err != nil {
		return false, err
	}
	feed, err := connect(cfg, p)
	if table, ok := feed.(*database.Feed); ok {
		return table.Respells(ctx, s.transform.Inner(want))
	}
	return false, err
}
