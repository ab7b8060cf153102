package vectors

import (
	"fmt"
	"math"

	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
)

// MinDimension is the least that every Database takes.
const MinDimension = 2

// Dimension returns the commonest length of the vectors in a column of rows. Usual, if
// it is not zero, wins a tie and stands in where there is no vector.
func Dimension(rows []record.Row, column, usual int) int {
	counts, best := map[int]int{}, usual
	for _, row := range rows {
		if n := row.Values[column].Len(); n >= MinDimension && n <= spec.MaxDimension {
			counts[n]++
			if counts[n] > counts[best] || n == usual && counts[n] == counts[best] {
				best = n
			}
		}
	}
	return best
}

// Rule decides whether a row can be indexed. It is used by one goroutine at a time.
type Rule struct {
	db      Builder
	schema  record.Schema
	column  int
	space   spec.Space
	scratch []float32
}

// Rule returns the rule for a version's rows.
func (s *Store) Rule(v *catalog.Version) *Rule {
	return &Rule{db: s.db, schema: v.Schema, column: v.Schema.Index(v.Vector.Column), space: v.Vector.Space}
}

// Conform rewrites a row's values to what reading them back will give, or else says which
// column keeps it out, and why. It never pads or cuts a vector.
func (r *Rule) Conform(values []record.Value) (column int, problem string) {
	v := values[r.column]
	switch {
	case v.IsNull():
		return r.column, "is empty"
	case v.Len() != r.space.Dimension:
		return r.column, fmt.Sprintf("has length %d, not %d", v.Len(), r.space.Dimension)
	}
	r.scratch = v.AppendVector(r.scratch[:0])
	// One sum shows any NaN or infinity, and any vector whose length a database would find to be one, or zero.
	switch squared := dot(r.scratch, r.scratch); {
	case squared-squared != 0:
		return r.column, explain(v)
	case squared == 0 && r.space.Metric == spec.Cosine:
		return r.column, "is a zero vector, which has no direction under cosine"
	}
	column, problem = r.db.Conform(r.schema, r.column, values)
	if problem == "" && !v.IsVector() {
		values[r.column] = record.VectorValue(r.scratch)
	}
	return column, problem
}

func explain(v record.Value) string {
	n := 0
	for elem := range v.Elements() {
		n++
		switch {
		case elem.IsNull():
			return fmt.Sprintf("has a null or NaN as element %d", n)
		case elem.IsNaN():
			return fmt.Sprintf("has NaN as element %d", n)
		case math.IsInf(elem.Float(), 0):
			return fmt.Sprintf("has infinity as element %d", n)
		}
	}
	return "has numbers too large for float32 arithmetic"
}
