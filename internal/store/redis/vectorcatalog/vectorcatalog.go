// Package vectorcatalog keeps a vectors pipeline's catalog and emergency samples in Redis.
// It alone knows their key layout, which docs/contributing/storage.md describes.
package vectorcatalog

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"feeder/internal/kind/vectors"
	"feeder/internal/run/dataset"
	"feeder/internal/spec"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/redisfault"
	"feeder/internal/store/redis/rediskey"
	"feeder/internal/store/redis/versionstore"
)

// format is the version of the whole layout: catalog, collections and emergency samples.
const format = 1

// Store implements vectors.CatalogStore. It is safe for concurrent use.
type Store struct {
	*versionstore.Store
	client redisclient.Client
	// samples names a hash from each version to its sample.
	samples string
}

var _ vectors.CatalogStore = (*Store)(nil)

// New returns the store of the named target. It makes no call.
func New(client redisclient.Client, site, name string) *Store {
	prefix := rediskey.Join(site, string(spec.Vectors), name)
	return &Store{versionstore.New(client, prefix, format), client, prefix + ":samples"}
}

// PutSample implements vectors.CatalogStore.
func (s *Store) PutSample(ctx context.Context, version string, packed []byte) error {
	return failed("write", s.client.HSet(ctx, s.samples, version, packed).Err())
}

// GetSample implements vectors.CatalogStore.
func (s *Store) GetSample(ctx context.Context, version string) (string, error) {
	packed, err := s.client.HGet(ctx, s.samples, version).Result()
	if errors.Is(err, redis.Nil) {
		return "", dataset.ErrVersionGone
	}
	return packed, failed("read", err)
}

// ListSamples implements vectors.CatalogStore.
func (s *Store) ListSamples(ctx context.Context) ([]string, error) {
	versions, err := s.client.HKeys(ctx, s.samples).Result()
	return versions, failed("list", err)
}

// DropSample implements vectors.CatalogStore.
func (s *Store) DropSample(ctx context.Context, version string) error {
	return failed("delete", s.client.HDel(ctx, s.samples, version).Err())
}

func failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s emergency vectors in Redis: %w", doing, redisfault.Classify(err))
}
