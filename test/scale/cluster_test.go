package scale

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"feeder/internal/kind/features/storetest"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/store/redis/featurestore/redistest"
	"feeder/test/shop"
)

type cluster []*redis.Client

func newCluster(t *testing.T) (c cluster) {
	t.Helper()
	const masters, slots = 3, 16384
	ctx, servers := t.Context(), stacktest.Private(t)
	for n := range masters {
		master := dial(t, stacktest.Redis(t, servers, localstack.Service(fmt.Sprint("master-", n)), stacktest.RedisVersion,
			"cluster-enabled yes", "cluster-port {bus}", "cluster-announce-ip "+localstack.Host))
		must(t, master.Do(ctx, "cluster", "set-config-epoch", n+1).Err())
		must(t, master.ClusterAddSlotsRange(ctx, n*slots/masters, (n+1)*slots/masters-1).Err())
		_, port, _ := net.SplitHostPort(master.Options().Addr)
		for _, other := range c {
			must(t, other.Do(ctx, "cluster", "meet", localstack.Host, port, master.ConfigGet(ctx, "cluster-port").Val()["cluster-port"]).Err())
		}
		c = append(c, master)
	}
	for _, master := range c {
		testwait.Until(t, "the cluster has formed", func() bool { return strings.Contains(master.ClusterInfo(ctx).Val(), "cluster_state:ok") })
	}
	return c
}

// site has its data and its ledger on the cluster.
func (c cluster) site(t *testing.T, rest string) site {
	t.Helper()
	s := newSite(t)
	s.configure("  redis: {address: %q, cluster: true}\n%s", c[0].Options().Addr, rest)
	return s
}

// move takes a key's slot to the next master as `redis-cli --cluster reshard` does, and calls meanwhile when its keys have gone over.
func (c cluster) move(t *testing.T, from int, key string, meanwhile func()) {
	t.Helper()
	ctx, source, target := t.Context(), c[from], c[(from+1)%len(c)]
	slot, sourceID, targetID := source.ClusterKeySlot(ctx, key).Val(), source.ClusterMyID(ctx).Val(), target.ClusterMyID(ctx).Val()
	must(t, target.Do(ctx, "cluster", "setslot", slot, "importing", sourceID).Err())
	must(t, source.Do(ctx, "cluster", "setslot", slot, "migrating", targetID).Err())
	host, port, _ := net.SplitHostPort(target.Options().Addr)
	for source.ClusterCountKeysInSlot(ctx, int(slot)).Val() > 0 {
		for _, each := range source.ClusterGetKeysInSlot(ctx, int(slot), 100).Val() {
			must(t, source.Migrate(ctx, host, port, each, 0, 0).Err())
		}
	}
	meanwhile()
	for _, master := range []*redis.Client{target, source, c[(from+2)%len(c)]} {
		must(t, master.Do(ctx, "cluster", "setslot", slot, "node", targetID).Err())
	}
}

func TestCluster(t *testing.T) {
	t.Parallel()
	c := newCluster(t)

	t.Run("the contract holds", func(t *testing.T) {
		client := c.site(t, "").redis()
		storetest.Run(t, func(t *testing.T) storetest.Subject {
			t.Helper()
			return redistest.Subject(t, client)
		})
	})

	t.Run("every kind publishes and reconciles", func(t *testing.T) {
		s := c.site(t, fmt.Sprintf("  elasticsearch: http://%s\n  milvus: %s\n%s", stacktest.Address(t, localstack.Elasticsearch), stacktest.Address(t, localstack.Milvus), shop.Pipelines))
		must(t, shop.Write(s.dir, 300, 50))
		for _, name := range shop.Names() {
			s.start("run", name)("published")
			s.start("reconcile", name)("matches")
		}
		if code, status := s.feeder(t.Output(), "status"); code != 0 {
			t.Fatal(status)
		}
	})

	t.Run("rows spread evenly and survive moving slots", func(t *testing.T) {
		const rows = 40_000
		s := c.site(t, "pipelines:\n  users: {kind: features, source: {file: users.csv}, key: id, throttle: {rate: 10000/s, slow: 1s}}\n")
		s.writeUsers(rows, "old")
		old := s.start("run", "users")("published").Get("version").Str
		for n, master := range c {
			if share := float64(s.stored(master, old)) / rows; share < 0.295 || share > 0.37 {
				t.Errorf("master %d has %.0f%% of the rows", n, 100*share)
			}
		}

		s.writeUsers(rows, "new")
		wait := s.start("run", "users")
		stored := func() int { return s.stored(c[0], "*") + s.stored(c[1], "*") + s.stored(c[2], "*") }
		testwait.Until(t, "the load has begun", func() bool { return stored() > rows })
		moved := 0
		for n := 0; s.served(rows) == "old" && n < 2000; n++ {
			keys := c[n%len(c)].Keys(t.Context(), "feeder:"+s.name+":*").Val()
			c.move(t, n%len(c), keys[n%len(keys)], func() { s.served(rows) })
			if stored() < 2*rows {
				moved++
			}
		}
		if written := wait("published").Get("counts.written").Int(); written != rows || stored() != 2*rows || moved == 0 {
			t.Fatalf("%d rows were written and %d are stored, with %d slots moved during the load", written, stored(), moved)
		}
		t.Logf("%d slots moved during the load", moved)
		s.start("reconcile", "users")("matches")
	})
}
