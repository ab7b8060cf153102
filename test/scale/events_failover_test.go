package scale

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/tidwall/gjson"

	"feeder/internal/kafka"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
)

// clickers is enough users to have events in every shard.
const clickers = 400

// A clickSite has a worker that sums clicks without ids. Its ledger is on the shared Redis.
type clickSite struct {
	site
	kafka  *kafka.Client
	rounds int
}

func newClickSite(t *testing.T, connection string) *clickSite {
	t.Helper()
	broker := stacktest.Address(t, localstack.Kafka)
	s := &clickSite{site: newSite(t), kafka: kafka.New(kafka.Options{Brokers: []string{broker}})}
	t.Cleanup(func() { _ = s.kafka.Close() })
	must(t, s.kafka.CreateTopic(t.Context(), s.name, 2))
	s.configure(`  redis: %s
  books: redis://%s
  kafka: %s
ledger: books
pipelines:
  users: {kind: features, source: {file: lake/dt=*}, key: id, realtime: {source: {kafka: %s}, time: at, sum: clicks}}
`, connection, stacktest.Address(t, localstack.Redis), broker, s.name)
	must(t, os.MkdirAll(filepath.Join(s.dir, "lake", "dt=2026-03-01"), 0o750))
	s.write("lake/dt=2026-03-01/part.csv", "id,clicks\n0,0\n")
	s.write("lake/dt=2026-03-01/_SUCCESS", "")
	s.start("run", "users")("published")

	s.startWorker()
	return s
}

// click sends one click for each user, and waits until it is counted.
func (s *clickSite) click() {
	s.t.Helper()
	records := make([]kafka.Record, clickers)
	for user := range records {
		records[user] = kafka.Record{Partition: new(int32(user % 2)), Value: fmt.Appendf(nil, `{"id":%d,"at":"2026-03-02T10:00:00Z","clicks":1}`, user)}
	}
	must(s.t, s.kafka.Produce(s.t.Context(), s.name, records...))
	s.rounds++
	s.awaitExact()
}

func (s *clickSite) awaitExact() {
	s.t.Helper()
	args := []string{"get", "users"}
	for user := range clickers {
		args = append(args, fmt.Sprint(user))
	}
	testwait.Until(s.t, fmt.Sprint("each user has ", s.rounds, " clicks"), func() bool {
		_, output := s.feeder(s.t.Output(), args...)
		return strings.Count(output, fmt.Sprintf(`{"clicks":%d}`, s.rounds)) == clickers
	})
	testwait.Until(s.t, "nothing is waiting", func() bool {
		_, output := s.feeder(s.t.Output(), "status", "users")
		return gjson.Get(output, "stream.partitions.#").Int() == 2 && gjson.Get(output, "stream.waiting").Int() == 0
	})
}

// increments counts those on one server.
func (s *clickSite) increments(server *redis.Client) (n int64) {
	ctx := s.t.Context()
	// A cluster's replica answers only on a connection that has asked to read from it.
	conn := server.Conn()
	defer conn.Close()
	_ = conn.ReadOnly(ctx)
	for _, key := range conn.Keys(ctx, "feeder:"+s.name+":features:users:events:*:ids").Val() {
		n += conn.ZCard(ctx, key).Val()
	}
	return n
}

// loseTail has a master acknowledge a round of clicks that its replica never gets, and then kills it. No message follows.
func (s *clickSite) loseTail(servers *localstack.Stack, name localstack.Service, master, replica *redis.Client) {
	s.t.Helper()
	ctx := s.t.Context()
	testwait.Until(s.t, "the replica has caught up", func() bool { return s.increments(replica) == s.increments(master) })
	must(s.t, replica.ConfigSet(ctx, "masteruser", "nobody").Err())
	must(s.t, replica.ConfigSet(ctx, "masterauth", "wrong").Err())
	must(s.t, replica.ClientKillByFilter(ctx, "type", "master").Err())
	s.click()
	acknowledged := s.increments(master)
	if copied := s.increments(replica); copied >= acknowledged {
		s.t.Fatalf("the replica has %d increments of %d, so none would be lost", copied, acknowledged)
	}
	must(s.t, servers.Signal(name, syscall.SIGKILL))
	testwait.Until(s.t, "the replica has been promoted and has every increment", func() bool { return s.increments(replica) == acknowledged })
	s.awaitExact()
}

func awaitReplica(t *testing.T, master *redis.Client) {
	t.Helper()
	testwait.Until(t, "the replica is online", func() bool { return strings.Contains(master.Info(t.Context(), "replication").Val(), "state=online") })
}

func TestEventsCountOnceWhenASentinelsMasterLosesItsTail(t *testing.T) {
	t.Parallel()
	servers := stacktest.Private(t)
	master := dial(t, stacktest.Redis(t, servers, "master", stacktest.RedisVersion, "repl-diskless-sync-delay 0"))
	address := strings.Replace(master.Options().Addr, ":", " ", 1)
	replica := dial(t, stacktest.Redis(t, servers, "replica", stacktest.RedisVersion, "replicaof "+address))
	awaitReplica(t, master)
	sentinel := stacktest.Redis(t, servers, "sentinel", stacktest.RedisVersion, "sentinel monitor main "+address+" 1", "sentinel down-after-milliseconds main 3000")

	s := newClickSite(t, fmt.Sprintf("{address: %q, sentinel: {master: main}}", sentinel))
	s.click()
	s.loseTail(servers, "master", master, replica)
	s.click()
}

func TestEventsCountOnceWhenOneMasterOfAClusterLosesItsTail(t *testing.T) {
	t.Parallel()
	const masters, slots = 3, 16384
	ctx, servers := t.Context(), stacktest.Private(t)
	name := func(n int) localstack.Service { return localstack.Service(fmt.Sprint("node-", n)) }
	var nodes []*redis.Client
	for n := range 2 * masters {
		node := dial(t, stacktest.Redis(t, servers, name(n), stacktest.RedisVersion, "cluster-enabled yes", "cluster-port {bus}", "cluster-announce-ip "+localstack.Host,
			"cluster-node-timeout 3000", "cluster-replica-validity-factor 0", "cluster-allow-replica-migration no", "repl-diskless-sync-delay 0"))
		must(t, node.Do(ctx, "cluster", "set-config-epoch", n+1).Err())
		if n < masters {
			must(t, node.ClusterAddSlotsRange(ctx, n*slots/masters, (n+1)*slots/masters-1).Err())
		}
		_, port, _ := net.SplitHostPort(node.Options().Addr)
		for _, other := range nodes {
			must(t, other.Do(ctx, "cluster", "meet", localstack.Host, port, node.ConfigGet(ctx, "cluster-port").Val()["cluster-port"]).Err())
		}
		nodes = append(nodes, node)
	}
	for n, master := range nodes[:masters] {
		testwait.Until(t, "the replica knows its master", func() bool {
			return nodes[masters+n].ClusterReplicate(ctx, master.ClusterMyID(ctx).Val()).Err() == nil
		})
	}
	for _, master := range nodes[:masters] {
		awaitReplica(t, master)
		testwait.Until(t, "the cluster has formed", func() bool {
			return strings.Contains(master.ClusterInfo(ctx).Val(), "cluster_state:ok") && strings.Count(master.ClusterNodes(ctx).Val(), " slave ") == masters
		})
	}

	s := newClickSite(t, fmt.Sprintf("{addresses: [%q, %q], cluster: true}", nodes[masters].Options().Addr, nodes[masters+1].Options().Addr))
	s.click()
	withProgress := slices.IndexFunc(nodes[:masters], func(master *redis.Client) bool {
		return master.Exists(ctx, "feeder:"+s.name+":features:users:events:progress").Val() == 1
	})
	// First some shards go back while the progress stays. Then the progress goes back, with other shards.
	for _, n := range []int{(withProgress + 1) % masters, withProgress} {
		s.loseTail(servers, name(n), nodes[n], nodes[masters+n])
	}
	s.click()
}
