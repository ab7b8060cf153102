// Package redisrights knows what Feeder needs of a Redis user, and tries it without changing anything.
package redisrights

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/redisfault"
)

// calls has a call of each command that Feeder or one of its scripts sends. KEY stands for a key.
var calls = []string{
	"eval return 1 KEY", "evalsha 0 1 KEY", "script load return", "time",
	"get KEY", "set KEY 0", "exists KEY", "expire KEY 1", "rename KEY KEY",
	"hdel KEY f", "hexists KEY f", "hget KEY f", "hgetall KEY", "hincrby KEY f 0", "hkeys KEY", "hlen KEY",
	"hmget KEY f", "hrandfield KEY", "hscan KEY 0", "hset KEY f 0", "hsetnx KEY f 0", "hvals KEY",
	"lrange KEY 0 0", "rpush KEY 0",
	"sadd KEY 0", "smembers KEY", "srem KEY 0", "sscan KEY 0",
	"zadd KEY 0 0", "zcard KEY", "zcount KEY 0 0", "zrange KEY 0 0", "zrangebyscore KEY 0 0", "zrem KEY 0",
	"zremrangebyrank KEY 0 0", "zscore KEY 0",
	"del KEY", "unlink KEY",
}

// noticeCalls tell readers of a change of rules at once. Without them, readers find it when they next poll.
var noticeCalls = []string{"publish KEY 0", "subscribe KEY"}

// Commands returns the names of those that a run cannot do without.
func Commands() []string {
	names := []string{"multi", "exec"}
	for _, call := range calls {
		names = append(names, nameOf(call))
	}
	return names
}

func nameOf(call string) string { return strings.Fields(call)[0] }

// Lack is what a user may not do.
type Lack struct {
	Commands []string
	// Key says that the key, or the channel of its name, is forbidden to some command.
	Key bool
}

// Any reports whether anything is lacking.
func (l Lack) Any() bool { return l.Key || len(l.Commands) > 0 }

// Try returns what keeps a run from using a key.
func Try(ctx context.Context, client redisclient.Client, key string) (Lack, error) {
	return try(ctx, client, key, calls)
}

// TryNotices returns what keeps notices from passing through a channel.
func TryNotices(ctx context.Context, client redisclient.Client, channel string) (Lack, error) {
	return try(ctx, client, channel, noticeCalls)
}

func try(ctx context.Context, client redisclient.Client, key string, calls []string) (lack Lack, err error) {
	client, err = client.MasterOf(ctx, key)
	if err != nil {
		return lack, fmt.Errorf("find the cluster's master: %w", redisfault.Classify(err))
	}
	// Without a transaction, the calls would run.
	if lack, err = queue(ctx, client, key, nil); err != nil || lack.Any() {
		return lack, err
	}
	return queue(ctx, client, key, calls)
}

// queue puts calls in a transaction, where Redis checks the right to each. A malformed one then keeps all from running.
func queue(ctx context.Context, client redisclient.Client, key string, calls []string) (lack Lack, _ error) {
	pipe := client.Pipeline()
	replies := []*redis.Cmd{pipe.Do(ctx, "multi")}
	for _, call := range calls {
		var args []any
		for word := range strings.FieldsSeq(call) {
			args = append(args, strings.Replace(word, "KEY", key, 1))
		}
		replies = append(replies, pipe.Do(ctx, args...))
	}
	pipe.Do(ctx, "get")
	replies = append(replies, pipe.Do(ctx, "exec"))
	_, _ = pipe.Exec(ctx) // each reply has its own error

	for _, reply := range replies {
		switch err := reply.Err(); {
		case err == nil, redis.IsOOMError(err):
		case redisfault.IsDenied(err) && isAboutKey(err):
			lack.Key = true
		case redisfault.IsDenied(err):
			lack.Commands = append(lack.Commands, reply.Name())
		case reply.Name() == "exec" && (redis.IsExecAbortError(err) || slices.Contains(lack.Commands, "multi")):
		default:
			return lack, fmt.Errorf("try %s in Redis: %w", strings.ToUpper(reply.Name()), redisfault.Classify(err))
		}
	}
	return lack, nil
}

func isAboutKey(err error) bool { return strings.Contains(err.Error(), "permissions to access") }
