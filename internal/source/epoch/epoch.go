// Package epoch gives each timestamp column of any source one unit for its numbers.
//
// A reader sees one cell at a time, and cannot know that unit. So it is asked for
// such columns as they come, and they become times here.
package epoch

import (
	"maps"
	"slices"
	"time"

	"feeder/internal/record"
	"feeder/internal/source"
)

// Columns says how one source's timestamp columns are read. All names are the source's own.
type Columns struct {
	// Units are those that the pipeline states.
	Units map[string]record.EpochUnit
	// Split has the separators of the columns whose text is a list.
	Split map[string]string
	// Times names further columns that hold times, and Optional says that an input may lack those and the ones in Units.
	Times    map[string]record.Type
	Optional bool
	// Cursor names a column that the source itself must read as a time.
	Cursor string

	// HasNulls says that the source takes the setting `nulls`.
	HasNulls bool

	Dates record.DateOrder
	Zone  *time.Location
}

// types returns the columns that are wanted as times, or as lists of them.
func (c Columns) types(want source.Want) map[string]record.Type {
	types := map[string]record.Type{}
	for name := range c.Units {
		types[name] = record.Timestamp
		if c.Split[name] != "" || want.Held[name].IsList() {
			types[name] = record.ListOf(record.Timestamp)
		}
	}
	maps.Copy(types, c.Times)
	maps.Copy(types, want.Declared)
	maps.DeleteFunc(types, func(name string, t record.Type) bool {
		unread := len(want.Select) > 0 && !slices.Contains(want.Select, name)
		return t.Elem() != record.Timestamp || unread || name == c.Cursor || slices.Contains(want.Key, name)
	})
	return types
}

// Inner returns what to ask of the source, so that it leaves its numbers as they are.
func (c Columns) Inner(want source.Want) source.Want {
	types := c.types(want)
	if len(types) == 0 {
		return want
	}
	inner := want
	inner.Declared, inner.Held = map[string]record.Type{}, map[string]record.Type{}
	maps.Copy(inner.Declared, want.Declared)
	maps.Copy(inner.Held, want.Held)
	for _, name := range slices.Sorted(maps.Keys(types)) {
		delete(inner.Declared, name)
		inner.Held[name] = record.String
		if !c.Optional && len(want.Select) == 0 {
			inner.Also = append(slices.Clip(inner.Also), name)
		}
	}
	return inner
}

// asText is Inner for parts that do not agree on those columns' types.
func (c Columns) asText(want source.Want) source.Want {
	inner := c.Inner(want)
	for name, t := range c.types(want) {
		inner.Declared[name] = record.String
		if t.IsList() && c.Split[name] == "" {
			inner.Declared[name] = record.ListOf(record.String)
		}
	}
	return inner
}

// pending returns the columns of schema that the source has not made times itself.
func (c Columns) pending(want source.Want, schema record.Schema) []source.TimeColumn {
	var pending []source.TimeColumn
	types := c.types(want)
	for place, column := range schema {
		if to, wanted := types[column.Name]; wanted && column.Type != to {
			pending = append(pending, source.TimeColumn{Place: place, From: column.Type, To: to, Epoch: record.StatedEpoch(c.Units[column.Name])})
		}
	}
	return pending
}

// withTimes returns the schema that the columns have once they are converted.
func withTimes(schema record.Schema, times []source.TimeColumn) record.Schema {
	schema = slices.Clone(schema)
	for _, t := range times {
		schema[t.Place].Type = t.To
	}
	return schema
}
