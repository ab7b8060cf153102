// Package redistest puts the Redis store under the features' contract, on any kind of Redis.
package redistest

import (
	"context"
	"sync"
	"testing"

	"feeder/internal/kind/features/storetest"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/spec"
	"feeder/internal/store/redis/featurestore"
	"feeder/internal/store/redis/redisclient"
)

// Subject returns an empty store on a site of its own.
func Subject(t *testing.T, client redisclient.Client) storetest.Subject {
	t.Helper()
	return SubjectAs(t, client, client)
}

// SubjectAs is Subject for a store whose user may not look through the keys, as client does.
func SubjectAs(t *testing.T, client, user redisclient.Client) storetest.Subject {
	t.Helper()
	site := stacktest.Site(t)
	keys := func(pattern string) (all []string) {
		var mu sync.Mutex
		err := client.EachMaster(t.Context(), func(ctx context.Context, master redisclient.Client) error {
			found, err := master.Do(ctx, "keys", "feeder:"+site+":features:users:"+pattern).StringSlice()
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
				kind, _ := client.Do(t.Context(), "type", key).Text()
				size := map[string]string{"hash": "HLEN", "set": "SCARD", "zset": "ZCARD"}[kind]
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
