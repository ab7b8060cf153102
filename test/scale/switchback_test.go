package scale

import (
	"context"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/catalog"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/versionstore"
)

func TestSwitchBackAndConfirmationWaitForTheReplica(t *testing.T) {
	ctx, servers := t.Context(), stacktest.Private(t)
	master := dial(t, stacktest.Redis(t, servers, "master", stacktest.RedisVersion, "repl-diskless-sync-delay 0"))
	replica := dial(t, stacktest.Redis(t, servers, "replica", stacktest.RedisVersion, "replicaof "+strings.Replace(master.Options().Addr, ":", " ", 1)))
	testwait.Until(t, "the replica is online", func() bool { return strings.Contains(master.Info(ctx, "replication").Val(), "state=online") })
	on := func(server *redis.Client) *versionstore.Store {
		return versionstore.New(redisclient.Wrap(server), "users", 1)
	}
	store := on(master)

	for i, finish := range []func(context.Context, string, catalog.FencingToken) error{
		func(ctx context.Context, id string, _ catalog.FencingToken) error { return store.Settle(ctx, id, 1) },
		store.Discard,
	} {
		id, turn := []string{"confirmed", "dropped"}[i], catalog.FencingToken(i+1)
		must(t, store.Update(ctx, func(c *catalog.Catalog) error {
			return c.Begin(catalog.Version{ID: id, Turn: turn, Base: c.Generation})
		}))
		must(t, store.Record(ctx, id, turn, catalog.Review{}))
		must(t, store.CommitBatchUpdate(ctx, catalog.Commit{Version: id, Turn: turn}))

		must(t, servers.Signal("replica", syscall.SIGSTOP))
		brief, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
		err := finish(brief, id, turn)
		cancel()
		must(t, servers.Signal("replica", syscall.SIGCONT))
		if err == nil {
			t.Fatalf("%s was reported as final, and no replica had it", id)
		}
		must(t, finish(ctx, id, turn))
		c, err := on(replica).Catalog(ctx)
		must(t, err)
		if live := c.Newest(catalog.Live); live.ID != "confirmed" || c.Pending != nil {
			t.Fatalf("after %s, the replica has %+v", id, c)
		}
	}
}
