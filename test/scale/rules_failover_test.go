package scale

import (
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/kafka"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/store/redis/rulestore"
)

// loseTakedowns has the server named master acknowledge takedowns that its replica never gets, and then kills it.
// No message follows, and Redis and a reader must end up with every takedown.
func loseTakedowns(t *testing.T, servers *localstack.Stack, connection string, master, replica *redis.Client) {
	t.Helper()
	s, ctx, broker := newSite(t), t.Context(), stacktest.Address(t, localstack.Kafka)
	topic := kafka.New(kafka.Options{Brokers: []string{broker}})
	t.Cleanup(func() { _ = topic.Close() })
	must(t, topic.CreateTopic(ctx, s.name, 2))
	s.configure(`  redis: %s
  books: redis://%s
  kafka: %s
ledger: books
pipelines:
  editorial: {kind: rules, source: {file: rules.csv}, changes: {kafka: %s}}
`, connection, stacktest.Address(t, localstack.Redis), broker, s.name)
	s.write("rules.csv", "id,updated_at,action,item\nlisted,2026-03-01T10:00:00Z,block,listed\n")
	s.startWorker()

	store := rulestore.New(s.redis(), s.name, "editorial")
	reader, total := rulestore.Watch(ctx, store, 0), 1
	awaitCurrent := func() {
		now := time.Now()
		testwait.Until(t, "the reader is current", func() bool {
			set := reader.Current()
			return set != nil && set.Reconciled && set.CurrentAt().After(now)
		})
		if got := reader.Current().Len(); got != total {
			t.Fatalf("the reader says that it is current with %d of %d rules", got, total)
		}
	}
	takeDown := func(n int) {
		for range n {
			value := fmt.Appendf(nil, `{"id":"r%d","updated_at":"2026-03-02T10:00:00Z","action":"block","item":"%[1]d"}`, total)
			must(t, topic.Produce(ctx, s.name, kafka.Record{Partition: new(int32(total % 2)), Value: value}))
			total++
		}
		awaitCurrent()
	}
	takeDown(10)
	must(t, store.AwaitReplicas(ctx))

	must(t, replica.ConfigSet(ctx, "masteruser", "nobody").Err())
	must(t, replica.ConfigSet(ctx, "masterauth", "wrong").Err())
	must(t, replica.ClientKillByFilter(ctx, "type", "master").Err())
	takeDown(10)
	key := "feeder:" + s.name + ":rules:{editorial}:rules"
	stored := func(server *redis.Client) int64 {
		conn := server.Conn() // a new one each time, as a sentinel closes them all
		defer conn.Close()
		_ = conn.ReadOnly(ctx) // only a cluster's replica needs it
		return conn.HLen(ctx, key).Val()
	}
	if copied, written := stored(replica), stored(master); copied != 11 || written != 21 {
		t.Fatalf("the replica has %d rules, and the master %d", copied, written)
	}

	must(t, servers.Signal("master", syscall.SIGKILL))
	testwait.Until(t, "the replica has been promoted and has every rule", func() bool {
		if got := reader.Current().Len(); got != total {
			t.Fatalf("the reader went back to %d rules", got)
		}
		return stored(replica) == int64(total)
	})
	takeDown(1)
}

func TestNoTakedownIsLostWithTheTailOfASentinelsMaster(t *testing.T) {
	t.Parallel()
	servers := stacktest.Private(t)
	master := dial(t, stacktest.Redis(t, servers, "master", stacktest.RedisVersion, "repl-diskless-sync-delay 0"))
	address := strings.Replace(master.Options().Addr, ":", " ", 1)
	replica := dial(t, stacktest.Redis(t, servers, "replica", stacktest.RedisVersion, "replicaof "+address))
	testwait.Until(t, "the replica is online", func() bool { return strings.Contains(master.Info(t.Context(), "replication").Val(), "state=online") })
	sentinel := stacktest.Redis(t, servers, "sentinel", stacktest.RedisVersion, "sentinel monitor main "+address+" 1", "sentinel down-after-milliseconds main 3000")
	loseTakedowns(t, servers, fmt.Sprintf("{address: %q, sentinel: {master: main}}", sentinel), master, replica)
}

func TestNoTakedownIsLostWithTheTailOfAClustersMaster(t *testing.T) {
	t.Parallel()
	ctx, servers := t.Context(), stacktest.Private(t)
	var nodes []*redis.Client
	for n, name := range []localstack.Service{"voter-0", "voter-1", "master", "replica"} {
		node := dial(t, stacktest.Redis(t, servers, name, stacktest.RedisVersion, "cluster-enabled yes", "cluster-port {bus}", "cluster-announce-ip "+localstack.Host,
			"cluster-node-timeout 3000", "cluster-replica-validity-factor 0", "repl-diskless-sync-delay 0"))
		must(t, node.Do(ctx, "cluster", "set-config-epoch", n+1).Err())
		_, port, _ := net.SplitHostPort(node.Options().Addr)
		for _, other := range nodes {
			must(t, other.Do(ctx, "cluster", "meet", localstack.Host, port, node.ConfigGet(ctx, "cluster-port").Val()["cluster-port"]).Err())
		}
		nodes = append(nodes, node)
	}
	// The voters have one slot each, and the rules are in neither.
	master, replica := nodes[2], nodes[3]
	must(t, nodes[0].ClusterAddSlots(ctx, 0).Err())
	must(t, nodes[1].ClusterAddSlots(ctx, 1).Err())
	must(t, master.ClusterAddSlotsRange(ctx, 2, 16383).Err())
	testwait.Until(t, "the replica knows its master", func() bool { return replica.ClusterReplicate(ctx, master.ClusterMyID(ctx).Val()).Err() == nil })
	testwait.Until(t, "the replica is online", func() bool { return strings.Contains(master.Info(ctx, "replication").Val(), "state=online") })
	for _, node := range nodes {
		testwait.Until(t, "the cluster has formed", func() bool {
			return strings.Contains(node.ClusterInfo(ctx).Val(), "cluster_state:ok") && strings.Contains(node.ClusterNodes(ctx).Val(), "slave ")
		})
	}
	loseTakedowns(t, servers, fmt.Sprintf("{address: %q, cluster: true}", nodes[0].Options().Addr), master, replica)
}
