package featurestore_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"feeder/internal/fault"
	"feeder/internal/kind/features/storetest"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
	"feeder/internal/spec"
	"feeder/internal/store/redis/featurestore"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/redisrights/strict"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// fixture is a store, and a way to reach behind it.
type fixture struct {
	storetest.Fixture
	redis *redis.Client
	// user is the store's own client.
	user *redis.Client
	site string
}

func at(t *testing.T, address string) fixture {
	t.Helper()
	client := redis.NewClient(&redis.Options{Addr: address})
	t.Cleanup(func() { _ = client.Close() })
	return fixture{Fixture: storetest.Fixture{T: t}, redis: client, user: strict.Client(t, address)}.named(stacktest.Site(t), "users")
}

func shared(t *testing.T) fixture {
	t.Helper()
	return at(t, strict.Shared(t))
}

func private(t *testing.T) fixture {
	t.Helper()
	return at(t, strict.Private(t))
}

// named returns a store on the same server that has seen nothing yet.
func (f fixture) named(site, name string) fixture {
	f.Store, f.site = featurestore.New(redisclient.Wrap(f.user), site, spec.Features, name), site
	return f
}

func (f fixture) key(suffix string) string { return "feeder:" + f.site + ":features:users:" + suffix }

func (f fixture) keys(pattern string) []string {
	f.T.Helper()
	keys, err := f.redis.Keys(f.T.Context(), f.key(pattern)).Result()
	f.Must(err)
	slices.Sort(keys)
	return keys
}

func (f fixture) configure(setting, value string) {
	f.T.Helper()
	f.Must(f.redis.ConfigSet(f.T.Context(), setting, value).Err())
}

// Readers of other releases look for these names, so a change here needs a new format.
func TestLayoutIsStableAndNothingExpires(t *testing.T) {
	f := shared(t)
	f.Publish("v1", append(storetest.Rows(300, 1), storetest.Row("7", 400)))
	want := []string{f.key("catalog"), f.key("{v1:0}"), f.key("{v1:0}:duplicates"), f.key("{v1:1}"), f.key("{v1:2}")}
	if got := f.keys("*"); !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	for _, key := range want {
		if ttl := f.redis.TTL(t.Context(), key).Val(); ttl != -1 {
			t.Errorf("%s has the TTL %v", key, ttl)
		}
	}
}

// slot follows the cluster specification: the CRC-16/XMODEM of the first tag, modulo 16384.
func slot(key string) int {
	_, rest, _ := strings.Cut(key, "{")
	if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
		key = tag
	}
	var crc uint16
	for _, b := range []byte(key) {
		crc ^= uint16(b) << 8
		for range 8 {
			crc = crc<<1 ^ crc>>15*0x1021
		}
	}
	return int(crc % 16384)
}

func TestRowsSpreadOverClusterSlots(t *testing.T) {
	if got := slot("a{123456789}"); got != 0x31C3 {
		t.Fatalf("slot gives %#x for the CRC's check value", got)
	}
	const rows, nodes = 20_000, 4
	f := shared(t)
	f.named(f.site, "{users}").Publish("v1", storetest.Rows(rows, 1))
	var perNode [nodes]int64
	for _, key := range f.redis.Keys(t.Context(), "feeder:"+f.site+":*:{v1:*").Val() {
		perNode[slot(key)*nodes/16384] += f.redis.HLen(t.Context(), key).Val()
	}
	if slices.Min(perNode[:]) < rows/nodes/2 {
		t.Errorf("rows per node: %v", perNode)
	}
}

func TestSitesAndNamesCannotCollide(t *testing.T) {
	f := shared(t)
	stores := []fixture{
		f.named(f.site, "a"), f.named(f.site, "A"), f.named(f.site+"2", "a"),
		f.named(f.site, "a:features:b"), f.named(f.site+":features:a", "b"), f.named(f.site, "a%3Afeatures%3Ab"),
		f.named(f.site, "a b"), f.named(f.site, "a+b"),
	}
	for i, store := range stores {
		store.Publish("v1", storetest.Rows(1, int64(i)))
	}
	for i, store := range stores {
		store.WantHolds("v1", storetest.Rows(1, int64(i)), 0)
	}
}

func TestAnotherProcessSeesEverySwitch(t *testing.T) {
	f := shared(t)
	reader := f.named(f.site, "users")
	f.Publish("v1", storetest.Rows(3, 1))
	f.Begin("v2", 3)
	reader.WantLive("v1", storetest.Rows(3, 1))

	f.Publish("v2", storetest.Rows(3, 11))
	live, err := reader.Live(t.Context())
	if err != nil || live.ID != "v2" || live.Review.Profile.Rows != 3 {
		t.Errorf("got %+v, %v; want v2 as it was published, not as it was first seen", live, err)
	}
	f.RollBack("v1")
	reader.WantLive("v1", storetest.Rows(3, 1))
}

// beforeScript is a client that lets something else happen before each script.
type beforeScript struct {
	*redis.Client
	meanwhile func()
}

func (c beforeScript) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	c.meanwhile()
	return c.Client.EvalSha(ctx, sha, keys, args...)
}

func TestRollbackDefeatsACommitThatHasReadTheCatalog(t *testing.T) {
	f := shared(t)
	f.Publish("v1", storetest.Rows(1, 1))
	f.Publish("v2", storetest.Rows(1, 2))
	slow := featurestore.New(redisclient.Wrap(beforeScript{f.redis, sync.OnceFunc(func() { f.RollBack("v1") })}), f.site, spec.Features, "users")
	f.WantKind(slow.CommitBatchUpdate(t.Context(), f.Load("v3", storetest.Rows(1, 3))), fault.Superseded)
	f.WantLive("v1", storetest.Rows(1, 1))
}

func TestLostBucketIsNeverTakenForAnEmptyOne(t *testing.T) {
	f, rows := shared(t), storetest.Rows(300, 1)
	f.Publish("v1", rows)
	f.Begin("v2", len(rows))
	f.Must(f.redis.Del(t.Context(), f.key("{v1:1}"), f.key("{v2:1}")).Err())

	if _, err := dataset.Get(t.Context(), f.Store, storetest.Keys(rows)); !errors.Is(err, dataset.ErrVersionGone) {
		t.Errorf("reading: got %v", err)
	}
	f.WantKind(f.Write("v2", rows...), fault.Corrupt)
	f.Must(f.Seal(t.Context(), "v2"))
	if count, err := f.Count(t.Context(), "v2"); !errors.Is(err, dataset.ErrVersionGone) {
		t.Errorf("counting: got %+v, %v", count, err)
	}
}

func TestForeignDataIsRefusedAndLeftAlone(t *testing.T) {
	for name, tt := range map[string]struct {
		key, field, value string
		want              fault.Kind
	}{
		"a newer format":    {"catalog", "format", "2", fault.Refused},
		"a damaged catalog": {"catalog", "catalog", "{", fault.Corrupt},
		"a damaged entity":  {"{v1:0}", "0", "junk", fault.Corrupt},
	} {
		t.Run(name, func(t *testing.T) {
			f := shared(t)
			f.Publish("v1", storetest.Rows(1, 1))
			next := f.Candidate("v2", 1)
			f.Must(f.redis.HSet(t.Context(), f.key(tt.key), tt.field, tt.value).Err())

			_, err := dataset.Get(t.Context(), f.Store, []string{"0"})
			f.WantKind(err, tt.want)
			if tt.key == "catalog" {
				f.WantKind(f.BeginBatchUpdate(t.Context(), next), tt.want)
			}
			if got := f.redis.HGet(t.Context(), f.key(tt.key), tt.field).Val(); got != tt.value {
				t.Errorf("it now holds %q", got)
			}
		})
	}
}

func TestLoadSurvivesAScriptFlush(t *testing.T) {
	f, rows := private(t), storetest.Rows(900, 1)
	f.Begin("v1", len(rows))
	for batch := range slices.Chunk(rows, 300) {
		f.Must(f.Write("v1", batch...))
		f.Must(f.redis.ScriptFlush(t.Context()).Err())
	}
	f.WantHolds("v1", rows, 0)
	f.Publish("v2", rows)
	f.WantLive("v2", rows)
}

func TestBeginNeedsRoomAndASafePolicy(t *testing.T) {
	f := private(t)
	f.configure("maxmemory", "32mb")
	for _, tt := range []struct {
		policy  string
		rows    int
		refusal string
	}{
		{"allkeys-lru", 1, "allkeys-lru"},
		{"allkeys-random", 1, "allkeys-random"},
		{"noeviction", 1_000_000, "free of 32 MiB"},
		{"noeviction", 100_000, ""},
		{"volatile-lru", 100_000, ""},
	} {
		f.configure("maxmemory-policy", tt.policy)
		err := f.BeginBatchUpdate(t.Context(), f.Candidate("v1", tt.rows))
		if tt.refusal == "" {
			f.Must(err)
		} else if keys := f.keys("*"); fault.KindOf(err) != fault.Refused || !strings.Contains(err.Error(), tt.refusal) || len(keys) > 0 {
			t.Errorf("%+v: got %v and the keys %q", tt, err, keys)
		}
	}
}

func TestRollbackAndCleanUpWorkOnAFullRedis(t *testing.T) {
	f := private(t)
	f.Publish("v1", storetest.Rows(3, 1))
	f.Publish("v2", storetest.Rows(3, 11))
	f.Begin("v3", 3)
	f.Must(f.redis.ScriptFlush(t.Context()).Err())
	f.configure("maxmemory", "1")

	f.WantKind(f.Write("v3", storetest.Rows(3, 21)...), fault.Refused)
	f.RollBack("v1")
	f.Must(f.Retire(t.Context(), 0))
	f.WantLive("v1", storetest.Rows(3, 1))
	if keys := f.keys("{v3:*"); len(keys) > 0 || f.Now().Newest(catalog.Retired) != nil {
		t.Errorf("v3 is still in the catalog, or has left %q", keys)
	}
}

func TestEmptyKeyIsRefusedForGood(t *testing.T) {
	f := shared(t)
	f.Begin("v1", 1)
	if err := f.Write("v1", storetest.Row("a", 1), storetest.Row("", 2)); fault.KindOf(err) == "" {
		t.Errorf("got %v, which is retried", err)
	}
}

func TestLiveIsLiveAfterARollback(t *testing.T) {
	f := shared(t)
	f.Publish("v1", storetest.Rows(1, 1))
	f.Publish("v2", storetest.Rows(1, 2))
	f.WantLive("v2", storetest.Rows(1, 2))
	f.RollBack("v1")
	if v, err := f.Live(t.Context()); err != nil || v.State != catalog.Live {
		t.Errorf("got the state %s, %v", v.State, err)
	}
}

func TestSealingAGoneVersionIsFinal(t *testing.T) {
	f := shared(t)
	f.WantKind(f.Seal(t.Context(), "gone"), fault.Superseded)
}
