// Package vectors keeps a pipeline's embeddings: a collection per version in a Database, and in
// a CatalogStore which of them is live. An alias has no compare-and-set and cannot be
// pinned, so readers go by the catalog, and the alias follows it for other clients.
package vectors

import (
	"context"
	"errors"
	"fmt"

	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
)

// CatalogStore keeps a pipeline's catalog and its emergency samples. It is apart from the Database, so it outlasts an outage of that.
type CatalogStore interface {
	dataset.Switcher
	// Live is that of a dataset.View.
	Live(ctx context.Context) (*catalog.Version, error)
	// Version returns a version's unchanging description, or dataset.ErrVersionGone.
	Version(ctx context.Context, id string) (*catalog.Version, error)
	// Update applies change to the catalog, by a compare-and-set.
	Update(ctx context.Context, change func(*catalog.Catalog) error) error
	// Forget removes a retired version from the catalog.
	Forget(ctx context.Context, version string) error

	PutSample(ctx context.Context, version string, packed []byte) error
	// GetSample returns what PutSample stored, or dataset.ErrVersionGone.
	GetSample(ctx context.Context, version string) (packed string, err error)
	// ListSamples returns the versions that have one.
	ListSamples(ctx context.Context) ([]string, error)
	DropSample(ctx context.Context, version string) error
}

// Store is one pipeline's vectors. It is safe for concurrent use.
type Store struct {
	CatalogStore
	Names
	db Database
	// behind, if set, reports whether the catalog is known to have gone back in time.
	behind func(context.Context) (bool, error)
}

var _ dataset.Store = (*Store)(nil)

// New makes no call.
func New(db Database, versions CatalogStore) *Store {
	return &Store{CatalogStore: versions, Names: db, db: db}
}

// Doubting returns the same store, whose alias does not follow the catalog while behind reports that this has gone back in time.
func (s *Store) Doubting(behind func(context.Context) (bool, error)) *Store {
	doubting := *s
	doubting.behind = behind
	return &doubting
}

// Load returns once a version can be searched. It is quick if the version is loaded already.
func (s *Store) Load(ctx context.Context, v *catalog.Version, progress Progress) error {
	return gone(s.db.Load(ctx, v.ID, progress))
}

// loaded runs read, and loads the collection first if it finds that necessary, as after a restart of the database.
func loaded[T any](ctx context.Context, s *Store, v *catalog.Version, read func() (T, error)) (T, error) {
	result, err := read()
	if errors.Is(err, ErrNotLoaded) {
		if err = s.Load(ctx, v, func(string) {}); err != nil {
			return result, fmt.Errorf("collection %s was not loaded, and is being loaded again: %w", s.CollectionName(v.ID), err)
		}
		result, err = read()
	}
	return result, gone(err)
}

func gone(err error) error {
	if errors.Is(err, ErrNoCollection) {
		return dataset.ErrVersionGone
	}
	return err
}

// Read implements dataset.View.
func (s *Store) Read(ctx context.Context, version string, keys []string) ([]dataset.Entity, error) {
	v, err := s.Version(ctx, version)
	if err != nil {
		return nil, err
	}
	return loaded(ctx, s, v, func() ([]dataset.Entity, error) { return s.db.Read(ctx, v, keys) })
}

// Count implements dataset.Store. It counts an id as often as the database holds it.
func (s *Store) Count(ctx context.Context, version string) (count dataset.Count, err error) {
	v, err := s.Version(ctx, version)
	if err != nil {
		return count, err
	}
	count.Rows, err = loaded(ctx, s, v, func() (int64, error) { return s.db.Count(ctx, v) })
	return count, err
}
