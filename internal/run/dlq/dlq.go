// Package dlq describes dead letters: the records that a pipeline has set aside. The ledger stores them.
package dlq

import (
	"maps"
	"slices"
	"time"

	"feeder/internal/source"
)

// DeadLetter is a record that a load set aside.
type DeadLetter struct {
	Position int64 `json:"position"`
	// Place is the file and the line or row.
	Place string `json:"place"`
	// Key is empty if it could not be read.
	Key    string `json:"key,omitempty"`
	Column string `json:"column,omitempty"`
	Reason string `json:"reason"`
	// Record is the record as the source has it, cut short if it is long.
	Record string `json:"record,omitempty"`
}

func (d DeadLetter) String() string { return d.Place + ": " + d.Reason }

// Letter is a sync's dead letter. It stands for its key until a good row replaces it or the row is gone.
type Letter struct {
	DeadLetter
	// ID is made from the row's key, or from the record where it has none.
	ID string      `json:"id"`
	At source.Mark `json:"cursor,omitzero"`
	// Future says that the row is dated in the future, so the cursor has not passed it.
	Future bool `json:"future,omitempty"`
	// Scan is the last that met the row.
	Scan string `json:"scan"`
	// Held letters belong to a chunk that waits for approval.
	Held bool `json:"held,omitempty"`
	// Dropped letters are kept unlisted, so that reading the overlap does not bring them back.
	Dropped bool `json:"dropped,omitempty"`
}

// Letters are a sync's dead letters by their ID.
type Letters map[string]Letter

// Listed returns those that have not been dropped, in the order of their IDs.
func (ls Letters) Listed() []Letter {
	var listed []Letter
	for _, id := range slices.Sorted(maps.Keys(ls)) {
		if !ls[id].Dropped {
			listed = append(listed, ls[id])
		}
	}
	return listed
}

// StreamLetter is a message, or a row of a real-time partition, that was set aside.
// Its Place names it, so filing it again replaces it. For a message, Position is the offset.
type StreamLetter struct {
	DeadLetter
	Arrival time.Time `json:"arrival"`
	// Message is kept, if it is short enough, so that it can be replayed after Kafka has dropped it.
	Message []byte `json:"message,omitempty"`
}
