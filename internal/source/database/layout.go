package database

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
)

// layout says which columns a scan reads, and what each becomes.
type layout struct {
	// read has the schema's columns in order, and then the cursor if it is not among them.
	read   []column
	schema record.Schema
	// keys is how many columns the key has.
	keys int
	// cursor is the cursor's place in read, or -1.
	cursor int
	name   string
	zone   *time.Location
}

func (f *Feed) layOut(columns []column, want source.Want) (*layout, error) {
	l := &layout{cursor: -1, name: f.name, zone: f.zone}
	for _, name := range slices.Sorted(maps.Keys(want.Declared)) {
		if _, err := find(columns, name); err != nil {
			return nil, err
		}
	}
	others := want.Select
	if others == nil {
		for _, c := range columns {
			others = append(others, c.name)
		}
	}
	for i, name := range slices.Concat(want.Key, others) {
		if want.Loose && i >= len(want.Key) && indexOf(columns, name) < 0 {
			continue
		}
		c, err := find(columns, name)
		if err == nil && indexOf(l.read, name) < 0 {
			err = l.add(c, i < len(want.Key), want, name == f.cursor)
		}
		if err != nil {
			return nil, err
		}
	}
	if f.cursor == "" {
		return l, nil
	}
	cursor, err := f.cursorColumn(columns)
	if err != nil {
		return nil, err
	}
	if indexOf(l.read, f.cursor) < 0 {
		l.read = append(l.read, cursor)
	}
	l.cursor = indexOf(l.read, f.cursor)
	// Rows would carry marks that cannot be compared with the window's.
	if t, declared := want.Declared[f.cursor]; declared && t != cursor.naturalType() && t != record.String {
		return nil, fault.Config.Errorf("the cursor column %q is declared as %s, but has the type %s; "+
			"leave it undeclared, or convert it in a query",
			f.cursor, t, cursor.typeName)
	}
	return l, nil
}

func (l *layout) add(c column, isKey bool, want source.Want, isCursor bool) error {
	t := c.naturalType()
	declared, isDeclared := want.Declared[c.name]
	switch held := want.Held[c.name]; {
	case c.kind == unsupported:
		return fault.Config.Errorf("column %q has the type %s, which cannot be read; leave it out, or convert it in a query, with %s",
			c.name, c.typeName, c.conversion)
	case c.long && !isKey && !isDeclared && !want.Loose:
		return fault.Config.Errorf("column %q has the type %s; leave it out or, if it holds text or UUIDs, declare it string under columns",
			c.name, c.typeName)
	case isKey && (c.array || c.kind == document || c.kind.isVector()):
		return fault.Config.Errorf("column %q has the type %s, which cannot be a key; convert it to text in a query", c.name, c.typeName)
	case isKey:
		t, c.isKey = record.String, true
		l.keys++
	case isDeclared:
		t = declared
	case !isCursor && t.Elem().IsNumber() && held.Elem().IsNumber() && t.IsList() == held.IsList():
		t = held
	}
	l.read, l.schema = append(l.read, c), append(l.schema, record.Column{Name: c.name, Type: t})
	return nil
}

// order returns the places in read of the columns that pages are sorted by.
func (l *layout) order() []int {
	var order []int
	if l.cursor >= 0 {
		order = append(order, l.cursor)
	}
	for i := range l.keys {
		if i != l.cursor {
			order = append(order, i)
		}
	}
	return order
}

// size is about how many bytes a row takes once it is read.
func (l *layout) size(r row) (bytes int) {
	for i := range l.read {
		bytes += len(r[i].String)
		if l.read[i].kind == sparseVector {
			bytes += 4 * min(sparseDimensions(r[i].String), maxSparseDimensions)
		}
	}
	return bytes
}

// fill replaces the page's records with rows, which follow the given number of others.
func (l *layout) fill(page *source.Page, rows []row, before int64) {
	width := len(l.schema)
	page.Schema, page.Locate = l.schema, l.locate
	page.Rows, page.Rejects = page.Rows[:0], page.Rejects[:0]
	page.Cells = slices.Grow(page.Cells[:0], len(rows)*width)[:len(rows)*width]
	for i, r := range rows {
		position, values := before+int64(i)+1, page.Cells[i*width:(i+1)*width:(i+1)*width]
		if reject := l.convert(r, values); reject.Reason == "" {
			page.Rows = append(page.Rows, record.Row{Position: position, Values: values})
		} else {
			reject.Position, reject.Record = position, l.excerpt(r)
			reject.Keep(l.schema, values)
			reject.Key = source.KeyOf(reject.Values[:l.keys])
			page.Rejects = append(page.Rejects, reject)
		}
	}
}

func (l *layout) locate(position int64) string { return fmt.Sprintf("%s row %d", l.name, position) }

// convert fills values, and blames the cells that it cannot read.
func (l *layout) convert(r row, values []record.Value) (reject source.Reject) {
	for i, c := range l.schema {
		if i == l.cursor && l.read[i].kind.isTime() && isBlankTime(r[i].String) {
			values[i] = record.Value{}
			continue
		}
		var err error
		if values[i], err = l.read[i].value(r[i], c.Type, l.zone); err != nil {
			reject.Blame(c.Name, err)
		}
	}
	return reject
}

// excerpt shows a row as a JSON object of the server's own spellings.
func (l *layout) excerpt(r row) string {
	cut := func(s string) string { return strings.ToValidUTF8(s[:min(len(s), source.MaxExcerpt)], "") }
	schema, values := make(record.Schema, len(l.read)), make([]record.Value, len(l.read))
	for i, c := range l.read {
		schema[i] = record.Column{Name: c.name, Type: record.String}
		switch spelled := r[i].String; {
		case !r[i].Valid:
		case (c.kind == byteString || c.kind == packedVector) && !isText(spelled):
			values[i] = record.StringValue(cut(fmt.Sprintf("0x%.*x", source.MaxExcerpt, spelled)))
		default:
			values[i] = record.StringValue(cut(spelled))
		}
	}
	return source.Excerpt(schema, values)
}
