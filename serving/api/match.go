package api

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"feeder/internal/kind/filter"
	"feeder/internal/record"
)

// Condition is a comparison that is bound to a column. Its Values have the column's element type, and are sorted.
// In with none matches nothing.
type Condition struct {
	filter.Condition
	index int
}

// Conditions are sorted by column, and then by Op.
type Conditions []Condition

// Match reports whether a row of the bound schema meets every condition. A list is In if any
// element is, and NotIn if none is. A text such as a|b or ["a","b"] is
// both itself and a list. Null and NaN meet only NotIn. A nil row meets no condition.
func (c Conditions) Match(row []record.Value) bool {
	for i := range c {
		if c[i].index >= len(row) || !c[i].Holds(row[c[i].index]) {
			return false
		}
	}
	return true
}

// Holds reports whether one cell meets the condition.
func (c *Condition) Holds(cell record.Value) bool {
	if !c.Op.Orders() {
		return c.hasAny(cell) == (c.Op == filter.In)
	}
	if cell.IsNull() || cell.IsNaN() {
		return false
	}
	order := compare(c.Values[0], cell)
	switch c.Op {
	case filter.Less:
		return order > 0
	case filter.AtMost:
		return order >= 0
	case filter.Greater:
		return order < 0
	default:
		return order <= 0
	}
}

func (c *Condition) hasAny(cell record.Value) bool {
	if !cell.Type().IsList() && c.has(cell) {
		return true
	}
	if cell.Type() == record.String && strings.ContainsAny(cell.Text(), filter.ListMarks) {
		cell = record.Listed(cell)
	}
	if !cell.Type().IsList() {
		return false
	}
	for element := range cell.Elements() {
		if c.has(element) {
			return true
		}
	}
	return false
}

func (c *Condition) has(cell record.Value) bool {
	if cell.IsNull() {
		return false
	}
	_, found := slices.BinarySearchFunc(c.Values, cell, compare)
	return found
}

// compare orders a filter's value and a cell of its type.
func compare(value, cell record.Value) int {
	switch value.Type() {
	case record.String:
		return strings.Compare(value.Text(), cell.Text())
	case record.Float:
		return compareFloat(value.Float(), cell)
	case record.Timestamp:
		return value.Time().Compare(cell.Time())
	default:
		return cmp.Compare(value.Int(), cell.Int())
	}
}

// compareFloat takes a float32 for the digits that it prints with, so that 0.1 equals 0.1.
// That can only matter where the value rounds to the cell.
func compareFloat(value float64, cell record.Value) int {
	f := cell.Float()
	if cell == record.Float32Value(float32(value)) {
		var digits [32]byte
		f, _ = strconv.ParseFloat(string(strconv.AppendFloat(digits[:0], f, 'e', -1, 32)), 64)
	}
	return cmp.Compare(value, f)
}
