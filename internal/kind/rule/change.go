package rule

import (
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"feeder/internal/record"
)

// MaxBatch is how many changes to put in a Batch, unless they are all of one message.
const MaxBatch = 500

// Change is a rule from the stream, and the offset of its message.
type Change struct {
	Rule   Rule  `json:"rule"`
	Offset int64 `json:"offset"`
}

// Batch is consecutive messages of one partition.
type Batch struct {
	// Part is "topic/partition", or empty to store no offset.
	Part string `json:"part,omitempty"`
	// Claim is that of the consumer which read the batch.
	Claim string `json:"claim,omitempty"`
	// From is the offset where the batch begins, and Next the one after its last message.
	From    int64    `json:"from,omitempty"`
	Next    int64    `json:"next"`
	Changes []Change `json:"changes,omitempty"`
}

// Applied accounts for every change of a batch.
type Applied struct {
	Written    int64 `json:"written"`
	Unchanged  int64 `json:"unchanged"`
	Superseded int64 `json:"superseded"`
	// Takedowns has the ids of those that were written.
	Takedowns []string `json:"takedowns,omitempty"`
}

// Envelope is what a message says about its records. It is zero for a snapshot.
type Envelope struct {
	Deleted bool
	Time    time.Time
	Columns Columns
}

// Columns knows what the values of a message's columns stand for.
type Columns interface {
	// Key returns a value as a key spells it.
	Key(column string, value gjson.Result) (gjson.Result, error)
	// Value returns a value that is ready to be parsed.
	Value(column string, value gjson.Result, as record.Type) (gjson.Result, error)
}

// Doubt tells the operator of a takedown that has one.
func Doubt(r Rule) string {
	return fmt.Sprintf("rule %.80q is in force, with no limit where its time cannot be read: %s", r.ID, r.Doubt)
}

const (
	// MaxGroup is how many pins, inserts and boosts a group may have, and how many rules a message with any of those.
	MaxGroup = 1000
	// ClockSlack is how far another system's clock may be ahead of ours.
	ClockSlack = 5 * time.Minute
)
