package redisclient_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/store/redis/redisclient"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

const userWithoutINFO = "user app on >pw ~feeder:shop:* +@all -@dangerous"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dial(t *testing.T, options redis.UniversalOptions) redis.UniversalClient {
	t.Helper()
	client := redis.NewUniversalClient(&options)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestAUserWithoutINFOWaitsForTheReplica(t *testing.T) {
	t.Parallel()
	ctx, servers := t.Context(), stacktest.Private(t)
	address := stacktest.Redis(t, servers, "master", stacktest.RedisVersion, userWithoutINFO, "repl-diskless-sync-delay 0")
	admin := dial(t, redis.UniversalOptions{Addrs: []string{address}})
	app := dial(t, redis.UniversalOptions{Addrs: []string{address}, Username: "app", Password: "pw"})

	// With no replica there is nothing to wait for, and a full Redis must still take a rollback.
	must(t, admin.ConfigSet(ctx, "maxmemory", "1").Err())
	must(t, redisclient.Wrap(app).AwaitReplicas(ctx, "feeder:shop:users"))
	must(t, admin.ConfigSet(ctx, "maxmemory", "0").Err())
	unverified, err := redisclient.Unverified(ctx, redisclient.Wrap(app))
	if err != nil || strings.Contains(fmt.Sprint(unverified), "replica") {
		t.Errorf("got %q, %v", unverified, err)
	}

	host, port, _ := net.SplitHostPort(address)
	replica := dial(t, redis.UniversalOptions{Addrs: []string{
		stacktest.Redis(t, servers, "replica", stacktest.RedisVersion, "replicaof "+host+" "+port),
	}})
	testwait.Until(t, "the replica follows", func() bool {
		return admin.Incr(ctx, "n").Err() == nil && replica.Exists(ctx, "n").Val() == 1 && strings.Contains(admin.Info(ctx).Val(), "state=online")
	})
	must(t, replica.Do(ctx, "client", "pause", 600_000, "write").Err())
	must(t, app.Set(ctx, "feeder:shop:users:live", "v2", 0).Err())
	done := make(chan error, 1)
	go func() { done <- redisclient.Wrap(app).AwaitReplicas(ctx, "feeder:shop:users") }()
	testwait.Until(t, "the wait has begun or ended", func() bool {
		return len(done) > 0 || strings.Contains(admin.Info(ctx).Val(), "blocked_clients:1")
	})
	if len(done) > 0 {
		t.Fatalf("it did not wait for a replica that is behind: %v", <-done)
	}
	must(t, replica.ClientUnpause(ctx).Err())
	must(t, <-done)
	if got := replica.Get(ctx, "feeder:shop:users:live").Val(); got != "v2" {
		t.Errorf("the replica has %q", got)
	}
	if keys := admin.Keys(ctx, "*replicated*").Val(); len(keys) > 0 {
		t.Errorf("it left %q", keys)
	}
}

func TestAUserWithoutINFOWaitsOnEachMasterOfACluster(t *testing.T) {
	t.Parallel()
	ctx, servers := t.Context(), stacktest.Private(t)
	var masters []redis.UniversalClient
	var slots []redis.ClusterSlot
	for n := range 2 {
		address := stacktest.Redis(t, servers, localstack.Service(fmt.Sprint("master-", n)), stacktest.RedisVersion, userWithoutINFO)
		masters = append(masters, dial(t, redis.UniversalOptions{Addrs: []string{address}}))
		slots = append(slots, redis.ClusterSlot{Start: n * 8192, End: n*8192 + 8191, Nodes: []redis.ClusterNode{{Addr: address}}})
	}
	app := redis.NewClusterClient(&redis.ClusterOptions{
		Username: "app", Password: "pw",
		ClusterSlots: func(context.Context) ([]redis.ClusterSlot, error) { return slots, nil },
	})
	defer app.Close()
	written := func() (count int) {
		for _, master := range masters {
			count += strings.Count(master.Info(ctx, "commandstats").Val(), "cmdstat_set:calls=1,")
			must(t, master.ConfigResetStat(ctx).Err())
		}
		return count
	}
	for prefix, want := range map[string]int{"feeder:shop:users": 2, "feeder:shop:rules:{blocks}": 1} {
		must(t, redisclient.Wrap(app).AwaitReplicas(ctx, prefix))
		if got := written(); got != want {
			t.Errorf("%s: waited on %d masters, want %d", prefix, got, want)
		}
	}
}
