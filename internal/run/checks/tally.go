// Package checks measures a load and compares it with a pipeline's limits and with what is live.
package checks

import (
	"maps"
	"slices"

	"feeder/internal/record"
	"feeder/internal/spec"
)

// Tally holds the exact counts over some of a load's rows. Tallies of shards add up.
type Tally struct {
	Valid   int64 `json:"valid"`
	Invalid int64 `json:"invalid"`
	// Filtered counts the rows that `where` left out.
	Filtered int64 `json:"filtered,omitempty"`
	// Nulls has one count per column. NaN counts as null.
	Nulls []int64 `json:"nulls"`
	// Values has one entry per column too.
	Values []ValueTally `json:"values,omitempty"`
	// Outside has an entry for each column with rows outside its range.
	Outside map[string]Outliers `json:"outside,omitempty"`
}

// Outliers counts the rows that break one column's range, and keeps the first.
type Outliers struct {
	Rows     int64  `json:"rows"`
	Position int64  `json:"position"`
	Value    string `json:"value"`
}

// Read returns the number of records seen.
func (t *Tally) Read() int64 { return t.Valid + t.Invalid + t.Filtered }

// Add folds in the tally of rows that come later in the source.
func (t *Tally) Add(later Tally) {
	t.Valid += later.Valid
	t.Invalid += later.Invalid
	t.Filtered += later.Filtered
	t.Nulls, t.Values = grown(t.Nulls, len(later.Nulls)), grown(t.Values, len(later.Values))
	for i, n := range later.Nulls {
		t.Nulls[i] += n
	}
	for i, values := range later.Values {
		t.Values[i].add(values)
	}
	for name, outliers := range later.Outside {
		t.addOutliers(name, outliers)
	}
}

// Clone returns a copy that shares no memory with t.
func (t *Tally) Clone() Tally {
	clone := *t
	clone.Nulls, clone.Values, clone.Outside = slices.Clone(t.Nulls), slices.Clone(t.Values), maps.Clone(t.Outside)
	return clone
}

func grown[T any](counts []T, columns int) []T {
	if missing := columns - len(counts); missing > 0 {
		return append(counts, make([]T, missing)...)
	}
	return counts
}

// count adds a valid row's values.
func (t *Tally) count(values []record.Value) {
	t.Valid++
	t.Nulls, t.Values = grown(t.Nulls, len(values)), grown(t.Values, len(values))
	for i, v := range values {
		counts := &t.Values[i]
		switch {
		case v.IsNull() || v.IsNaN():
			t.Nulls[i]++
		case counts.Varied && !v.Type().IsList() && !isEmpty(v):
			// Most values end here, with nothing left to learn from them.
		default:
			counts.count(v)
		}
	}
}

func (t *Tally) values(column int) ValueTally {
	if column >= len(t.Values) {
		return ValueTally{}
	}
	return t.Values[column]
}

// given counts a column's values that are not null, and filled those that are not empty either.
func (t *Tally) given(column int) int64  { return t.Valid - t.nulls(column) }
func (t *Tally) filled(column int) int64 { return t.given(column) - t.values(column).Empty }

// constant reports whether a column has filled values, and all were seen to be equal.
func (t *Tally) constant(column int) bool {
	same := t.values(column).Same
	return same > 0 && same == t.filled(column)
}

func (t *Tally) nulls(column int) int64 {
	if column >= len(t.Nulls) {
		return 0
	}
	return t.Nulls[column]
}

func (t *Tally) addOutliers(name string, later Outliers) {
	if t.Outside == nil {
		t.Outside = map[string]Outliers{}
	}
	if first, ok := t.Outside[name]; ok {
		first.Rows += later.Rows
		later = first
	}
	t.Outside[name] = later
}

// Meter counts rows of one schema into a Tally.
type Meter struct {
	ranges []columnRange
}

type columnRange struct {
	spec.Range
	name  string
	index int
}

// NewMeter returns a meter that watches the ranges in limits.
func NewMeter(schema record.Schema, limits spec.Validate) Meter {
	var m Meter
	for i, column := range schema {
		if r, ok := limits.Range[column.Name]; ok && column.Type.Elem().IsNumber() {
			m.ranges = append(m.ranges, columnRange{Range: r, name: column.Name, index: i})
		}
	}
	return m
}

// Count adds a valid row to t.
func (m Meter) Count(t *Tally, row record.Row) {
	t.count(row.Values)
	for _, r := range m.ranges {
		if v, found := r.outlier(row.Values[r.index]); found {
			t.addOutliers(r.name, Outliers{Rows: 1, Position: row.Position, Value: v.String()})
		}
	}
}

func (r columnRange) outlier(v record.Value) (record.Value, bool) {
	if !v.Type().IsList() {
		return v, r.excludes(v)
	}
	for elem := range v.Elements() {
		if r.excludes(elem) {
			return elem, true
		}
	}
	return v, false
}

func (r columnRange) excludes(v record.Value) bool {
	return !v.IsNull() && (r.Min != nil && v.Float() < *r.Min || r.Max != nil && v.Float() > *r.Max)
}
