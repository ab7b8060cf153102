package redisclient

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/store/redis/redisfault"
)

// A user without INFO cannot see offsets. WAIT covers one connection's writes, but a replica that has a write has all before it.

const (
	// uncountedTimeout is for a replica that was not counted. Redis 6.2 counts only those that have acknowledged every write.
	uncountedTimeout = 100 * time.Millisecond
	// slotTries is how many tags are tried to find one on a given master.
	slotTries = 1 << 14
)

// leaveTrace gives replicas a write and leaves no key. As it starts by freeing memory, it also runs when Redis is full.
const leaveTrace = `
redis.call('DEL', KEYS[1])
redis.call('SET', KEYS[1], '')
return redis.call('DEL', KEYS[1])`

// awaitAcknowledgement is awaitReplica for a master that does not show its offsets. One that refuses WAIT passes.
func awaitAcknowledgement(ctx context.Context, client, master redis.UniversalClient, prefix string) error {
	node, ok := master.(*redis.Client)
	if !ok {
		return fmt.Errorf("a %T is not the client of one server", master)
	}
	key, err := keyOn(ctx, client, node, prefix)
	if err != nil || key == "" {
		return err
	}
	// On a connection that has written nothing, WAIT counts the replicas that are online.
	options := *node.Options()
	options.MinIdleConns, options.ReadTimeout = 0, 2*replicaTimeout
	fresh := redis.NewClient(&options)
	defer fresh.Close()
	defer context.AfterFunc(ctx, func() { _ = fresh.Close() })()
	online, err := fresh.Do(ctx, "wait", 0, 0).Int()
	if redisfault.IsDenied(err) {
		return nil
	} else if err != nil {
		return err
	}

	timeout := replicaTimeout
	if online == 0 {
		timeout = uncountedTimeout
	}
	pipe := fresh.Pipeline()
	pipe.Eval(ctx, leaveTrace, []string{key})
	acknowledged := pipe.Do(ctx, "wait", 1, timeout.Milliseconds())
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	if online > 0 && acknowledged.Val() == int64(0) {
		return fmt.Errorf("after %s, no replica has the last writes", timeout)
	}
	return nil
}

// keyOn returns a key that starts with prefix and belongs to master, or "" if the prefix's own tag leads to another.
func keyOn(ctx context.Context, client redis.UniversalClient, master *redis.Client, prefix string) (string, error) {
	cluster, isCluster := client.(*redis.ClusterClient)
	for n := range slotTries {
		key := fmt.Sprintf("%s:replicated:{%d}", prefix, n)
		if !isCluster {
			return key, nil
		}
		owner, err := cluster.MasterForKey(ctx, key)
		if err != nil {
			return "", err
		}
		if owner.Options().Addr == master.Options().Addr {
			return key, nil
		}
	}
	return "", nil
}
