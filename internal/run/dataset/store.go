// Package dataset is the contract of every store that publishes keyed rows a whole version
// at a time, and the reader that every consumer of one uses.
package dataset

import (
	"context"
	"errors"
	"time"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
)

var (
	// ErrNothingLive means that no version has been published.
	ErrNothingLive = errors.New("no version is live")
	// ErrVersionGone means that a version has been retired or has lost data.
	// It says nothing about whether a key exists: pin the live version again.
	ErrVersionGone = errors.New("the version is no longer in the store")
)

// Closed is the error of a write to a version that is no longer loading.
func Closed(version string) error {
	return fault.Superseded.Errorf("version %s takes no more writes: a rollback or another run got there first", version)
}

// Store holds the versions of one pipeline's rows. How rows are written is up to each kind.
//
// A publish calls BeginBatchUpdate, then writes concurrently from any worker, then calls
// Record, CommitBatchUpdate, Settle and Retire. Every call may be repeated, or arrive late
// from an attempt that was given up, without harm. An error with a fault.Kind is final;
// any other is worth a retry.
type Store interface {
	View
	Switcher

	// BeginBatchUpdate opens v for writing, or reopens an unfinished version of that id.
	// It refuses if v would not fit, or if the store might drop data to make room.
	BeginBatchUpdate(ctx context.Context, v catalog.Version) error
	// Count reports what the store really holds of a version.
	Count(ctx context.Context, version string) (Count, error)
	// Retire deletes the data of every retired version that readers have not used within retention.
	Retire(ctx context.Context, retention time.Duration) error
}

// Switcher is the part of a Store that concerns its catalog alone.
type Switcher interface {
	// Catalog returns the versions and their states as they are now.
	Catalog(ctx context.Context) (catalog.Catalog, error)
	// Record notes a filled version's checks, which make it ready or held.
	Record(ctx context.Context, version string, token catalog.FencingToken, review catalog.Review) error
	// CommitBatchUpdate makes a version live in one step.
	CommitBatchUpdate(ctx context.Context, req catalog.Commit) error
	// RollbackBatchUpdate makes an earlier version live in one step.
	RollbackBatchUpdate(ctx context.Context, req catalog.Rollback) error
	// Discard gives up a candidate, or switches back a commit that could not be confirmed.
	Discard(ctx context.Context, version string, token catalog.FencingToken) error
	// Settle makes a confirmed commit final, and retires all but keep earlier versions.
	Settle(ctx context.Context, version string, keep int) error
}

// View is the part of a Store that readers need.
type View interface {
	// Live returns the live version, or ErrNothingLive. The caller must not change it.
	Live(ctx context.Context) (*catalog.Version, error)
	// Read returns one entity per key, all from the given version, or ErrVersionGone.
	Read(ctx context.Context, version string, keys []string) ([]Entity, error)
}

// Entity is what a version holds for one key.
type Entity struct {
	Found bool
	// Position is where in the source the row came from.
	Position int64
	// Values follow the version's schema.
	Values []record.Value
}

// Count is what a store holds of one version.
type Count struct {
	// Rows counts distinct keys.
	Rows int64 `json:"rows"`
	// Duplicates counts rows that gave way to a later row with the same key.
	Duplicates int64 `json:"duplicates"`
	// Example is one of those rows, if there are any.
	Example Duplicate `json:"example,omitzero"`
}

// Duplicate is a row whose key came again.
type Duplicate struct {
	Key      string `json:"key"`
	Position int64  `json:"position"`
}
