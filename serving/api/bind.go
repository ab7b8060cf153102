package api

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"feeder/internal/kind/filter"
	"feeder/internal/record"
)

// Bind gives the filters the types of a schema's columns. Equal filters give equal Conditions.
func (f Filters) Bind(schema record.Schema) (Conditions, *Problem) {
	if len(f) == 0 {
		return nil, nil
	}
	var conditions Conditions
	for _, column := range slices.Sorted(maps.Keys(f)) {
		index := schema.Index(column)
		if index < 0 {
			return nil, unknownColumn(column, schema)
		}
		clauses, p := parseFilter(column, gjson.ParseBytes(f[column]))
		if p != nil {
			return nil, p
		}
		slices.SortFunc(clauses, func(a, b clause) int { return cmp.Compare(a.op, b.op) })
		for _, c := range clauses {
			op, values, p := c.bind(schema[index].Type)
			if p != nil {
				return nil, p
			}
			if op != filter.NotIn || len(values) > 0 {
				conditions = append(conditions, Condition{filter.Condition{Column: column, Op: op, Values: values}, index})
			}
		}
	}
	return conditions, nil
}

func unknownColumn(column string, schema record.Schema) *Problem {
	if len(schema) == 0 {
		return Invalid("filters.%s: items have no columns to filter by", quotable(column))
	}
	return Invalid("filters.%s: is not a column of the items; the columns are %s", quotable(column), strings.Join(schema.Names(), ", "))
}

func (c clause) bind(column record.Type) (filter.Op, []record.Value, *Problem) {
	if c.op.Orders() && (column.IsList() || column == record.Bool) {
		return "", nil, Invalid("%s: a column of type %s has no order; use in or not_in", c.field, column)
	}
	// A column with no type has held only nulls, which no value matches.
	if column.Elem() == record.Unknown {
		if c.op == filter.NotIn {
			return filter.NotIn, nil, nil
		}
		return filter.In, nil, nil
	}
	values := make([]record.Value, len(c.values))
	for i, given := range c.values {
		value, err := record.ParseJSON(given, column.Elem(), nil)
		if err != nil && column == record.Int64 && c.op.Orders() {
			if whole, ok := wholeBound(c.op, given); ok {
				value, err = whole, nil
			}
		}
		if err != nil {
			return "", nil, Invalid("%s: %v", c.field, err)
		}
		if value.IsNull() || value.Type() == record.Float && math.IsInf(value.Float(), 0) {
			return "", nil, mistyped(c.field, "a value of type "+column.Elem().String(), given)
		}
		values[i] = value
	}
	slices.SortFunc(values, compare)
	return c.op, slices.Compact(values), nil
}

// wholeBound returns the integer that admits the same integers as a bound with a fraction does.
func wholeBound(op filter.Op, given gjson.Result) (record.Value, bool) {
	bound, err := record.ParseJSON(given, record.Float, nil)
	f := bound.Float()
	if err != nil || f == math.Trunc(f) {
		return record.Value{}, false
	}
	if op == filter.Greater || op == filter.AtMost {
		return record.IntValue(int64(math.Floor(f))), true
	}
	return record.IntValue(int64(math.Ceil(f))), true
}
