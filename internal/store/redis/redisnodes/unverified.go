package redisnodes

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"

	"feeder/internal/store/redis/redisfault"
)

// safeguards has each check that rests on INFO, by a field that it needs.
var safeguards = []struct{ section, field, check string }{
	{"Memory", "maxmemory_policy", "that its maxmemory-policy evicts no live data"},
	{"Memory", "used_memory", "that a new version fits in its memory"},
	{"Replication", offsetField, "that a switch has reached a replica before it is reported"},
	{"Server", "run_id", "that every worker reaches the same server"},
}

// Unverified returns what cannot be checked of some master, because it refuses INFO or leaves a field out.
func Unverified(ctx context.Context, client redis.UniversalClient) (checks []string, _ error) {
	var mu sync.Mutex
	err := EachMaster(ctx, client, func(ctx context.Context, master redis.UniversalClient) error {
		mu.Lock()
		defer mu.Unlock()
		for _, s := range safeguards {
			info, err := Info(ctx, master, s.section)
			if err != nil {
				return fmt.Errorf("ask Redis about itself: %w", redisfault.Classify(err))
			}
			verified := info[s.field] != "" || s.field == offsetField && master.Do(ctx, "wait", 0, 0).Err() == nil
			if !verified && !slices.Contains(checks, s.check) {
				checks = append(checks, s.check)
			}
		}
		return nil
	})
	return checks, err
}
