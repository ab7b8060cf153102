// Package intake connects a pipeline to its source: which one it is, and what is asked of it.
package intake

import (
	"context"

	"feeder/internal/catalog"
	"feeder/internal/checks"
	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/database"
	"feeder/internal/source/file"
	"feeder/internal/source/httpapi"
	"feeder/internal/source/snapshot"
	"feeder/internal/spec"
)

// Feed returns a pipeline's source, to be read a window at a time. The config supplies only its secrets. It does no I/O.
func Feed(cfg *config.Config, p spec.Pipeline) (source.Feed, error) {
	if p.Source.File != "" {
		return file.NewFeed(p.Source, p.Covers)
	}
	secrets, err := cfg.Credentials(p)
	if err != nil {
		return nil, err
	}
	if p.Source.Database.URL != "" {
		return database.New(p.Source, secrets.URL.Reveal(), p.Sync.Cursor.Column)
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
	if p.Source.File != "" {
		return Reopen(p, spool)
	}
	feed, err := Feed(cfg, p)
	if err != nil {
		return nil, err
	}
	zone, err := p.Source.Location()
	if err != nil {
		return nil, err
	}
	return snapshot.New(feed, Want(p, live), zone, spool), nil
}

// Reopen returns a source that can open and verify what was planned. It needs no secrets.
func Reopen(p spec.Pipeline, spool snapshot.Spool) (source.Source, error) {
	if p.Source.File != "" {
		return file.New(p.Source, p.Covers)
	}
	zone, err := p.Source.Location()
	if err != nil {
		return nil, err
	}
	return snapshot.New(nil, Want(p, nil), zone, spool), nil
}

// Want asks for the types that the pipeline declares and that the live version, which may be nil, holds.
func Want(p spec.Pipeline, live *catalog.Version) source.Want {
	want := source.Want{Key: p.Key, Select: p.Select, Declared: p.Columns, Held: map[string]record.Type{}}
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
