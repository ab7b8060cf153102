// Package catalog decides which version of a dataset is live. It does no I/O: a store
// keeps a Catalog beside its data and applies each change with a compare-and-set.
package catalog

import (
	"crypto/rand"
	"reflect"
	"strings"
	"time"

	"feeder/internal/record"
	"feeder/internal/run/checks"
	"feeder/internal/spec"
)

// State is where a version is in its life.
type State string

const (
	// Loading takes writes. A run that spent its budget leaves it for the next one to resume.
	Loading State = "loading"
	// Ready has passed its checks.
	Ready State = "ready"
	// Held has failed a check and waits for an operator.
	Held State = "held"
	// Live is what readers see.
	Live State = "live"
	// Standby was live before, and a rollback can return to it.
	Standby State = "standby"
	// Withdrawn was rolled back from, or was replaced before any run confirmed it. It stays until the next publish.
	Withdrawn State = "withdrawn"
	// Retired is being deleted.
	Retired State = "retired"
)

func (s State) isCandidate() bool { return s == Loading || s == Ready || s == Held }

// FencingToken numbers the holders of a pipeline's lease in order. The catalog refuses a change with a
// lower token than the highest that it has seen. Tokens are stored and sent under the name Turn.
type FencingToken int64

// Version is one load of a dataset, with all that a reader needs to make sense of it.
type Version struct {
	ID    string `json:"id"`
	State State  `json:"state"`
	// Turn is the fencing token of the run that loads it.
	Turn FencingToken `json:"turn"`
	// Base is the generation that the run saw at its start.
	Base int64 `json:"base"`

	Key    []string      `json:"key"`
	Schema record.Schema `json:"schema"`
	// Stored is the schema of the rows in the target, where those are not the source's rows.
	Stored record.Schema `json:"stored,omitempty"`
	// Vector describes the version's embeddings, if it has any or its manifest names a space.
	Vector spec.Vector `json:"vector,omitzero"`
	// Realtime is nil unless reads add events to the version.
	Realtime *Boundary `json:"realtime,omitempty"`
	Origin   Origin    `json:"origin"`
	// Size is fixed before the first write, and a store may derive its layout from it.
	Size Size `json:"size"`

	Review      Review    `json:"review,omitzero"`
	PublishedAt time.Time `json:"published_at,omitzero"`
	// LeftAt is when it last ceased to be live.
	LeftAt time.Time `json:"left_at,omitzero"`
	// Confirmed says that a run has seen readers get it.
	Confirmed bool `json:"confirmed,omitempty"`
}

// StoredSchema returns the schema of what a read of the version gives.
func (v *Version) StoredSchema() record.Schema {
	if v.Stored != nil {
		return v.Stored
	}
	return v.Schema
}

// repeats reports whether both versions hold the same rows, with their vectors in the same space.
// Another index is still a repeat, so that tuning one does not push out the data to roll back to.
func (v *Version) repeats(other Version) bool {
	return v.Origin.Content == other.Origin.Content && reflect.DeepEqual(v.Vector.Space, other.Vector.Space)
}

// Expired reports whether a version's data may go: it is retired, and has not served readers within retention.
func (v *Version) Expired(retention time.Duration) bool {
	return v.State == Retired && (retention == 0 || !v.Confirmed || time.Since(v.LeftAt) >= retention)
}

// Origin says what a version was made from.
type Origin struct {
	Input     string    `json:"input"`
	ReadyAt   time.Time `json:"ready_at,omitzero"`
	Partition time.Time `json:"partition,omitzero"`
	// Stamp, if it matches, proves without reading that Content matches too.
	Stamp string `json:"stamp"`
	// Content is equal for versions that hold the same rows.
	Content string `json:"content"`
	// Fingerprint is equal if, besides, coverage and limits are the same.
	Fingerprint string `json:"fingerprint"`
}

// Size is an estimate of a version, made before it is loaded.
type Size struct {
	Rows int64 `json:"rows"`
	// RowBytes is the mean size of a key and its packed row.
	RowBytes int64 `json:"row_bytes"`
}

// Review is what checking a loaded version found.
type Review struct {
	// Covers is the exclusive end of the time that the data covers, or zero if nothing says.
	Covers  time.Time      `json:"covers,omitzero"`
	Profile checks.Profile `json:"profile"`
	// Keys is how many keys the target held. Only for lists is that not the profile's rows.
	Keys        int64 `json:"keys"`
	DeadLetters int64 `json:"dead_letters,omitempty"`
	// Failed are the findings that hold, or held, the version.
	Failed checks.Findings `json:"failed,omitempty"`
}

// NewID returns an id that sorts by time and is not reused even if the store is wiped.
func NewID(now time.Time) string {
	return now.UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:5])
}
