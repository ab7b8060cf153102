// Package docstore is the contract of a store that keeps a tags pipeline's documents. Package storetest checks it.
package docstore

import (
	"context"
	"errors"
	"iter"

	"feeder/internal/fault"
	"feeder/internal/record"
)

var (
	// ErrNothingLive means that readers see none of the store's indices.
	ErrNothingLive = errors.New("no index is live")
	// ErrIndexGone means that an index was dropped, or was replaced by one that is not the store's.
	ErrIndexGone = fault.Corrupt.Errorf("the index was deleted or replaced")
)

// Store is the indices of one pipeline. It is safe for concurrent use, and every call may be repeated.
// An error with a fault.Kind is final, and any other is worth a retry.
//
// A run calls Stamps, AddColumns, Write and Confirm for each chunk. A rebuild calls Create before those, and Switch after.
type Store interface {
	Indices
	Writer
	Inspector
	Reader
}

// Indices makes and drops indices, and chooses the one that readers see.
type Indices interface {
	// Alias returns the name under which other clients find the live index.
	Alias() string
	// Indices lists the store's own indices by rising id. One that somebody deleted and made again
	// is not among them. One in a newer format is fault.Refused.
	Indices(ctx context.Context) ([]Index, error)
	// Create makes an index that has no columns and is not live, or returns the one that an earlier call made.
	// The settings are the pipeline's index_settings.
	Create(ctx context.Context, id, shape string, settings map[string]string) (Index, error)
	// Switch makes an index the only live one, in one step. from is the id of the live index, or
	// empty if none is. If that is no longer so, the error is fault.Superseded.
	Switch(ctx context.Context, from, to string) error
	// Drop deletes an index, if the store has it. The live one is fault.Refused.
	// The caller must not Switch to the same index meanwhile.
	Drop(ctx context.Context, id string) error
}

// Writer fills an index. Each write has a sequence number, and a key keeps the document with the highest.
type Writer interface {
	// CheckKey says why a key cannot be a document's id, if it cannot. The empty key and ProbeKey never can. It makes no call.
	CheckKey(key string) error
	// AddColumns maps the columns, except those whose type, or whose elements' type, is Unknown.
	// A column that the index has with another type is fault.Refused.
	AddColumns(ctx context.Context, id string, columns record.Schema) error
	// Write stores docs, whose keys must be distinct, wherever the index has no higher seq. A repeat gives
	// the same result. After an error, any of the documents may have been stored.
	//
	// progress, unless nil, is told how many documents are settled whenever that number rises.
	// It may be called from other goroutines, one call at a time, and never after Write has returned.
	Write(ctx context.Context, id string, seq int64, docs []Document, progress func(done int)) (Written, error)
	// Confirm shows by search that a Write has arrived. It stores the probe with seq, and then must find the probe,
	// exactly applied documents and tombstones with seq, and each of sample as it is. If the index is live,
	// readers must see the sample's live documents and not the rest.
	//
	// A difference is fault.Corrupt. If a higher seq has been confirmed, the error is fault.Superseded.
	Confirm(ctx context.Context, id string, seq int64, applied int, sample []Document) error
}

// Inspector tells a run what an index holds. All but Latest see every earlier write, confirmed or not.
type Inspector interface {
	// Stamps returns a stamp for each key, in order. progress, unless nil, is told from time to time how many keys are done.
	Stamps(ctx context.Context, id string, keys []string, progress func(done int)) ([]Stamp, error)
	// Scan yields every document and tombstone, in the byte order of their keys.
	// It is no snapshot: a write made meanwhile may or may not show. An error ends it.
	Scan(ctx context.Context, id string) iter.Seq2[Stamp, error]
	// Absent yields the documents and tombstones of the index from whose keys the index in has neither. They have
	// only Key, Found and Deleted. progress is told from time to time how many documents of both have been read.
	Absent(ctx context.Context, from, in string, progress func(done int)) iter.Seq2[Stamp, error]
	Stats(ctx context.Context, id string) (Stats, error)
	// AnyFilled reports whether the live document of any of the keys has a value in the column. An empty list is no value.
	AnyFilled(ctx context.Context, id, column string, keys []string) (bool, error)
	// Latest returns the keys of up to limit live documents, those that were written last.
	Latest(ctx context.Context, id string, limit int) ([]string, error)
}

// Reader is the part of a Store that serving needs. It sees every write that has been confirmed.
type Reader interface {
	// Get returns an entity for each key, in order, all from the live index, and the id of that index.
	Get(ctx context.Context, keys []string) (indexID string, entities []Entity, err error)
	// Pin returns the live index, or ErrNothingLive.
	Pin(ctx context.Context) (Pin, error)
	// Search asks the pinned index, whether or not it is still live. The best hit comes first.
	Search(ctx context.Context, pin Pin, q Query) ([]Hit, error)
	// States returns the presence of each key in the pinned index.
	States(ctx context.Context, pin Pin, keys []string) ([]Presence, error)
	// Some returns the keys of up to limit live documents in the pinned index.
	Some(ctx context.Context, pin Pin, limit int) ([]string, error)
}
