package redisclient

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"feeder/internal/store/redis/redisfault"
)

const (
	// replicaTimeout is within a step's default stall, so that the step's error names the replica.
	replicaTimeout = 10 * time.Second
	replicaPoll    = 25 * time.Millisecond
	offsetField    = "master_repl_offset"
)

func (c *client) AwaitReplicas(ctx context.Context, prefix string) error {
	err := c.eachMaster(ctx, func(ctx context.Context, master *client) error {
		first, err := replicationOf(ctx, master)
		switch {
		case err != nil:
			return err
		case !first.shown:
			return awaitAcknowledgement(ctx, c.full, master.full, prefix)
		case first.online:
			return awaitReplica(ctx, master, first)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("wait for Redis to replicate: %w", redisfault.Classify(err))
	}
	return nil
}

func awaitReplica(ctx context.Context, master Client, first replication) (err error) {
	deadline := time.Now().Add(replicaTimeout)
	for now := first; now.copied < first.written; {
		if time.Now().After(deadline) {
			return fmt.Errorf("after %s, the nearest replica still lacks %d bytes", replicaTimeout, first.written-now.copied)
		}
		select {
		case <-time.After(replicaPoll):
		case <-ctx.Done():
			return ctx.Err()
		}
		if now, err = replicationOf(ctx, master); err != nil {
			return err
		}
		if now.history != first.history {
			return fmt.Errorf("another server has become the master, of history %s", now.history)
		}
	}
	return nil
}

type replication struct {
	// history changes when a replica is promoted. The offsets count bytes of it.
	history         string
	written, copied int64
	// shown says that the master tells its offset.
	shown, online bool
}

func replicationOf(ctx context.Context, master Client) (replication, error) {
	info, err := Info(ctx, master, "Replication")
	r := replication{history: info["master_replid"], shown: info[offsetField] != ""}
	r.written, _ = strconv.ParseInt(info[offsetField], 10, 64)
	for n := 0; info["slave"+strconv.Itoa(n)] != ""; n++ {
		replica := info["slave"+strconv.Itoa(n)]
		if !strings.Contains(replica, "state=online") {
			continue
		}
		for field := range strings.SplitSeq(replica, ",") {
			if number, ok := strings.CutPrefix(field, "offset="); ok {
				offset, _ := strconv.ParseInt(number, 10, 64)
				r.copied, r.online = max(r.copied, offset), true
			}
		}
	}
	return r, err
}
