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
	// InOrListed is for a text column. It matches what In does, and any text that has one of ListMarks and so may list a value.
	// A store that cannot tell those apart matches more. The caller filters what comes back.
	InOrListed Op = "in or listed"
)

// ListMarks are the characters without which a filter does not read a text as a list.
const ListMarks = "|[{"

// Orders reports whether o is a comparison of order.
func (o Op) Orders() bool { return o == Less || o == AtMost || o == Greater || o == AtLeast }

// Condition is one comparison of a column. A null matches none but NotIn.
type Condition struct {
	Column string
	Op     Op
	Values []record.Value
}
