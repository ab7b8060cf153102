// Package redisclient is a Redis client as the stores see it, and asks the servers behind one about themselves.
//
// It alone may name go-redis's clients, pipelines, options and scans. A package that can reach one of those through
// the types that it uses compiles 3,000 method wrappers of its own, which takes seconds. Replies and scripts are free.
package redisclient

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// Commands are those that Feeder sends outside its scripts. Each is go-redis's method of the same name.
type Commands interface {
	redis.Scripter
	Do(ctx context.Context, args ...any) *redis.Cmd
	Process(ctx context.Context, cmd redis.Cmder) error
	Time(ctx context.Context) *redis.TimeCmd

	Get(ctx context.Context, key string) *redis.StringCmd
	Set(ctx context.Context, key string, value any, expiration time.Duration) *redis.StatusCmd
	Expire(ctx context.Context, key string, expiration time.Duration) *redis.BoolCmd
	Rename(ctx context.Context, key, newKey string) *redis.StatusCmd
	Unlink(ctx context.Context, keys ...string) *redis.IntCmd

	HDel(ctx context.Context, key string, fields ...string) *redis.IntCmd
	HGet(ctx context.Context, key, field string) *redis.StringCmd
	HGetAll(ctx context.Context, key string) *redis.MapStringStringCmd
	HIncrBy(ctx context.Context, key, field string, by int64) *redis.IntCmd
	HKeys(ctx context.Context, key string) *redis.StringSliceCmd
	HLen(ctx context.Context, key string) *redis.IntCmd
	HMGet(ctx context.Context, key string, fields ...string) *redis.SliceCmd
	HRandFieldWithValues(ctx context.Context, key string, count int) *redis.KeyValueSliceCmd
	HSet(ctx context.Context, key string, values ...any) *redis.IntCmd
	HSetNX(ctx context.Context, key, field string, value any) *redis.BoolCmd
	HVals(ctx context.Context, key string) *redis.StringSliceCmd

	LRange(ctx context.Context, key string, start, stop int64) *redis.StringSliceCmd
	RPush(ctx context.Context, key string, values ...any) *redis.IntCmd

	SAdd(ctx context.Context, key string, members ...any) *redis.IntCmd
	SMembers(ctx context.Context, key string) *redis.StringSliceCmd
	SRem(ctx context.Context, key string, members ...any) *redis.IntCmd

	ZCard(ctx context.Context, key string) *redis.IntCmd
	ZRange(ctx context.Context, key string, start, stop int64) *redis.StringSliceCmd
	ZRangeArgs(ctx context.Context, z redis.ZRangeArgs) *redis.StringSliceCmd
	ZRangeWithScores(ctx context.Context, key string, start, stop int64) *redis.ZSliceCmd
}

// Client is one server, a master that sentinels watch, or a cluster. It is safe for concurrent use.
type Client interface {
	Commands
	Pipeline() Pipeline
	// TxPipeline returns a pipeline that runs as one transaction.
	TxPipeline() Pipeline
	// HScan and SScan read about count entries of a hash or a set.
	HScan(ctx context.Context, key string, cursor uint64, count int64) Page
	SScan(ctx context.Context, key string, cursor uint64, count int64) Page
	// Subscribe delivers a channel's messages until stop is called, and also a notice of each new subscription.
	Subscribe(ctx context.Context, channel string) (notices <-chan any, stop func() error)

	// EachMaster calls do for every server that takes writes, on a cluster concurrently.
	EachMaster(ctx context.Context, do func(ctx context.Context, master Client) error) error
	// MasterOf returns the server that takes a key's writes.
	MasterOf(ctx context.Context, key string) (Client, error)
	// AwaitReplicas returns once each master's writes so far are on a replica, so that a failover cannot lose them:
	// a failover promotes the replica that has the most. A master that shows no replica online passes.
	// It may write and delete a key that starts with prefix.
	AwaitReplicas(ctx context.Context, prefix string) error

	Close() error
}

// Pipeline queues commands. Their replies are filled in by Exec, which returns the first error.
type Pipeline interface {
	Commands
	HScan(ctx context.Context, key string, cursor uint64, count int64) Page
	Len() int
	Exec(ctx context.Context) ([]redis.Cmder, error)
}

// Page is the reply to one step of a scan. The cursor is 0 after the last.
type Page interface {
	Result() (entries []string, cursor uint64, err error)
}

// Wrap narrows a client of go-redis.
func Wrap(full redis.UniversalClient) Client { return &client{full, full} }

type client struct {
	Commands
	full redis.UniversalClient
}

func (c *client) Pipeline() Pipeline   { return wrapPipeline(c.full.Pipeline()) }
func (c *client) TxPipeline() Pipeline { return wrapPipeline(c.full.TxPipeline()) }
func (c *client) Close() error         { return c.full.Close() }

func (c *client) HScan(ctx context.Context, key string, cursor uint64, count int64) Page {
	return c.full.HScan(ctx, key, cursor, "", count)
}

func (c *client) SScan(ctx context.Context, key string, cursor uint64, count int64) Page {
	return c.full.SScan(ctx, key, cursor, "", count)
}

func (c *client) Subscribe(ctx context.Context, channel string) (<-chan any, func() error) {
	subscription := c.full.Subscribe(ctx, channel)
	return subscription.ChannelWithSubscriptions(), subscription.Close
}

func (c *client) EachMaster(ctx context.Context, do func(context.Context, Client) error) error {
	return c.eachMaster(ctx, func(ctx context.Context, master *client) error { return do(ctx, master) })
}

func (c *client) eachMaster(ctx context.Context, do func(context.Context, *client) error) error {
	cluster, ok := c.full.(*redis.ClusterClient)
	if !ok {
		return do(ctx, c)
	}
	return cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error { return do(ctx, &client{master, master}) })
}

func (c *client) MasterOf(ctx context.Context, key string) (Client, error) {
	cluster, ok := c.full.(*redis.ClusterClient)
	if !ok {
		return c, nil
	}
	master, err := cluster.MasterForKey(ctx, key)
	if err != nil {
		return nil, err
	}
	return Wrap(master), nil
}

type pipeline struct {
	Commands
	full redis.Pipeliner
}

func wrapPipeline(full redis.Pipeliner) Pipeline { return &pipeline{full, full} }

func (p *pipeline) Len() int                                        { return p.full.Len() }
func (p *pipeline) Exec(ctx context.Context) ([]redis.Cmder, error) { return p.full.Exec(ctx) }

func (p *pipeline) HScan(ctx context.Context, key string, cursor uint64, count int64) Page {
	return p.full.HScan(ctx, key, cursor, "", count)
}
