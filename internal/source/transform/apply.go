package transform

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

// compiled is a transform that is fitted to one schema.
type compiled struct {
	// read has the source's columns under their own names and final types, and schema those of them that are kept.
	read, schema record.Schema
	kept         []int
	keys         int
	edits        []edit
	tests        []test
	ownName      func(string) string
	zone         *time.Location
}

// An edit splits a column, fills it in, or both.
type edit struct {
	column    int
	separator string
	otherwise record.Value
}

func (s Transform) compile(want source.Want, from record.Schema) (*compiled, error) {
	m := &compiled{keys: len(want.Key), ownName: s.ownName, zone: s.Zone}
	for i, c := range from {
		c.Name = s.ownName(c.Name)
		if other := m.read.Index(c.Name); other >= 0 {
			return nil, fault.Config.Errorf("`rename:` gives columns %q and %q one name; "+
				"rename both, or name the columns to publish under `select:`", from[other].Name, from[i].Name)
		}
		e, err := s.editOf(&c, want)
		if err != nil {
			return nil, err
		}
		e.column = i
		if e.separator != "" || !e.otherwise.IsNull() {
			m.edits = append(m.edits, e)
		}
		m.read = append(m.read, c)
		if len(want.Select) == 0 || i < m.keys || slices.Contains(want.Select, c.Name) {
			m.schema, m.kept = append(m.schema, c), append(m.kept, i)
		}
	}
	for _, condition := range s.Where {
		t, err := newTest(condition, m.read, s.Zone)
		if err != nil {
			return nil, err
		}
		m.tests = append(m.tests, t)
	}
	return m, nil
}

// editOf also gives the column the type that it has after the edit.
func (s Transform) editOf(c *record.Column, want source.Want) (e edit, err error) {
	if e.separator = s.Split[c.Name]; e.separator != "" {
		c.Type = record.ListOf(cmp.Or(want.Declared[c.Name].Elem(), record.String))
	}
	text, ok := s.Default[c.Name]
	if !ok {
		return e, nil
	}
	if c.Type.Elem() == record.Unknown {
		var guess record.Guess
		guess.Add(text)
		if c.Type.IsList() {
			guess = record.Guess{}
			guess.AddJSON(gjson.Parse(text))
		}
		c.Type = cmp.Or(guess.Type(), record.String)
	}
	if e.separator != "" {
		e.otherwise, err = split(record.StringValue(text), e.separator, c.Type, s.Zone)
	} else {
		e.otherwise, err = record.Parse(text, c.Type, s.Zone)
	}
	if err != nil {
		return e, fault.Config.Errorf("default.%s: the column is %s, and %w", c.Name, c.Type, err)
	}
	return e, nil
}

// apply transforms a batch in place.
func (m *compiled) apply(batch *source.Batch) {
	for i := range batch.Rejects {
		reject := &batch.Rejects[i]
		reject.Column = m.ownName(reject.Column)
		for j, column := range reject.Unread {
			reject.Unread[j] = m.ownName(column)
		}
		m.applyToReject(reject)
	}
	rows := batch.Rows[:0]
	batch.Filtered = batch.Filtered[:0]
	for _, row := range batch.Rows {
		passes, column, err := m.applyToRow(row.Values)
		if err != nil {
			reject := source.Reject{
				Position: row.Position, Key: table.RejectKey(row.Values[:m.keys]), Column: column,
				Reason: fmt.Sprint(column, " ", err), Record: source.Excerpt(m.read, row.Values), Values: row.Values,
			}
			m.applyToReject(&reject)
			batch.Rejects = append(batch.Rejects, reject)
			continue
		}
		row.Values = m.keep(row.Values)
		if passes {
			rows = append(rows, row)
		} else {
			batch.Filtered = append(batch.Filtered, row)
		}
	}
	batch.Rows = rows
	batch.SortRejects()
}

// keep cuts a row down to the columns that are kept, in place.
func (m *compiled) keep(values []record.Value) []record.Value {
	for to, from := range m.kept {
		values[to] = values[from]
	}
	return values[:len(m.kept)]
}

// applyToReject transforms those of a record's cells that could be read, and notes whether they fail a test.
func (m *compiled) applyToReject(reject *source.Reject) {
	if reject.Values == nil {
		return
	}
	for _, e := range m.edits {
		name := m.read[e.column].Name
		if !slices.Contains(reject.Unread, name) && m.edit(e, reject.Values) != nil {
			reject.Values[e.column], reject.Unread = record.Value{}, append(reject.Unread, name)
		}
	}
	reject.Filtered = slices.ContainsFunc(m.tests, func(t test) bool {
		holds, err := t.holds(reject.Values)
		return err == nil && !holds && !slices.Contains(reject.Unread, t.Column)
	})
	reject.Values = m.keep(reject.Values)
}

// edit changes nothing if it fails, or if it is repeated.
func (m *compiled) edit(e edit, values []record.Value) (err error) {
	v := values[e.column]
	if e.separator != "" {
		if v, err = split(v, e.separator, m.read[e.column].Type, m.zone); err != nil {
			return err
		}
	}
	if (v.IsNull() || v.IsNaN()) && !e.otherwise.IsNull() {
		v = e.otherwise
	}
	values[e.column] = v
	return nil
}

func (m *compiled) applyToRow(values []record.Value) (passes bool, column string, _ error) {
	for _, e := range m.edits {
		if err := m.edit(e, values); err != nil {
			return false, m.read[e.column].Name, err
		}
	}
	// A row that one test leaves out need not be readable by another.
	var doubt error
	for _, t := range m.tests {
		holds, err := t.holds(values)
		if err == nil && !holds {
			return false, "", nil
		}
		if err != nil && doubt == nil {
			column, doubt = t.Column, err
		}
	}
	return true, column, doubt
}
