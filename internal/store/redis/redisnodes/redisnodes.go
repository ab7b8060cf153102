// Package redisnodes asks the servers behind a Redis client about themselves.
package redisnodes

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/store/redis/redisfault"
)

// EachMaster calls do for every server that takes writes, on a cluster concurrently.
func EachMaster(ctx context.Context, client redis.UniversalClient, do func(context.Context, redis.UniversalClient) error) error {
	cluster, ok := client.(*redis.ClusterClient)
	if !ok {
		return do(ctx, client)
	}
	return cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error { return do(ctx, master) })
}

// Info returns one section of INFO, named as in its heading. It is empty where the user may not ask, which Unverified tells of.
func Info(ctx context.Context, server redis.UniversalClient, section string) (map[string]string, error) {
	info := redis.NewInfoCmd(ctx, "info", strings.ToLower(section))
	err := server.Process(ctx, info)
	if redisfault.IsDenied(err) {
		return map[string]string{}, nil
	}
	return info.Val()[section], err
}

const (
	// replicaPatience is within a step's default stall, so that the step's error names the replica.
	replicaPatience = 10 * time.Second
	replicaPoll     = 25 * time.Millisecond
	offsetField     = "master_repl_offset"
)

// Replicated returns once each master's writes so far are on a replica, so that a failover cannot lose them: a failover
// promotes the replica that has the most. A master that shows no replica online passes.
// It may write and delete a key that starts with prefix.
func Replicated(ctx context.Context, client redis.UniversalClient, prefix string) error {
	err := EachMaster(ctx, client, func(ctx context.Context, master redis.UniversalClient) error {
		first, err := replicationOf(ctx, master)
		switch {
		case err != nil:
			return err
		case !first.shown:
			return awaitAcknowledgement(ctx, client, master, prefix)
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

func awaitReplica(ctx context.Context, master redis.UniversalClient, first replication) (err error) {
	deadline := time.Now().Add(replicaPatience)
	for now := first; now.copied < first.written; {
		if time.Now().After(deadline) {
			return fmt.Errorf("after %s, the nearest replica still lacks %d bytes", replicaPatience, first.written-now.copied)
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

func replicationOf(ctx context.Context, master redis.UniversalClient) (replication, error) {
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
