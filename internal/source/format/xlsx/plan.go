// Package xlsx reads one sheet of each Excel workbook, as one shard. It gives what cells hold, and not what they show.
package xlsx

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
	"feeder/internal/source/format/text"
	"feeder/internal/spec"
)

// Format reads workbooks.
type Format struct {
	Files table.Files
	// Sheet is empty where a workbook has only one to choose from.
	Sheet  string
	Header spec.Header
	// Nulls are the texts that mean null. Nil leaves that unsaid.
	Nulls []string
	Dates record.DateOrder
	Zone  *time.Location
}

// detail is what a reader needs beyond the plan.
type detail struct {
	Keys  int      `json:"keys"`
	Parts []layout `json:"parts"`
	// Guarded are the columns that are numbers only because earlier input had numbers.
	Guarded []int `json:"guarded,omitempty"`
}

// layout is how one workbook is arranged.
type layout struct {
	Sheet string `json:"sheet"`
	// Header is the last row that is no record, and Totals a row that sums up the others.
	Header int64 `json:"header,omitempty"`
	Totals int64 `json:"totals,omitempty"`
	// Columns has the sheet's column for each of the schema's, or table.Absent. It leaves out those that later parts add.
	Columns []int `json:"columns"`
}

var (
	totalLabel = regexp.MustCompile(`^` + text.TotalWord + `$`)
	nullWord   = regexp.MustCompile(`^(?i:null|none|nil|nan|nat|na|#?n/a|<na>|--?|\.|\?|\\N)$`)
)

// Plan reads every row once.
func (f *Format) Plan(ctx context.Context, in source.Input, want source.Want, progress source.Progress) (source.Plan, error) {
	p := planner{format: f, plan: source.Plan{Input: in}, columns: table.Columns{Want: want}}
	d := detail{Keys: len(want.Key), Parts: make([]layout, len(in.Parts))}
	for i, part := range in.Parts {
		p.plan.Spans = append(p.plan.Spans, source.Span{Base: p.base, Place: f.Files.Name(part.Path), Unit: "row"})
		if err := f.Files.Visit(ctx, part, progress, func(file *table.File) error { return p.addPart(ctx, i, file, &d.Parts[i]) }); err != nil {
			return source.Plan{}, err
		}
	}
	if err := p.columns.Finish(); err != nil {
		return source.Plan{}, err
	}
	for i, name := range p.columns.Names {
		typ, err := p.seen[i].settle(want, name, in.Name, f.Nulls)
		if err != nil {
			return source.Plan{}, err
		}
		p.plan.Schema = append(p.plan.Schema, record.Column{Name: name, Type: typ})
		if _, stated := table.Stated(want, name); !stated && typ.IsNumber() {
			d.Guarded = append(d.Guarded, i)
		}
	}
	if p.plan.Schema == nil {
		p.plan.Schema = table.EmptySchema(want)
	}
	var err error
	p.plan.Detail, err = json.Marshal(d)
	return p.plan, err
}

// seen is what a column's cells have been.
type seen struct {
	// typed is the type of the cells that are not text, and texts what the others look like.
	typed record.Type
	texts record.Guess
	// word is a text such as NULL, which has no say in texts.
	word string
	// sqlNull is set by NULL itself, which is hardly ever text.
	sqlNull bool
}

func (s *seen) add(v record.Value) {
	switch {
	case v.Type() != record.String:
		both, ok := table.Unify(s.typed, v.Type())
		s.typed = both
		if !ok {
			s.typed = record.String
		}
	case nullWord.MatchString(v.Text()):
		s.word = v.Text()
		s.sqlNull = s.sqlNull || s.word == "NULL"
	default:
		s.texts.Add(table.Narrow(v.Text()))
	}
}

// own takes numbers that are stored as text for numbers only among real ones.
func (s *seen) own() record.Type {
	guess := s.texts
	if s.typed.IsNumber() {
		guess.Add("0") // pandas' inf is a number only beside others
	}
	texts := guess.Type()
	if both, ok := table.Unify(s.typed, texts); texts == record.Unknown || ok && s.typed.IsNumber() {
		return both
	}
	return record.String
}

func (s *seen) settle(want source.Want, name, place string, nulls []string) (record.Type, error) {
	switch settled, own := table.Settled(want, name), s.own(); {
	case s.sqlNull && nulls == nil && cmp.Or(settled, own, record.String) == record.String:
		return 0, text.NullsError(place, name, []string{"NULL"}, nil)
	case settled != record.Unknown:
		return settled, nil
	case s.word == "":
		return own, nil
	case own != record.Unknown && own != record.String && nulls == nil:
		return 0, fault.Config.Errorf("%s: column %q is %s but for the text %q; "+
			"if that means null, set `nulls: [%[4]q]`, and otherwise `nulls: []`", place, name, own, s.word)
	}
	return record.String, nil
}

type planner struct {
	format  *Format
	plan    source.Plan
	columns table.Columns
	seen    []seen
	// base is the number of rows in the parts so far.
	base int64
}

func (p *planner) addPart(ctx context.Context, part int, file *table.File, l *layout) error {
	b, err := openBook(file)
	if err != nil {
		return err
	}
	s, err := p.format.chooseSheet(b, p.columns.Want)
	if err != nil {
		return err
	}
	h, err := p.format.readHeader(b, s, p.columns.Want)
	if errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	*l = layout{Sheet: s.name, Header: h.row}
	if l.Columns, err = p.columns.MatchHeader(fmt.Sprintf("%s row %d: the header", b.name, max(h.row, 1)), h.names); err != nil {
		return err
	}
	p.seen = append(p.seen, make([]seen, len(l.Columns)-len(p.seen))...)
	rows, err := b.rows(s)
	if err != nil {
		return err
	}
	return p.addRows(ctx, part, rows, h, l)
}

func (p *planner) addRows(ctx context.Context, part int, rows *rows, h header, l *layout) error {
	shard := source.Shard{Part: part, Position: p.base + h.row + 1}
	rows.onMerge = func(ref string) error { return l.refuseMerge(rows.book.name, ref) }
	for ctx.Err() == nil {
		r, err := rows.next()
		switch {
		case errors.Is(err, io.EOF):
			p.base += rows.number
			if shard.Rows > 0 {
				p.plan.Shards = append(p.plan.Shards, shard)
			}
			return nil
		case err != nil:
			return err
		case r.number <= h.row:
			continue
		}
		if err := p.refuseUnnamed(rows.book.name, r, h); err != nil {
			return err
		}
		shard.Rows++
		p.observe(r, l)
	}
	return ctx.Err()
}

func (p *planner) observe(r row, l *layout) {
	// Only notes, which have one cell, may follow the totals.
	if len(r.cells) > 1 {
		l.Totals = 0
		if totalLabel.MatchString(r.cells[0].text()) && r.hasNumber() {
			l.Totals = r.number
		}
	}
	// A row with no key will be set aside, and may be one of units.
	if slices.ContainsFunc(l.Columns[:len(p.columns.Want.Key)], func(column int) bool { return r.at(column).value.IsNull() }) {
		return
	}
	for i, column := range l.Columns {
		p.seen[i].add(p.format.understand(r.at(column)).value)
	}
}

// understand applies the words for null.
func (f *Format) understand(c cell) cell {
	if shown, ok := errors.AsType[formulaError](c.err); ok && slices.Contains(f.Nulls, string(shown)) {
		return cell{}
	}
	if c.value.Type() == record.String && slices.Contains(f.Nulls, strings.TrimSpace(c.value.Text())) {
		return cell{}
	}
	return c
}

func (p *planner) refuseUnnamed(place string, r row, h header) error {
	if len(p.columns.Want.Select) > 0 {
		return nil
	}
	for _, c := range r.cells {
		named := c.column < len(h.names) && h.names[c.column] != ""
		// pandas writes its index first, and with no name.
		if isIndex := c.column == 0 && c.value.Type() == record.Int64; !named && !isIndex {
			letters, _ := excelize.ColumnNumberToName(c.column + 1)
			return fault.BadInput.Errorf("%s row %d: column %s has a value but no name in the header; name it, or leave it out with `select:`",
				place, r.number, letters)
		}
	}
	return nil
}

// refuseMerge fails for cells that are merged over several records, of which only the first holds the value.
func (l *layout) refuseMerge(place, ref string) error {
	first, last, _ := strings.Cut(ref, ":")
	left, top, _ := excelize.CellNameToCoordinates(first)
	right, bottom, _ := excelize.CellNameToCoordinates(last)
	isRead := slices.ContainsFunc(l.Columns, func(column int) bool { return left-1 <= column && column < right })
	if !isRead || bottom <= top || int64(top) <= l.Header {
		return nil
	}
	return fault.BadInput.Errorf("%s: the cells %s are merged over several rows; "+
		"give each row its own value (in pandas, merge_cells=False), or leave the column out with `select:`", place, ref)
}
