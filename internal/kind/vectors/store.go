// Package vectors keeps a pipeline's embeddings: a Milvus collection per version, and in
// Redis the catalog that says which is live. An alias has no compare-and-set and cannot be
// pinned, so readers go by the catalog, and the alias follows it for other clients.
package vectors

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
	"feeder/internal/spec"
	"feeder/internal/store/milvus"
	"feeder/internal/store/redis/rediskey"
	"feeder/internal/store/redis/versionstore"
)

// format is the version of the whole layout: catalog, collections and emergency samples.
const format = 1

// Store is one pipeline's vectors. It is safe for concurrent use.
type Store struct {
	*versionstore.Keeper
	redis         redis.UniversalClient
	milvus        *milvus.Client
	prefix, alias string
	// behind, if set, reports whether the catalog is known to have gone back in time.
	behind func(context.Context) bool
}

var _ dataset.Store = (*Store)(nil)

// New returns the store of the named target. It makes no call.
func New(collections *milvus.Client, catalog redis.UniversalClient, site, name string) *Store {
	prefix := rediskey.Join(site, string(spec.Vectors), name)
	return &Store{Keeper: versionstore.New(catalog, prefix, format), redis: catalog, milvus: collections, prefix: prefix, alias: aliasName(site, name)}
}

// Doubting returns the same store, whose alias does not follow the catalog while behind reports that this has gone back in time.
func (s *Store) Doubting(behind func(context.Context) bool) *Store {
	doubting := *s
	doubting.behind = behind
	return &doubting
}

func (s *Store) collection(v *catalog.Version) milvus.Collection {
	return milvus.Collection{Name: s.CollectionName(v.ID), Stamp: stampOf(v.ID), Key: strings.Join(v.Key, "_"), Schema: v.Schema, Vector: v.Vector}
}

// Load returns once a version can be searched. It is quick if the version is loaded already.
func (s *Store) Load(ctx context.Context, v *catalog.Version, progress milvus.Progress) error {
	return gone(s.milvus.Load(ctx, s.CollectionName(v.ID), progress))
}

// loaded runs read, and loads the collection first if it finds that necessary, as after a restart of Milvus.
func (s *Store) loaded(ctx context.Context, v *catalog.Version, read func(milvus.Collection) error) error {
	err := read(s.collection(v))
	if errors.Is(err, milvus.ErrNotLoaded) {
		if err = s.Load(ctx, v, func(string) {}); err != nil {
			return fmt.Errorf("collection %s was not loaded, and is being loaded again: %w", s.CollectionName(v.ID), err)
		}
		err = read(s.collection(v))
	}
	return gone(err)
}

func gone(err error) error {
	if errors.Is(err, milvus.ErrNoCollection) {
		return dataset.ErrVersionGone
	}
	return err
}

// Read implements dataset.View.
func (s *Store) Read(ctx context.Context, version string, keys []string) (entities []dataset.Entity, err error) {
	v, err := s.Version(ctx, version)
	if err != nil {
		return nil, err
	}
	err = s.loaded(ctx, v, func(c milvus.Collection) (err error) {
		entities, err = s.milvus.Read(ctx, c, keys)
		return err
	})
	return entities, err
}

// Count implements dataset.Store. It counts an id as often as Milvus holds it.
func (s *Store) Count(ctx context.Context, version string) (count dataset.Count, err error) {
	v, err := s.Version(ctx, version)
	if err != nil {
		return count, err
	}
	err = s.loaded(ctx, v, func(c milvus.Collection) (err error) {
		count.Rows, err = s.milvus.Count(ctx, c)
		return err
	})
	return count, err
}
