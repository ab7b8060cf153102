// Package redistest puts the Redis store under the features' contract, on any kind of Redis.
package redistest

import (
	"context"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"feeder/internal/kind/features/storetest"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/spec"
	"feeder/internal/store/redis/featurestore"
	"feeder/internal/store/redis/redisnodes"
)

// Subject returns an empty store on a site of its own.
func Subject(t *testing.T, client redis.UniversalClient) storetest.Subject {
	t.Helper()
	return SubjectAs(t, client, client)
}

// SubjectAs is Subject for a store whose user may not look through the keys, as client does.
func SubjectAs(t *testing.T, client, user redis.UniversalClient) storetest.Subject {
	t.Helper()
	site := stacktest.Site(t)
	keys := func(pattern string) (all []string) {
		var mu sync.Mutex
		err := redisnodes.EachMaster(t.Context(), client, func(ctx context.Context, master redis.UniversalClient) error {
			found, err := master.Keys(ctx, "feeder:"+site+":features:users:"+pattern).Result()
			mu.Lock()
			defer mu.Unlock()
			all = append(all, found...)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		return all
	}
	return storetest.Subject{
		Store:     featurestore.New(user, site, spec.Features, "users"),
		Leftovers: func(version string) []string { return keys("{" + version + ":*") },
		EventEntries: func() (n int) {
			for _, key := range keys("events:{*") {
				size := map[string]string{"hash": "HLEN", "set": "SCARD", "zset": "ZCARD"}[client.Type(t.Context(), key).Val()]
				if size == "" {
					continue
				}
				entries, err := client.Do(t.Context(), size, key).Int()
				if err != nil {
					t.Fatal(err)
				}
				n += entries
			}
			return n
		},
	}
}
