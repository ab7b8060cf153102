package xlsx

import (
	"fmt"
	"slices"

	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

// Opener reads the shards of a plan that Plan made.
func (f *Format) Opener(plan source.Plan) (source.Opener, error) {
	return table.Opener(f.Files, plan, func(out *table.Reader, shard source.Shard, d detail) error {
		r := &reader{format: f, schema: plan.Schema, layout: d.Parts[shard.Part], guarded: d.Guarded, base: plan.Spans[shard.Part].Base}
		out.Fill = table.Records{Schema: plan.Schema, Keys: d.Keys, Next: r.next}.Fill
		return r.open(out.File)
	})
}

type reader struct {
	format  *Format
	schema  record.Schema
	layout  layout
	guarded []int
	base    int64
	rows    *rows
}

func (r *reader) open(file *table.File) error {
	b, err := openBook(file)
	if err != nil {
		return err
	}
	s, err := b.sheetNamed(r.layout.Sheet)
	if err != nil {
		return err
	}
	r.rows, err = b.rows(s)
	return err
}

func (r *reader) next(values []record.Value, reject *source.Reject) (_ int64, err error) {
	var found row
	for found.number <= r.layout.Header {
		if found, err = r.rows.next(); err != nil {
			return 0, err
		}
	}
	switch totals := r.layout.Totals; {
	case found.number == totals:
		reject.Reason = "this looks like a row of totals; remove it, or move it up if it is a record"
	case totals > 0 && found.number > totals:
		reject.Reason = "this looks like a note below the totals; remove it"
	default:
		for i, column := range r.layout.Columns {
			if values[i], err = r.value(i, r.format.understand(found.at(column))); err != nil {
				values[i] = record.Value{}
				reject.Blame(r.schema[i].Name, err)
			}
		}
	}
	return r.base + found.number, nil
}

func (r *reader) value(i int, c cell) (record.Value, error) {
	to := r.schema[i].Type
	if c.value.Type() == record.String {
		text := c.value.Text()
		if to != record.String && !to.IsList() {
			text = table.Narrow(text)
			c.value = record.StringValue(text)
		}
		if slices.Contains(r.guarded, i) && record.SpelledAsID(text) {
			return record.Value{}, fmt.Errorf("%.80q would lose its spelling as %s; declare the type under `columns:`", text, to)
		}
		if to == record.Timestamp {
			c.value = record.StringValue(r.format.Dates.ISO(text))
		}
	}
	return c.as(to, r.format.Zone)
}
