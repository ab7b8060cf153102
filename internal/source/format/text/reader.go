package text

import (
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
	return table.Opener(f.Files, plan, func(out *table.Reader, shard source.Shard, d detail) error {
		base, part := plan.Spans[shard.Part].Base, d.Parts[shard.Part]
		l, err := f.openShard(out.File, shard, part, shard.Position-base-1)
		if err != nil {
			return err
		}
		r := &reader{name: l.name, base: base, schema: plan.Schema, keys: d.Keys, left: shard.Rows}
		r.decoder = f.newDecoder(l, plan.Schema, d, part)
		out.Fill, out.Release = r.fill, l.close
		return nil
	})
}

// openShard returns the lines of a shard, which come after so many others.
func (f *Format) openShard(file *table.File, shard source.Shard, part partDetail, before int64) (*lines, error) {
	if !part.Whole {
		src := part.Framing.reader(file.Name, io.NewSectionReader(file, shard.Start, shard.End-shard.Start), before == 0, false)
		return &lines{name: file.Name, src: src, framing: part.Framing, number: before}, nil
	}
	l, err := f.openWhole(file)
	for err == nil && l.number < before {
		if _, err = l.next(); err != nil {
			l.close()
		}
	}
	return l, err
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
	decoder := &jsonDecoder{
		lines: l, columns: columns, paths: d.Paths, keys: d.Keys, loose: d.Loose,
		dialect: f.Dialect, zone: f.Zone, dates: f.Dates, seenOn: make([]int64, len(schema)),
	}
	for _, c := range schema {
		decoder.names.add(c.Name)
	}
	return decoder
}

type reader struct {
	name    string
	decoder decoder
	base    int64
	schema  record.Schema
	keys    int
	// left is how many more records the plan counted.
	left int64
}

func (r *reader) fill(batch *source.Batch, room int) error {
	var reject source.Reject
	for size := 0; room > 0 && size < table.BatchBytes; room-- {
		values := table.Slot(batch, len(r.schema), len(batch.Rows))
		line, raw, err := r.decoder.next(values, &reject)
		if errors.Is(err, io.EOF) && r.left != 0 {
			return table.Changed(r.name, "changed")
		}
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
