package scale

import (
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"feeder/internal/kind/features/storetest"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/store/redis/featurestore/redistest"
)

const pairRows = 20_000

// A pair is a master and its replica under a sentinel, with an edition "old" on both.
type pair struct {
	site
	servers         *localstack.Stack
	master, replica *redis.Client
}

// newPair keeps the ledger elsewhere, so that its checkpoints outlast the writes that they vouch for.
func newPair(t *testing.T, settings string) pair {
	t.Helper()
	t.Parallel()
	p := pair{site: newSite(t), servers: stacktest.Private(t)}
	p.master = dial(t, stacktest.Redis(t, p.servers, "master", stacktest.RedisVersion, "repl-diskless-sync-delay 0"))
	master := strings.Replace(p.master.Options().Addr, ":", " ", 1)
	p.replica = dial(t, stacktest.Redis(t, p.servers, "replica", stacktest.RedisVersion, "replicaof "+master))
	testwait.Until(t, "the replica is online", func() bool { return strings.Contains(p.master.Info(t.Context(), "replication").Val(), "state=online") })
	sentinel := stacktest.Redis(t, p.servers, "sentinel", stacktest.RedisVersion, "sentinel monitor main "+master+" 1", "sentinel down-after-milliseconds main 3000")
	p.configure("  redis: {address: %q, sentinel: {master: main}}\n  books: redis://%s\nledger: books\npipelines:\n  users: {kind: features, source: {file: users.csv}, key: id, %s}\n",
		sentinel, stacktest.Address(t, localstack.Redis), settings)
	p.writeUsers(pairRows, "old")
	p.start("run", "users")("published")
	if n := p.stored(p.replica, "*"); n != pairRows {
		t.Fatalf("after a green run, the replica has %d rows", n)
	}
	p.writeUsers(pairRows, "new")
	return p
}

func (p pair) serves(edition string) {
	p.t.Helper()
	if got := p.served(pairRows); got != edition {
		p.t.Fatalf("the edition %s is served, not %s", got, edition)
	}
}

func TestTailThatAFailoverLosesIsCaughtBeforeTheSwitch(t *testing.T) {
	p, ctx := newPair(t, "throttle: {rate: 5000/s, slow: 400ms}"), t.Context()
	wait := p.start("run", "users")
	testwait.Until(t, "the load has begun", func() bool { return p.stored(p.replica, "*") > pairRows })
	// From here on, the replica is cut off.
	must(t, p.replica.ConfigSet(ctx, "masteruser", "nobody").Err())
	must(t, p.replica.ConfigSet(ctx, "masterauth", "wrong").Err())
	must(t, p.replica.ClientKillByFilter(ctx, "type", "master").Err())
	copied := p.stored(p.replica, "*")
	testwait.Until(t, "the master has acknowledged more", func() bool { return p.stored(p.master, "*") > copied+2500 })
	must(t, p.servers.Signal("master", syscall.SIGKILL))

	if failed := wait("failed"); failed.Get("step").Str != "validate" || failed.Get("error_kind").Str != "Corrupt" {
		t.Fatal(failed)
	}
	p.serves("old")
	p.start("run", "users")("published")
	p.serves("new")

	client := p.redis()
	storetest.Run(t, func(t *testing.T) storetest.Subject {
		t.Helper()
		return redistest.Subject(t, client)
	})
}

func TestNoSwitchWhileTheReplicaLacksTheRows(t *testing.T) {
	p := newPair(t, "budget: {validate: {attempts: 1}}")
	must(t, p.servers.Signal("replica", syscall.SIGSTOP))
	if failed := p.start("run", "users")("failed"); !strings.Contains(failed.Get("error").Str, "the nearest replica still lacks") {
		t.Fatal(failed)
	}
	p.serves("old")

	must(t, p.servers.Signal("replica", syscall.SIGCONT))
	p.start("run", "users")("published")
	must(t, p.servers.Signal("master", syscall.SIGKILL))
	testwait.Until(t, "the replica has been promoted", func() bool {
		code, _ := p.feeder(t.Output(), "get", "users", "1")
		return code == 0
	})
	p.serves("new")
}

func TestRollbackThatTheReplicaLacksSaysThatItWasMade(t *testing.T) {
	p := newPair(t, "budget: {rollback: {attempts: 1}}")
	p.start("run", "users")("published")
	must(t, p.servers.Signal("replica", syscall.SIGSTOP))
	if failed := p.start("rollback", "users")("failed"); !strings.Contains(failed.Get("error").Str, "the catalog was changed, but a failover could undo it") {
		t.Error(failed)
	}
	p.serves("old")
	must(t, p.servers.Signal("replica", syscall.SIGCONT))
}
