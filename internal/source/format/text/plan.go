// Package text reads CSV, TSV and JSON, as lines or as one array. One pass over all parts settles the
// columns, their types and the shards; each shard can then be read on its own.
package text

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"golang.org/x/text/encoding"

	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
	"feeder/internal/spec"
)

// Format reads one of the text formats.
type Format struct {
	Files table.Files
	Kind  spec.Format
	// Separator is empty where the header is to tell it.
	Separator string
	Header    spec.Header
	// Decimal is empty where the numbers are to tell it.
	Decimal string
	Dates   record.DateOrder
	spec.Dialect
	// Encoding is that of text without a byte-order mark. Nil is UTF-8.
	Encoding encoding.Encoding
	Zone     *time.Location
	// ShardBytes is the size at which a shard ends, after the record that reaches it.
	ShardBytes int64
}

// detail is what a reader needs beyond the plan. A shard's Start and End are byte offsets.
type detail struct {
	Keys    int          `json:"keys"`
	Loose   bool         `json:"loose,omitempty"`
	Layouts []layout     `json:"layouts,omitempty"`
	Parts   []partDetail `json:"parts"`
	// Guarded are the columns that are numbers only because earlier input looked like numbers.
	Guarded []int `json:"guarded,omitempty"`
	// ForeignKeys are the columns that are read as keys are, beyond the first Keys.
	ForeignKeys []int `json:"foreign_keys,omitempty"`
	// DecoratedKeys are the key columns in which 7.0 and '7 are 7, and Commas the numbers with a decimal comma.
	DecoratedKeys []int       `json:"float_keys,omitempty"`
	Commas        []int       `json:"commas,omitempty"`
	Paths         table.Paths `json:"paths,omitempty"`
	// PaddedKeys has the width of each key column that spaces fill up.
	PaddedKeys map[int]int `json:"padded_keys,omitempty"`
}

type partDetail struct {
	Layout int `json:"layout,omitempty"`
	// Whole marks a compressed or transcoded part, which is one shard read from its start.
	Whole   bool    `json:"whole,omitempty"`
	Framing framing `json:"framing,omitempty"`
	// Totals is the line of a row that sums up the others. Only notes follow it.
	Totals int64 `json:"totals,omitempty"`
}

// survey is a format's share of the planning pass.
type survey interface {
	// begin reads what comes before a part's records, or returns io.EOF. The survey may write to part until it ends.
	begin(l *lines, part *partDetail) error
	// next takes in one record, or returns io.EOF.
	next() error
	finish(input string, d *detail) (record.Schema, error)
}

// Plan reads every record once.
func (f *Format) Plan(ctx context.Context, in source.Input, want source.Want, progress source.Progress) (source.Plan, error) {
	var s survey = &csvSurvey{format: f, columns: table.Columns{Want: want}}
	if f.Kind == spec.JSONL {
		s = &jsonSurvey{want: want, nulls: f.Nulls, paths: table.PathsOf(want), kept: append(table.Required(want), want.Select...)}
	}
	p := planner{format: f, survey: s, plan: source.Plan{Input: in}}
	d := detail{Keys: len(want.Key), Loose: want.Loose, Parts: make([]partDetail, len(in.Parts))}
	for i, part := range in.Parts {
		if part.Size == 0 {
			p.plan.Spans = append(p.plan.Spans, source.Span{Base: p.base, Place: f.Files.Name(part.Path), Unit: "line"})
		}
		add := func(file *table.File) error { return p.addPart(ctx, i, file, &d.Parts[i]) }
		if err := f.Files.Visit(ctx, part, progress, add); err != nil {
			return source.Plan{}, err
		}
	}
	var err error
	if p.plan.Schema, err = s.finish(in.Name, &d); err != nil {
		return source.Plan{}, err
	}
	for i, c := range p.plan.Schema {
		if _, stated := table.Stated(want, c.Name); !stated && table.Settled(want, c.Name).Elem().IsNumber() {
			d.Guarded = append(d.Guarded, i)
		}
	}
	p.plan.Detail, err = json.Marshal(d)
	return p.plan, err
}

type planner struct {
	format *Format
	survey survey
	plan   source.Plan
	// base is the number of lines in the parts so far.
	base int64
}

func (p *planner) addPart(ctx context.Context, part int, file *table.File, d *partDetail) error {
	l, err := p.format.openWhole(file)
	if err != nil {
		return err
	}
	defer l.close()

	d.Whole, d.Framing = !l.seekable, l.framing
	err = p.survey.begin(l, d)
	for err == nil {
		err = p.addShard(ctx, part, l, file.Size)
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	p.plan.Spans = append(p.plan.Spans, source.Span{Base: p.base, Place: file.Name, Unit: l.framing.unit()})
	p.base += l.number
	return nil
}

// addShard returns io.EOF with the part's last shard.
func (p *planner) addShard(ctx context.Context, part int, l *lines, size int64) (err error) {
	shard := source.Shard{Part: part, Start: l.offset, Position: p.base + l.number + 1}
	for checked := l.offset; !l.seekable || l.offset-shard.Start < p.format.ShardBytes; shard.Rows++ {
		if l.offset >= checked {
			if err := ctx.Err(); err != nil {
				return err
			}
			checked = l.offset + blockBytes
		}
		if err = p.survey.next(); err != nil {
			break
		}
	}
	shard.End = l.offset
	if !l.seekable {
		shard.Start, shard.End = 0, size
	}
	if shard.Rows > 0 {
		p.plan.Shards = append(p.plan.Shards, shard)
	}
	return err
}
