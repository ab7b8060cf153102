package docstore

import (
	"strconv"
	"time"

	"feeder/internal/kind/filter"
	"feeder/internal/record"
)

// Pin names the live index and the last write that was confirmed in it. It is no snapshot: a search
// through it sees at least that write, and maybe later ones.
type Pin struct {
	// Index is an Index's ID.
	Index string `json:"index"`
	Seq   int64  `json:"seq"`
	// Columns are shared between pins, and must not be changed.
	Columns record.Schema `json:"columns"`
	// At is when the source was read for that write, which is what a sequence number tells. It is zero if there was none.
	At time.Time `json:"at,omitzero"`
}

// Version differs between two pins if a write was confirmed, or another index went live, between them.
func (p Pin) Version() string { return p.Index + "." + strconv.FormatInt(p.Seq, 10) }

// Query asks for the live documents that have any of Tags in any of Columns.
type Query struct {
	Columns, Tags []string
	// OrderBy is a column. Of equal matches, the one with the highest value comes first, and then the lowest key.
	OrderBy string
	// Limit counts as 10,000 if it is more.
	Limit int
	// Where must all hold. A list matches if any element does, or for NotIn if none is among the values.
	// A column that the index lacks counts as null. Times are compared to the millisecond.
	Where   []filter.Condition
	Exclude []string
}

// Hit is a document that matches. Each matching tag adds to its score: in a column of text, more if the tag is rare.
type Hit struct {
	Key   string
	Score float64
}

// Presence is what an index knows of a key.
type Presence uint8

// The presences.
const (
	Absent Presence = iota
	Live
	Deleted
)
