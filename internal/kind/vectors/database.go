package vectors

import (
	"context"
	"errors"

	"feeder/internal/kind/filter"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
)

var (
	// ErrNoCollection means that the database has no collection for a version.
	ErrNoCollection = errors.New("no such collection")
	// ErrNotLoaded means that the collection must be loaded before it can be read.
	ErrNotLoaded = errors.New("the collection is not loaded")
)

// Database is one pipeline's part of a vector database, with a collection for each version. It is safe for concurrent use,
// and every call may be repeated. An error with a fault.Kind is final, and any other is worth a retry. Package storetest checks it.
//
// A publish calls Create, writes batches from any worker, and then calls Build, Load and Expose.
type Database interface {
	Names
	Builder
	Searcher
	Publisher
}

// Names is what operators and other clients call things.
type Names interface {
	// Product is the database's own name, for messages.
	Product() string
	CollectionName(version string) string
	// Alias returns the name under which other clients find the live collection.
	Alias() string
}

// Builder makes and removes collections.
type Builder interface {
	// Create makes an empty collection, unless v has one already.
	Create(ctx context.Context, v *catalog.Version) error
	// Conform rewrites a row's scalar fields, which are all but values[vector], to exactly what Read will
	// give back. For a row that cannot be stored it returns a column and its problem. It makes no call.
	Conform(schema record.Schema, vector int, values []record.Value) (column int, problem string)
	// NewBatch returns an empty batch. With replace, its rows take the place of any that have their keys. Without it,
	// a key may be stored twice. waiting is told whenever a write waits for the server's rate limit.
	NewBatch(v *catalog.Version, replace bool, waiting Progress) Batch
	// Build indexes a filled collection. An index that cannot be built is a fault.Config.
	Build(ctx context.Context, v *catalog.Version, progress Progress) error
	// Deduplicate leaves one copy of each row in a loaded collection that nobody else uses.
	// The copies are identical, and no row has a position above lastPosition.
	Deduplicate(ctx context.Context, v *catalog.Version, lastPosition int64, progress Progress) error
	// Load returns once all of a built collection can be searched.
	Load(ctx context.Context, version string, progress Progress) error
	// Release takes a collection out of memory, and Drop deletes it. Both succeed if it is not there.
	Release(ctx context.Context, version string) error
	Drop(ctx context.Context, version string) error
	// Versions lists those that have a collection, in rising order.
	Versions(ctx context.Context) ([]string, error)
}

// Batch collects rows for one write. It is for one goroutine at a time.
type Batch interface {
	// Add copies a row, whose values follow the version's schema and have passed Conform.
	Add(row record.Row)
	// Full reports whether there is enough for an efficient write.
	Full() bool
	// Write returns once every row is acknowledged, and leaves the batch empty. After an error, any of them may be stored.
	Write(ctx context.Context) error
}

// Progress is called on the caller's goroutine whenever the server answers. The text changes only when the server has got further.
type Progress func(doing string)

// Searcher reads a loaded collection. It fails with ErrNotLoaded or ErrNoCollection if there is none.
type Searcher interface {
	// Count counts a key as often as it is stored, and sees every earlier write.
	Count(ctx context.Context, v *catalog.Version) (int64, error)
	// Read returns one entity per key, in order, and sees every earlier write.
	Read(ctx context.Context, v *catalog.Version, keys []string) ([]dataset.Entity, error)
	// Search returns the hits for each of the request's vectors, nearest first. A filter that it cannot apply is a fault.Config.
	Search(ctx context.Context, v *catalog.Version, q Request) ([][]Hit, error)
	// CountMatching counts the rows that pass a request's Where and Exclude.
	CountMatching(ctx context.Context, v *catalog.Version, q Request) (int64, error)
	// ReadMatching yields those rows, without using the index. The caller should count them first.
	ReadMatching(ctx context.Context, v *catalog.Version, q Request, yield func(key string, vector []float32)) error
}

// Request asks for the rows nearest to each of its vectors.
type Request struct {
	Vectors [][]float32
	Limit   int
	// Where must all hold. It may name the key and the scalar fields.
	Where []filter.Condition
	// Exclude lists keys to leave out.
	Exclude []string
	// Breadth, if set, makes the index look at so many rows, or at as many as it can.
	Breadth int
	// Strong makes the search see every earlier write, at the cost of a wait.
	Strong bool
}

// Hit is a row that a search found.
type Hit struct {
	Key string
	// Score is higher for a nearer row, as that of Nearness is.
	Score float32
}

// Publisher shows one version to other clients, by whatever means the database has. Feeder's own readers never go by that.
type Publisher interface {
	// Exposed returns what other clients find, or the zero Target.
	Exposed(ctx context.Context) (Target, error)
	// Expose has them find a version's collection, whatever they found before.
	Expose(ctx context.Context, version string) error
	// Withdraw has them find nothing.
	Withdraw(ctx context.Context) error
	// Answering searches for an item of v as they do. It returns the one of kept that answered, or "" if another did.
	Answering(ctx context.Context, v *catalog.Version, item Sampled, kept []catalog.Version) (version string, err error)
}

// Target is the collection that other clients find.
type Target struct {
	Collection string
	// Version is empty if the collection is not this pipeline's.
	Version string
}
