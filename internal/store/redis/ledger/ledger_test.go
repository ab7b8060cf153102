package ledger_test

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/redis/go-redis/v9"

	"feeder/internal/fault"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/run/alerting"
	"feeder/internal/run/catalog"
	"feeder/internal/run/receipt"
	"feeder/internal/store/redis/ledger"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/redisrights/strict"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

func TestOnValkeyAndRedis62(t *testing.T) { strict.Rerun(t) }

// expired is the term of a lease that has run out by the next call.
const expired = 0

var noon = time.Date(2026, 3, 1, 12, 0, 0, 123456789, time.UTC)

type fixture struct {
	*ledger.Ledger
	t     *testing.T
	redis *redis.Client
	site  string
}

func at(t *testing.T, address string) fixture {
	t.Helper()
	client, site := redis.NewClient(&redis.Options{Addr: address}), stacktest.Site(t)
	t.Cleanup(func() { _ = client.Close() })
	return fixture{ledger.New(redisclient.Wrap(strict.Client(t, address)), site, "users"), t, client, site}
}

func shared(t *testing.T) fixture {
	t.Helper()
	return at(t, strict.Shared(t))
}

func (f fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f fixture) wantKind(err error, want fault.Kind) {
	f.t.Helper()
	if fault.KindOf(err) != want {
		f.t.Errorf("got %v, want a %s error", err, want)
	}
}

func (f fixture) keys() ([]string, error) {
	return f.redis.Keys(f.t.Context(), "feeder:"+f.site+":*").Result()
}

// expect returns a check that takes a call's two results.
func expect[T any](t *testing.T, want T) func(T, error) {
	t.Helper()
	return func(got T, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("(-want +got)\n%s", diff)
		}
	}
}

func (f fixture) acquire(holder string, after catalog.FencingToken, ttl time.Duration) (string, error) {
	turn, heldBy, err := f.Acquire(f.t.Context(), holder, after, ttl)
	return fmt.Sprintf("turn %d, held by %s", turn, heldBy), err
}

func TestLeaseExcludesOthersUntilReleased(t *testing.T) {
	f := shared(t)
	expect(t, "turn 1, held by a")(f.acquire("a", 0, time.Hour))
	expect(t, "turn 1, held by a")(f.acquire("a", 1, time.Hour))
	f.must(f.Release(t.Context(), "b"))
	expect(t, "turn 0, held by a")(f.acquire("b", 0, time.Hour))
	f.must(f.Release(t.Context(), "a"))
	f.wantKind(f.Renew(t.Context(), "a", time.Hour), fault.Superseded)
	expect(t, "turn 2, held by b")(f.acquire("b", 0, time.Hour))
}

func TestOneOfManyGetsTheLease(t *testing.T) {
	f := shared(t)
	var (
		wg      sync.WaitGroup
		winners atomic.Int64
	)
	for i := range 8 {
		wg.Go(func() {
			if turn, _, err := f.Acquire(t.Context(), strconv.Itoa(i), 0, time.Hour); err != nil {
				t.Error(err)
			} else if turn != 0 {
				winners.Add(1)
			}
		})
	}
	wg.Wait()
	expect(t, int64(1))(winners.Load(), nil)
}

func TestExpiredLeaseCanBeRenewedUntilItIsTaken(t *testing.T) {
	f := shared(t)
	expect(t, "turn 1, held by a")(f.acquire("a", 0, expired))
	f.must(f.Renew(t.Context(), "a", time.Hour))
	expect(t, "turn 0, held by a")(f.acquire("b", 0, time.Hour))

	f.must(f.Renew(t.Context(), "a", expired))
	expect(t, "turn 2, held by b")(f.acquire("b", 0, time.Hour))
	f.wantKind(f.Renew(t.Context(), "a", expired), fault.Superseded)
	expect(t, "turn 0, held by b")(f.acquire("a", 0, time.Hour))
}

func TestTurnsKeepRisingAfterTheLedgerIsLost(t *testing.T) {
	f := shared(t)
	expect(t, "turn 41, held by a")(f.acquire("a", 40, time.Hour))
	keys, err := f.keys()
	f.must(err)
	f.must(f.redis.Del(t.Context(), keys...).Err())
	expect(t, "turn 42, held by b")(f.acquire("b", 41, time.Hour))
	f.wantKind(f.Renew(t.Context(), "a", time.Hour), fault.Superseded)
}

func TestPipelinesAndSitesHaveTheirOwnLedgers(t *testing.T) {
	f := shared(t)
	for i, names := range [][2]string{{f.site, "a"}, {f.site + "2", "a"}, {f.site, "a}:ledger:{b"}, {f.site + ":ledger:{a}", "b"}} {
		f.Ledger = ledger.New(redisclient.Wrap(f.redis), names[0], names[1])
		expect(t, fmt.Sprint("turn 1, held by ", i))(f.acquire(strconv.Itoa(i), 0, time.Hour))
	}
}

func run(n int) receipt.Receipt {
	return receipt.Receipt{Run: strconv.Itoa(n), Counts: receipt.Counts{Read: 1<<53 + 1}, Times: receipt.Times{End: noon.Add(time.Duration(n) * time.Microsecond)}}
}

func TestTheLastHundredReceiptsAreKeptOnceEach(t *testing.T) {
	f := shared(t)
	var want []receipt.Receipt
	for n := range 105 {
		f.must(f.AddReceipt(t.Context(), run(n)))
		f.must(f.AddReceipt(t.Context(), run(n/2)))
		want = append(want, run(104-n))
	}
	expect(t, want[:100])(f.Receipts(t.Context(), 1000))
	expect(t, want[:2])(f.Receipts(t.Context(), 2))
}

func TestAlertKeepsItsStartUntilCleared(t *testing.T) {
	const odd = "a/b \"c\" \\ \x00\x7f\n<é> \u2028 🎬 9007199254740993"
	f, later := shared(t), noon.Add(time.Hour)
	held, again := alerting.Alert{Name: alerting.Held, Since: later}, alerting.Alert{Name: alerting.Failed, Message: odd, Since: later}
	for _, alert := range []alerting.Alert{held, {Name: alerting.Failed, Message: "first", Since: noon}, again} {
		f.must(f.Raise(t.Context(), alert))
	}
	expect(t, []alerting.Alert{{Name: alerting.Failed, Message: odd, Since: noon}, held})(f.Alerts(t.Context()))

	f.must(f.Clear(t.Context(), alerting.Failed))
	f.must(f.Clear(t.Context(), alerting.Stuck))
	expect(t, []alerting.Alert{held})(f.Alerts(t.Context()))
	f.must(f.Raise(t.Context(), again))
	expect(t, []alerting.Alert{again, held})(f.Alerts(t.Context()))
}

func TestRunCanEndAndCleanUpOnAFullRedis(t *testing.T) {
	f, ctx := at(t, strict.Private(t)), t.Context()
	load := f.planned("v1")
	f.must(load.Commit(ctx, progress(0, 1, 2), 10))
	f.must(f.redis.ConfigSet(ctx, "maxmemory", "1").Err())

	f.wantKind(load.Commit(ctx, progress(0, 3, 4), 10), fault.Refused)
	expect(t, progress(0, 1, 2).Checkpoint)(load.Checkpoint(ctx, 0))

	alert := alerting.Alert{Name: alerting.Failed, Since: noon}
	expect(t, "turn 1, held by a")(f.acquire("a", 0, time.Hour))
	f.must(f.Renew(ctx, "a", time.Hour))
	f.must(f.Raise(ctx, alert))
	f.must(f.AddReceipt(ctx, run(1)))
	expect(t, int64(2))(load.DropDeadLetters(ctx))
	f.must(load.Remove(ctx))
	f.must(f.Release(ctx, "a"))
	expect(t, []alerting.Alert{alert})(f.Alerts(ctx))
	expect(t, []receipt.Receipt{run(1)})(f.Receipts(ctx, 1))
	expect(t, []string{})(f.Loads(ctx))
}
