package featurestore

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"

	"github.com/dustin/go-humanize"

	"feeder/internal/fault"
	"feeder/internal/run/catalog"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/redisfault"
)

// footprint estimates a version's memory, erring high: a hash entry costs up to 64 bytes
// beside its content, and the allocator rounds sizes up by an eighth on average.
func footprint(v *catalog.Version) int64 {
	return v.Size.Rows * (v.Size.RowBytes + v.Size.RowBytes/8 + 64)
}

type node struct {
	policy string
	// limit is maxmemory or else the machine's memory, and zero if the server tells neither.
	used, limit int64
}

// checkRoom refuses a version that would not fit, and a server that may evict keys.
func (s *Store) checkRoom(ctx context.Context, c *catalog.Catalog, v *catalog.Version) error {
	nodes, err := s.nodes(ctx)
	if err != nil {
		return fmt.Errorf("ask Redis for its memory: %w", redisfault.Classify(err))
	}
	need := footprint(v)
	for _, other := range c.Versions {
		if other.State != catalog.Loading && other.State != catalog.Retired {
			continue
		}
		// What is resumed, or is about to be deleted, already takes part of the room.
		if count, err := s.Count(ctx, other.ID); err == nil {
			other.Size.Rows = count.Rows
			need -= footprint(&other)
		}
	}
	need /= int64(len(nodes))
	for _, n := range nodes {
		if err := redisclient.CheckPolicy(n.policy); err != nil {
			return err
		}
		if free := max(n.limit-n.used, 0); n.limit > 0 && need > free {
			return fault.Refused.Errorf("the new version needs about %s in Redis, which has %s free of %s; "+
				"raise maxmemory, lower keep.versions, or reject a held version",
				humanize.IBytes(uint64(need)), humanize.IBytes(uint64(free)), humanize.IBytes(uint64(n.limit)))
		}
	}
	return nil
}

// nodes describes every server that takes writes.
func (s *Store) nodes(ctx context.Context) (nodes []node, err error) {
	var mu sync.Mutex
	err = s.client.EachMaster(ctx, func(ctx context.Context, master redisclient.Client) error {
		info, err := redisclient.Info(ctx, master, "Memory")
		number := func(name string) int64 {
			n, _ := strconv.ParseInt(info[name], 10, 64)
			return n
		}
		mu.Lock()
		defer mu.Unlock()
		nodes = append(nodes, node{
			policy: info["maxmemory_policy"],
			used:   number("used_memory") - number("mem_not_counted_for_evict"),
			limit:  cmp.Or(number("maxmemory"), number("total_system_memory")),
		})
		return err
	})
	return nodes, err
}
