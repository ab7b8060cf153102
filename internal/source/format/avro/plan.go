// Package avro reads Avro object container files, a run of blocks to a shard.
package avro

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

// Format reads Avro.
type Format struct {
	Files table.Files
	// Zone is that of dates and local timestamps.
	Zone *time.Location
	// ShardBytes is the size at which a shard ends, after the block that reaches it.
	ShardBytes int64
}

// detail is what a reader needs beyond the plan. A shard's Start and End are byte offsets.
type detail struct {
	Keys int `json:"keys"`
}

// Plan checks the frame of every block, and decodes none.
func (f *Format) Plan(ctx context.Context, in source.Input, want source.Want, progress source.Progress) (source.Plan, error) {
	p := planner{format: f, plan: source.Plan{Input: in}, columns: table.Columns{Want: want}, types: map[string]record.Type{}}
	for i, part := range in.Parts {
		p.plan.Spans = append(p.plan.Spans, source.Span{Base: p.rows, Place: f.Files.Name(part.Path), Unit: "record"})
		if err := f.Files.Visit(ctx, part, progress, func(file *table.File) error { return p.addPart(ctx, i, file) }); err != nil {
			return source.Plan{}, err
		}
	}
	if err := p.columns.Finish(); err != nil {
		return source.Plan{}, err
	}
	for _, name := range p.columns.Names {
		p.plan.Schema = append(p.plan.Schema, record.Column{Name: name, Type: table.SettleTyped(want, name, p.types[name])})
	}
	if p.plan.Schema == nil {
		p.plan.Schema = table.EmptySchema(want)
	}
	var err error
	p.plan.Detail, err = json.Marshal(detail{Keys: len(want.Key)})
	return p.plan, err
}

type planner struct {
	format  *Format
	plan    source.Plan
	columns table.Columns
	types   map[string]record.Type
	rows    int64
}

func (p *planner) addPart(ctx context.Context, part int, file *table.File) error {
	c, err := openContainer(file)
	if err != nil {
		return err
	}
	root, err := compile(c, p.format.Zone)
	if err != nil {
		return err
	}
	if err := p.addColumns(file.Name, root); err != nil {
		return err
	}
	for err == nil {
		err = p.addShard(ctx, part, c)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// addShard returns io.EOF with the part's last shard.
func (p *planner) addShard(ctx context.Context, part int, c *container) (err error) {
	shard := source.Shard{Part: part, Start: c.offset(), Position: p.rows + 1}
	for err == nil && c.offset()-shard.Start < p.format.ShardBytes {
		var rows int64
		rows, _, err = c.next()
		shard.Rows, err = shard.Rows+rows, cmp.Or(ctx.Err(), err)
	}
	shard.End = c.offset()
	if shard.Rows > 0 {
		p.plan.Shards = append(p.plan.Shards, shard)
	}
	p.rows += shard.Rows
	return err
}

func (p *planner) addColumns(place string, root *node) error {
	want := p.columns.Want
	have := slices.Clone(root.record().names)
	for _, name := range table.PathsOf(want) {
		if path, _ := root.find(name); len(path) > 1 {
			have = append(have, name)
		}
	}
	if _, err := p.columns.Match(place, have); err != nil {
		return err
	}
	for _, name := range p.columns.Names {
		_, field := root.find(name)
		if field == nil {
			continue
		}
		switch {
		case field.refusal != nil:
			return fault.Config.Errorf("%s: column %q %w", place, name, field.refusal)
		case field.nested && slices.Contains(want.Key, name):
			return fault.Config.Errorf("%s: column %q is a record, a map or an array, which cannot be a key; a record's field can, as in %[2]s.id",
				place, name)
		}
		var err error
		if p.types[name], err = table.Merge(want, place, name, p.types[name], field.typ); err != nil {
			return err
		}
	}
	return nil
}
