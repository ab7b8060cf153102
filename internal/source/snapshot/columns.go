package snapshot

import (
	"cmp"

	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

// columns are those of all pages, in order of appearance, each with a type that covers them all.
type columns struct {
	names []string
	types map[string]record.Type
}

func (c *columns) merge(page record.Schema) {
	if c.types == nil {
		c.types = map[string]record.Type{}
	}
	for _, column := range page {
		before, known := c.types[column.Name]
		if !known {
			c.names = append(c.names, column.Name)
		}
		c.types[column.Name] = widen(before, column.Type)
	}
}

func widen(a, b record.Type) record.Type {
	if both, ok := table.Unify(a, b); ok {
		return both
	}
	if a.IsList() && b.IsList() {
		return record.ListOf(record.String)
	}
	return record.String
}

func (c *columns) settle(want source.Want, name string, empty bool) (record.Schema, error) {
	if empty {
		return table.EmptySchema(want), nil
	}
	required := want
	if len(want.Select) > 0 {
		// A feed does not show the columns that were not selected.
		required.Declared = nil
	}
	chosen, err := table.Choose(required, name, c.names)
	if err != nil {
		return nil, err
	}
	schema := make(record.Schema, len(chosen))
	for i, column := range chosen {
		// A feed without types of its own has applied the live ones already.
		schema[i] = record.Column{Name: column, Type: cmp.Or(table.SettleTyped(want, column, c.types[column]), want.Held[column])}
	}
	return schema, nil
}
