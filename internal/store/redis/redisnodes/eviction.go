package redisnodes

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"feeder/internal/fault"
)

// RefuseEviction fails with fault.Refused if a master may evict Feeder's keys. A server that will not tell its policy passes.
func RefuseEviction(ctx context.Context, client redis.UniversalClient) error {
	return EachMaster(ctx, client, func(ctx context.Context, master redis.UniversalClient) error {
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
