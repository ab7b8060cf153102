package redisclient

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"feeder/internal/fault"
	"feeder/internal/store/redis/redisfault"
)

// Info returns one section of INFO, named as in its heading. It is empty where the user may not ask, which Unverified tells of.
func Info(ctx context.Context, server Commands, section string) (map[string]string, error) {
	info := redis.NewInfoCmd(ctx, "info", strings.ToLower(section))
	err := server.Process(ctx, info)
	if redisfault.IsDenied(err) {
		return map[string]string{}, nil
	}
	return info.Val()[section], err
}

// safeguards has each check that rests on INFO, by a field that it needs.
var safeguards = []struct{ section, field, check string }{
	{"Memory", "maxmemory_policy", "that its maxmemory-policy evicts no live data"},
	{"Memory", "used_memory", "that a new version fits in its memory"},
	{"Replication", offsetField, "that a switch has reached a replica before it is reported"},
	{"Server", "run_id", "that every worker reaches the same server"},
}

// Unverified returns what cannot be checked of some master, because it refuses INFO or leaves a field out.
func Unverified(ctx context.Context, client Client) (checks []string, _ error) {
	var mu sync.Mutex
	err := client.EachMaster(ctx, func(ctx context.Context, master Client) error {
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

// RefuseEviction fails with fault.Refused if a master may evict Feeder's keys. A server that will not tell its policy passes.
func RefuseEviction(ctx context.Context, client Client) error {
	return client.EachMaster(ctx, func(ctx context.Context, master Client) error {
		info, err := Info(ctx, master, "Memory")
		if _, declined := errors.AsType[redis.Error](err); err != nil && !declined {
			return fmt.Errorf("ask Redis for its eviction policy: %w", err)
		}
		return CheckPolicy(info["maxmemory_policy"])
	})
}

// CheckPolicy fails with fault.Refused for a maxmemory-policy that may evict Feeder's keys.
// Feeder sets no expiry on what must last, so the volatile policies are as safe as noeviction.
func CheckPolicy(policy string) error {
	if strings.HasPrefix(policy, "allkeys") {
		return fault.Refused.Errorf("Redis has maxmemory-policy %s, which may evict live data; set it to noeviction or a volatile policy", policy)
	}
	return nil
}
