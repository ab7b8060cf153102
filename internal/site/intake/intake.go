// Package intake connects a pipeline to its source: which one it is, and what is asked of it.
package intake

import (
	"context"
	"maps"
	"slices"

	"feeder/internal/blob/resolve"
	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/source"
	"feeder/internal/source/database"
	"feeder/internal/source/file"
	"feeder/internal/source/httpapi"
	"feeder/internal/source/snapshot"
	"feeder/internal/source/transform"
	"feeder/internal/spec"
)

// Files returns a file source as it is, unshaped. The config supplies only an object store's connection, and may be nil. It does no I/O.
func Files(cfg *config.Config, src spec.Source, covers spec.Covers) (*file.Source, error) {
	store, err := resolve.Store(cfg, src.File, src.Connection)
	if err != nil {
		return nil, err
	}
	return file.New(store, src, covers)
}

func shaperOf(p spec.Pipeline) (transform.Shaper, error) {
	zone, err := p.Source.Location()
	return transform.Shaper{Shape: inStatedUnits(p), Zone: zone}, err
}

// Feed returns a pipeline's source, to be read a window at a time. The config supplies only its secrets. It does no I/O.
func Feed(cfg *config.Config, p spec.Pipeline) (source.Feed, error) {
	shaper, err := shaperOf(p)
	if err != nil {
		return nil, err
	}
	times := timesOf(p, shaper)
	if p.Source.File != "" {
		files, err := Files(cfg, p.Source, p.Covers)
		return shaper.Feed(file.NewFeed(files).Through(times.Source)), err
	}
	feed, err := rawFeed(cfg, p, shaper)
	return shaper.Feed(times.Feed(feed)), err
}

// rawFeed returns a database or an API as it is, unshaped.
func rawFeed(cfg *config.Config, p spec.Pipeline, shaper transform.Shaper) (source.Feed, error) {
	secrets, err := cfg.Credentials(p)
	if err != nil {
		return nil, err
	}
	if p.Source.Database.URL != "" {
		return database.New(p.Source, secrets.URL.Reveal(), shaper.SourceName(p.Sync.Cursor.Column))
	}
	headers := map[string]string{}
	for name, value := range secrets.Headers {
		headers[name] = value.Reveal()
	}
	return httpapi.New(p.Source, secrets.URL.Reveal(), headers)
}

// Open returns a pipeline's source, to be read whole. What is not a file is read once, into spool,
// under the types of the live version, which may be nil. It does no I/O.
func Open(cfg *config.Config, p spec.Pipeline, live *catalog.Version, spool snapshot.Spool) (source.Source, error) {
	shaper, err := shaperOf(p)
	if err != nil || p.Source.File != "" {
		return Reopen(cfg, p, spool)
	}
	feed, err := rawFeed(cfg, p, shaper)
	times := timesOf(p, shaper)
	want := times.Inner(shaper.Inner(Want(p, live)))
	return shaper.Source(times.Source(snapshot.New(feed, want, shaper.Zone, spool))), err
}

// Reopen returns a source that can verify what was planned, and open it if that is a file or is in spool.
// It needs no secrets but an object store's.
func Reopen(cfg *config.Config, p spec.Pipeline, spool snapshot.Spool) (source.Source, error) {
	shaper, err := shaperOf(p)
	if err != nil {
		return nil, err
	}
	times := timesOf(p, shaper)
	if p.Source.File == "" {
		return shaper.Source(times.Source(snapshot.New(nil, source.Want{}, shaper.Zone, spool))), nil
	}
	files, err := Files(cfg, p.Source, p.Covers)
	return shaper.Source(times.Source(files)), err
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
func Plan(ctx context.Context, src source.Source, in source.Input, p spec.Pipeline, live *catalog.Version, progress source.Progress) (source.Plan, error) {
	plan, err := src.Plan(ctx, in, Want(p, live), progress)
	if err != nil || plan.Rows() == 0 {
		return plan, err
	}
	if column := p.Covers.Column; column != "" && plan.Schema.Index(column) < 0 {
		return plan, fault.Config.Errorf("covers.column is %q, which %s does not have", column, in.Name)
	}
	return plan, checks.Applicable(p.Validate, p.Key, plan.Schema[len(p.Key):], schemaOf(live))
}
