// Package filter is how a search of tags or vectors is narrowed, in terms that belong to no store.
package filter

import "feeder/internal/record"

// Op is how a Condition compares a column with its values.
type Op string

// The comparisons. Those of order take one value, and the others any number.
const (
	In      Op = "in"
	NotIn   Op = "not in"
	Less    Op = "<"
	AtMost  Op = "<="
	Greater Op = ">"
	AtLeast Op = ">="
	// ContainsAny is for a list column of vectors, and the only one that is.
	ContainsAny Op = "contains any of"
)

// Condition is one comparison of a column. A null matches none but NotIn.
type Condition struct {
	Column string
	Op     Op
	Values []record.Value
}
