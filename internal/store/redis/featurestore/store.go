// Package featurestore keeps features in Redis. It alone knows the key layout,
// which docs/contributing/storage.md describes.
package featurestore

import (
	"github.com/zeebo/xxh3"

	"feeder/internal/kind/features"
	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
	"feeder/internal/spec"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/rediskey"
	"feeder/internal/store/redis/versionstore"
)

// format is the version of the whole layout: catalog, buckets and entities.
const format = 1

// Store is one pipeline's features in Redis. It is safe for concurrent use.
type Store struct {
	*versionstore.Store
	client redisclient.Client
	prefix string
}

var (
	_ features.Store    = (*Store)(nil)
	_ features.LiveView = (*Store)(nil)
)

// New returns the store of the named target. Lists are kept as features are, a list to a key. It makes no call.
func New(client redisclient.Client, site string, kind spec.Kind, name string) *Store {
	prefix := rediskey.Join(site, string(kind), name)
	return &Store{Store: versionstore.New(client, prefix, format), client: client, prefix: prefix}
}

// A version is spread over hashes, called buckets, so that counting and deleting it need
// no scan and each write can be fenced. The field with the empty name, which no key has,
// holds the bucket's state. A read fetches it with the keys, and so can tell a key that
// is absent from a version that is gone.
const (
	stateField  = ""
	stateOpen   = "open"
	stateSealed = "sealed"
)

type layout struct {
	prefix, version string
	buckets         int
}

func (s *Store) layout(v *catalog.Version) layout {
	return layout{prefix: s.prefix, version: v.ID, buckets: dataset.Buckets(v.Size)}
}

func (l layout) bucketOf(key string) int { return int(xxh3.HashString(key) % uint64(l.buckets)) }

func (l layout) bucketKey(bucket int) string {
	return l.prefix + ":{" + dataset.BucketTag(l.version, bucket) + "}"
}

// duplicatesKey names a hash, in the bucket's slot, from each overruled row's position to its key.
func duplicatesKey(bucketKey string) string { return bucketKey + ":duplicates" }

// group returns the indices 0 to n-1 by the bucket of their key, each group in rising order.
func (l layout) group(n int, key func(i int) string) map[int][]int {
	groups := make(map[int][]int, min(n, l.buckets))
	for i := range n {
		bucket := l.bucketOf(key(i))
		groups[bucket] = append(groups[bucket], i)
	}
	return groups
}
