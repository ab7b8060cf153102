package features

import (
	"context"
	"crypto/rand"
	"maps"
	"time"
)

// TrailStore lets a writer find out that the store has lost some of its events, and from where to read them again.
//
// A store keeps events in shards, and a failover or a restore may take any of them back in time without the others.
// So each shard has its own mark of how much of the source it holds. Between two marks a writer leaves a trail:
// each write to a shard is a step that the shard notes with the events, and only if it has noted the step before.
type TrailStore interface {
	// OpenTrail makes a new trail the only one of its part, and returns the mark that every shard has reached.
	OpenTrail(ctx context.Context, trail Trail) (Mark, error)
	// Append is RealtimeUpdate on a trail, which it moves on. Calls on one trail must not overlap.
	Append(ctx context.Context, trail *Trail, events []Event) ([]Outcome, error)
	// Checkpoint stores the mark in each shard that has every step of the trail, and reports whether all have.
	// If not, no later checkpoint succeeds: open a new trail, and read on from the mark that is returned.
	Checkpoint(ctx context.Context, trail Trail, mark Mark) (whole bool, err error)
	// AwaitReplicas returns once no failover can lose what has been written so far.
	AwaitReplicas(ctx context.Context) error
}

// Trail is one writer's run of writes for one part of the source.
type Trail struct {
	Part, ID string
	// Calls counts the calls of Append, failed ones included, and Last has the last step in each shard.
	Calls int64
	Last  []int64
}

// NewTrail returns a trail that has yet to be opened.
func NewTrail(part string) Trail { return Trail{Part: part, ID: rand.Text()} }

// Mark says how much of a part of the source is held. The zero Mark vouches for nothing.
type Mark struct {
	// Epoch changes when offsets may have come to mean something else, as in a topic that was made anew.
	Epoch string `json:"epoch"`
	// Offsets has, for each column, the offset before which it lacks nothing.
	Offsets map[string]int64 `json:"offsets"`
	// Newest is the latest event time before the least of them.
	Newest time.Time `json:"newest,omitzero"`
}

// Common returns what both marks vouch for.
func (m Mark) Common(other Mark) Mark {
	if m.Epoch != other.Epoch {
		return Mark{}
	}
	m.Offsets = maps.Clone(m.Offsets)
	for column, offset := range m.Offsets {
		if theirs, known := other.Offsets[column]; known {
			m.Offsets[column] = min(offset, theirs)
		} else {
			delete(m.Offsets, column)
		}
	}
	if other.Newest.Before(m.Newest) {
		m.Newest = other.Newest
	}
	return m
}
