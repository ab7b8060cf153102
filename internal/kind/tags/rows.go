package tags

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"feeder/internal/fault"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
	"feeder/internal/run/dlq"
	"feeder/internal/source"
	"feeder/internal/spec"
)

var tagList = record.ListOf(record.String)

// Row is what one record means for the index: a document, a dead letter, or nothing.
type Row struct {
	Document docstore.Document
	// Nulls lists the document's empty columns, by their place in the Reader's Columns.
	Nulls []uint16
	// Letter is set in place of the document.
	Letter *dlq.Letter
	// Filtered rows lie before the window, or are left out by `where`.
	Filtered bool
	// LeftOut is set for a row in the window that `where` leaves out, if its key may have a document.
	LeftOut Removal
}

// Input is a pipeline's source, as one step reads it.
type Input struct {
	Pipeline spec.Pipeline
	Feed     source.Feed
	// CheckKey is that of the docstore.Store.
	CheckKey func(key string) error
	// Progress is told where in the source a reading is, and how many rows it has read.
	Progress func(place string, rows int64)
}

// A Reader turns a feed's records into rows.
type Reader struct {
	// Columns are the tags and fields. A type is taken from the index, or else from the first page that knows it.
	Columns record.Schema
	// Newest is the newest cursor value seen that is not later than the scan's start.
	Newest source.Mark

	p        spec.Pipeline
	checkKey func(key string) error
	scan     *Scan
	zone     *time.Location
	values   []record.Value
	parts    []string
	// places has, for the page in hand, where each of Columns is, or -1. So do cursor and deleted.
	places          []int
	cursor, deleted int
	// future is the time after which a row of that page counts as dated in the future.
	future source.Mark
}

// NewReader returns a reader for a scan that has its Head.
func NewReader(in Input, scan *Scan) (*Reader, error) {
	p := in.Pipeline
	zone, err := p.Source.Location()
	if err != nil {
		return nil, err
	}
	r := &Reader{p: p, checkKey: in.CheckKey, scan: scan, zone: zone, Newest: scan.Progress.Newest, parts: make([]string, len(p.Key))}
	for _, name := range p.Sync.Tags {
		r.Columns = append(r.Columns, record.Column{Name: name, Type: tagList})
	}
	for _, name := range p.Sync.Fields {
		column := record.Column{Name: name, Type: p.Columns[name]}
		if i := scan.Target.Columns.Index(name); i >= 0 {
			column.Type = scan.Target.Columns[i].Type
		}
		r.Columns = append(r.Columns, column)
	}
	r.values, r.places = make([]record.Value, len(r.Columns)), make([]int, len(r.Columns))
	return r, nil
}

// Want returns what a pipeline asks of its source, given the types that its index has.
func Want(p spec.Pipeline, mapped record.Schema) source.Want {
	want := source.Want{Key: p.Key, Declared: map[string]record.Type{}, Held: map[string]record.Type{}}
	want.Optional = slices.Sorted(maps.Keys(p.Columns))
	if p.Sync.Deleted != "" {
		want.Rare = []string{p.Sync.Deleted}
	}
	for _, name := range slices.Concat(p.Sync.Tags, p.Sync.Fields, []string{p.Sync.Cursor.Column, p.Sync.Deleted}) {
		if name == "" || slices.Contains(p.Key, name) || slices.Contains(want.Select, name) {
			continue
		}
		want.Select = append(want.Select, name)
		if declared, ok := p.Columns[name]; ok {
			want.Declared[name] = declared
		} else if slices.Contains(p.Sync.Tags, name) {
			want.Declared[name] = tagList
		} else if i := mapped.Index(name); i >= 0 {
			want.Held[name] = mapped[i].Type
		}
	}
	return want
}

// Query returns what to ask the feed for, from where the scan stands.
func (r *Reader) Query() source.Query {
	at := r.scan.Progress
	want := Want(r.p, r.scan.Target.Columns)
	return source.Query{Head: at.Head, Want: want, Lower: r.scan.Lower, Future: r.horizon(), After: at.After}
}

// horizon returns the latest time that a sound row can have. A database or an API goes on changing during a scan, and files do not.
func (r *Reader) horizon() time.Time {
	if r.p.Source.Can().Edits == spec.EditsUnseen {
		return r.scan.Progress.Started.Add(clockSkew)
	}
	return time.Now().UTC().Add(clockSkew)
}

// Read calls visit for each record of a page, in source order.
func (r *Reader) Read(page *source.Page, visit func(Row)) error {
	r.future = source.TimeMark(r.horizon())
	r.cursor, r.deleted = page.Schema.Index(r.p.Sync.Cursor.Column), page.Schema.Index(r.p.Sync.Deleted)
	for i := range r.Columns {
		column := &r.Columns[i]
		if r.places[i] = page.Schema.Index(column.Name); r.places[i] < 0 {
			continue
		}
		_, declared := r.p.Columns[column.Name]
		given, settled := page.Schema[r.places[i]].Type, declared || r.scan.Target.Columns.Index(column.Name) >= 0
		widens := column.Type.Elem() == record.Int64 && given.Elem() == record.Float && given.IsList() == column.Type.IsList()
		if !settled && (widens || column.Type.Elem() == record.Unknown && given != record.Unknown) {
			column.Type = given
		}
	}
	rejects := page.Rejects
	for rows, left := page.Rows, page.Filtered; len(rows)+len(left) > 0; {
		var row record.Row
		unwanted := len(rows) == 0 || len(left) > 0 && left[0].Position < rows[0].Position
		if unwanted {
			row, left = left[0], left[1:]
		} else {
			row, rows = rows[0], rows[1:]
		}
		for ; len(rejects) > 0 && rejects[0].Position < row.Position; rejects = rejects[1:] {
			visit(r.rejected(page, rejects[0]))
		}
		converted, err := r.row(page, row, unwanted)
		if err != nil {
			return err
		}
		visit(converted)
	}
	for _, reject := range rejects {
		visit(r.rejected(page, reject))
	}
	return nil
}

// rejected returns a dead letter, unless the cells that could be read say that the record is not wanted.
func (r *Reader) rejected(page *source.Page, reject source.Reject) Row {
	if reject.Values != nil {
		row := record.Row{Position: reject.Position, Values: reject.Values}
		if gone, ok := r.gone(page, row, reject.Filtered); ok {
			return gone
		}
	}
	return Row{Letter: r.letter(page, reject, source.Mark{})}
}

// gone returns what a row means if it has a key and is marked deleted, or is one that `where` leaves out.
// No other cell can keep such a row in the index: where its time is of no use, it has none.
func (r *Reader) gone(page *source.Page, row record.Row, unwanted bool) (Row, bool) {
	deleted, _ := r.isDeleted(row) // a flag that cannot be read marks nothing
	key, _, err := r.key(row)
	if err != nil || !deleted && !unwanted {
		return Row{}, false
	}
	at, err := r.mark(page, row)
	if err != nil || r.inFuture(at) {
		at = source.Mark{}
	}
	switch {
	case !unwanted || r.p.Source.Incremental: // in change folders, the last row of a key replaces the others
		return Row{Document: docstore.Tombstone(key, at)}, true
	case r.scan.Target.Building || r.beforeWindow(at):
		return Row{Filtered: true}, true
	}
	parts := make([]string, len(r.parts))
	for i, part := range r.parts {
		parts[i] = strings.Clone(part)
	}
	return Row{Filtered: true, LeftOut: Removal{Key: strings.Clone(key), Parts: parts, At: at}}, true
}

// key fills r.parts. If they make no key, it names the column at fault.
func (r *Reader) key(row record.Row) (key, column string, _ error) {
	for i := range r.parts {
		r.parts[i] = row.Values[i].Text()
	}
	if i := slices.Index(r.parts, ""); i >= 0 {
		return "", r.p.Key[i], errors.New("key " + r.p.Key[i] + " is empty")
	}
	key = record.JoinKey(r.parts)
	return key, r.p.Key[0], r.checkKey(key)
}

func (r *Reader) inFuture(at source.Mark) bool { return r.future.Before(at) }

// beforeWindow is never true of a bounded source, which chooses the window's rows itself.
func (r *Reader) beforeWindow(at source.Mark) bool {
	return at.Before(r.scan.Lower) && !r.scan.Progress.Head.Bounded
}

// row takes a record that could be read. Unwanted says that `where` leaves it out.
func (r *Reader) row(page *source.Page, row record.Row, unwanted bool) (Row, error) {
	if unwanted && !r.p.Source.Incremental {
		leftOut, _ := r.gone(page, row, true)
		return Row{Filtered: true, LeftOut: leftOut.LeftOut}, nil
	}
	key, keyColumn, keyErr := r.key(row)
	var at source.Mark
	invalid := func(column, reason string) Row {
		if gone, ok := r.gone(page, row, unwanted); ok {
			return gone
		}
		excerpt := source.Excerpt(page.Schema, row.Values)
		reject := source.Reject{Position: row.Position, Key: r.parts, Column: column, Reason: reason, Record: excerpt}
		letter := r.letter(page, reject, at)
		letter.Future = r.inFuture(at)
		return Row{Letter: letter}
	}

	column := r.p.Sync.Cursor.Column
	at, err := r.mark(page, row)
	switch {
	case err != nil:
		return invalid(column, fmt.Sprint(column, " ", err)), nil
	case column == "":
	case at.IsZero() && r.p.Sync.Cursor.Nulls == spec.FailOnNulls:
		return Row{}, fault.BadInput.Errorf("%s: %s is null (see: cursor.nulls)", page.Locate(row.Position), column)
	case at.IsZero() && r.p.Sync.Cursor.Nulls == spec.DeadLetterNulls:
		return invalid(column, column+" is null"), nil
	case r.inFuture(at):
		return invalid(column, fmt.Sprintf("%s %s is in the future", column, at)), nil
	case r.beforeWindow(at):
		return Row{Filtered: true}, nil
	case !source.TimeMark(r.scan.Progress.Started).Before(at):
		r.Newest = r.Newest.Later(at)
	}

	if keyErr != nil {
		return invalid(keyColumn, keyErr.Error()), nil
	}
	if deleted, err := r.isDeleted(row); err != nil && !unwanted {
		return invalid(r.p.Sync.Deleted, fmt.Sprint(r.p.Sync.Deleted, " ", err)), nil
	} else if deleted || unwanted {
		return Row{Document: docstore.Tombstone(key, at)}, nil
	}
	var nulls []uint16
	for i, column := range r.Columns {
		if r.values[i], err = r.value(row, i); err != nil {
			return invalid(column.Name, fmt.Sprint(column.Name, " ", err)), nil
		}
		if v := r.values[i]; v.IsNull() || v.IsNaN() || v.Type().IsList() && v.Len() == 0 {
			nulls = append(nulls, uint16(i))
		}
	}
	return Row{Document: docstore.NewDocument(key, at, r.Columns, r.values), Nulls: nulls}, nil
}

// mark returns when a row changed: by its cursor column, or else by its change folder.
func (r *Reader) mark(page *source.Page, row record.Row) (source.Mark, error) {
	if r.p.Sync.Cursor.Column == "" && r.p.Source.Incremental {
		return source.TimeMark(page.Time), nil
	}
	if r.cursor < 0 {
		return source.Mark{}, nil
	}
	at, err := source.MarkOf(row.Values[r.cursor], r.zone)
	known := r.Newest
	if !r.p.Source.Incremental {
		known = cmp.Or(r.scan.Lower, known)
	}
	if !at.IsZero() && !known.IsZero() && !at.Comparable(known) {
		return source.Mark{}, fmt.Errorf("%s is not of the same type as %s", at, known)
	}
	return at, err
}

// isDeleted takes a flag, or a time of deletion.
func (r *Reader) isDeleted(row record.Row) (bool, error) {
	if r.deleted < 0 {
		return false, nil
	}
	v := row.Values[r.deleted]
	if flag, err := record.Convert(v, record.Bool, r.zone); err == nil {
		return !flag.IsNull() && flag.Bool(), nil
	}
	// A small number is a status code and not an epoch time, and nothing says which codes mean deleted.
	if t, err := record.Convert(v, record.Timestamp, r.zone); err == nil && t.Time().Year() > 1971 {
		return true, nil
	}
	return false, fmt.Errorf("%s is neither true or false, nor a time of deletion", v)
}

func (r *Reader) value(row record.Row, column int) (record.Value, error) {
	if r.places[column] < 0 {
		return record.Value{}, nil
	}
	v, err := record.Convert(row.Values[r.places[column]], r.Columns[column].Type, r.zone)
	if err != nil || v.IsNull() || column >= len(r.p.Sync.Tags) {
		return v, err
	}
	// An outer join gives a row without tags a list of one null.
	blank := func(tag record.Value) bool { return tag.Text() == "" }
	for tag := range v.Elements() {
		if blank(tag) {
			return record.ListValue(record.String, slices.DeleteFunc(slices.Collect(v.Elements()), blank)), nil
		}
	}
	return v, nil
}

func (r *Reader) letter(page *source.Page, reject source.Reject, at source.Mark) *dlq.Letter {
	letter := &dlq.Letter{At: at, Scan: r.scan.ID, DeadLetter: dlq.DeadLetter{
		Position: reject.Position, Place: page.Locate(reject.Position), Column: reject.Column, Reason: reject.Reason, Record: reject.Record,
	}}
	letter.ID = "record:" + strconv.FormatUint(xxh3.HashString(reject.Record), 36)
	if key := record.JoinKey(reject.Key); len(reject.Key) > 0 && !slices.Contains(reject.Key, "") && r.checkKey(key) == nil {
		letter.Key, letter.ID = strings.Clone(key), letterID(key)
	}
	return letter
}

func letterID(key string) string { return "key:" + key }
