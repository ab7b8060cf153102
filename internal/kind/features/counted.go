package features

import (
	"time"

	"feeder/internal/run/catalog"
)

// Counted names the increments that one real-time partition has given to one stored sum column of a target.
type Counted struct {
	Target    string    `json:"target"`
	Column    string    `json:"column"`
	Partition time.Time `json:"partition"`
	// Values says that it names the latest and recent values instead. Column is then the tag of their reading.
	Values bool `json:"values,omitempty"`
	// Name is the partition's.
	Name string `json:"name"`
	// Differs has the buckets in which the partition no longer holds what was counted.
	Differs []catalog.Bucket `json:"differs,omitempty"`
}

// Fingerprint stands for an increment that was counted.
type Fingerprint struct {
	// ID is a hash of what tells it from a repeat, and Effect one of its key, its delta and the span in which it happened.
	ID, Effect uint64
	Bucket     catalog.Bucket
}

// Given has the fingerprints of latest and recent values that a partition has given to a key.
type Given struct {
	Key    string
	Values []uint64
}
