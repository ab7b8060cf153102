package text

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
	"feeder/internal/spec"
)

// decoder is a format's share of reading a shard.
type decoder interface {
	// next fills either values or the reject's column and reason. For a reject, the key
	// columns are still filled, with null unless they are certain. It returns the line
	// on which the record starts and its text, or io.EOF.
	next(values []record.Value, reject *source.Reject) (line int64, raw string, err error)
}

// target is a column as it is read.
type target struct {
	record.Column
	key, guarded, comma bool
	style               keyStyle
}

// keepsSpelling stops 007 from turning into 7 only because the first input had no such id.
func (t *target) keepsSpelling(text string) error {
	if !record.SpelledAsID(text) && (!t.Type.IsList() || !record.ListSpelledAsID(text)) {
		return nil
	}
	return fmt.Errorf("%.80q would lose its spelling as %s; declare the type under `columns:`", text, t.Type)
}

// Opener reads the shards of a plan that Plan made.
func (f *Format) Opener(plan source.Plan) (source.Opener, error) {
	var d detail
	if err := json.Unmarshal(plan.Detail, &d); err != nil {
		return nil, fmt.Errorf("decode the plan of %s: %w", plan.Input.Name, err)
	}
	return func(ctx context.Context, shard int) (source.Reader, error) {
		return f.open(ctx, plan, d, plan.Shards[shard])
	}, nil
}

func (f *Format) open(ctx context.Context, plan source.Plan, d detail, shard source.Shard) (source.Reader, error) {
	file, err := f.Files.Open(ctx, plan.Input.Parts[shard.Part], nil)
	if err != nil {
		return nil, err
	}
	r := &reader{file: file, base: plan.Spans[shard.Part].Base, schema: plan.Schema, keys: d.Keys, left: shard.Rows}
	before := shard.Position - r.base - 1
	part := d.Parts[shard.Part]
	if part.Whole {
		r.lines, err = f.openWhole(file)
		for err == nil && r.lines.number < before {
			_, err = r.lines.next()
		}
	} else {
		src := io.NewSectionReader(file, shard.Start, shard.End-shard.Start)
		r.lines = &lines{name: file.Name, src: part.Framing.reader(file.Name, src, before == 0, false), framing: part.Framing, number: before}
	}
	if err != nil {
		defer r.Close()
		return nil, file.Explain(ctx, err)
	}
	r.decoder = f.newDecoder(r.lines, plan.Schema, d, part)
	return r, nil
}

func (f *Format) newDecoder(l *lines, schema record.Schema, d detail, part partDetail) decoder {
	columns := make([]target, len(schema))
	for i, c := range schema {
		columns[i] = target{Column: c, guarded: slices.Contains(d.Guarded, i), comma: slices.Contains(d.Commas, i)}
		columns[i].key = i < d.Keys || slices.Contains(d.ForeignKeys, i)
		columns[i].style = keyStyle{decorated: slices.Contains(d.DecoratedKeys, i), padding: d.PaddedKeys[i]}
	}
	if f.Kind != spec.JSONL {
		found := d.Layouts[part.Layout]
		found.Dialect = f.Dialect
		return &csvDecoder{layout: found, splitter: newSplitter(l, found), columns: columns, zone: f.Zone, dates: f.Dates, totals: part.Totals}
	}
	decoder := &jsonDecoder{lines: l, columns: columns, paths: d.Paths, keys: d.Keys, loose: d.Loose, dialect: f.Dialect, zone: f.Zone, dates: f.Dates, seenOn: make([]int64, len(schema))}
	for _, c := range schema {
		decoder.names.add(c.Name)
	}
	return decoder
}

type reader struct {
	file    *table.File
	lines   *lines
	decoder decoder
	base    int64
	schema  record.Schema
	keys    int
	// left is how many more records the plan counted.
	left int64
	err  error
}

func (r *reader) Read(ctx context.Context, batch *source.Batch) error {
	room := table.Reset(batch, len(r.schema))
	if err := ctx.Err(); err != nil {
		return err
	}
	if r.err != nil {
		return r.err
	}
	err := r.fill(batch, room)
	switch {
	case err == nil:
		return nil
	case !errors.Is(err, io.EOF):
		r.err = r.file.Explain(ctx, err)
	case r.left != 0:
		r.err = r.file.Explain(ctx, table.Changed(r.file.Name, "changed"))
	default:
		if r.err = r.file.Unchanged(ctx); r.err == nil {
			r.err = io.EOF
			if len(batch.Rows)+len(batch.Rejects) > 0 {
				return nil
			}
		}
	}
	table.Reset(batch, len(r.schema))
	return r.err
}

func (r *reader) fill(batch *source.Batch, room int) error {
	var reject source.Reject
	for size := 0; room > 0 && size < table.BatchBytes; room-- {
		values := table.Slot(batch, len(r.schema), len(batch.Rows))
		line, raw, err := r.decoder.next(values, &reject)
		if err != nil {
			return err
		}
		r.left--
		size += len(raw)
		if len(raw) >= blockBytes {
			detach(values, len(raw))
		}
		if reject.Reason == "" {
			batch.Rows = append(batch.Rows, record.Row{Position: r.base + line, Values: values})
			continue
		}
		reject.Position, reject.Key, reject.Record = r.base+line, table.RejectKey(values[:r.keys]), table.Excerpt(raw)
		reject.Keep(r.schema, values)
		batch.Rejects, reject = append(batch.Rejects, reject), source.Reject{}
	}
	return nil
}

// detach copies the texts that are a small part of a long record, which they would otherwise keep in memory.
func detach(values []record.Value, recordBytes int) {
	for i, v := range values {
		if v.Type() == record.String && v.Size() < recordBytes/2 {
			values[i] = record.StringValue(strings.Clone(v.Text()))
		}
	}
}

func (r *reader) Close() error {
	if r.lines != nil {
		r.lines.close()
	}
	return r.file.Close()
}
