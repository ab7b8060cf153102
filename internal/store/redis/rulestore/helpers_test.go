package rulestore_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/redis/go-redis/v9"

	"feeder/internal/fault"
	"feeder/internal/kind/rule"
	"feeder/internal/kind/rule/ruleinput"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/run/packed"
	"feeder/internal/spec"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/redisrights/strict"
	"feeder/internal/store/redis/rulestore"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

func TestOnValkeyAndRedis62(t *testing.T) {
	strict.Rerun(t, "Pull", "Decod", "File", "NoReaderSeesPart", "ALargeSnapshot")
}

var start = time.Now().UTC().Add(-time.Hour).Truncate(time.Second)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// at gives the time of a tick, and for 0 no time.
func at(tick int) time.Time {
	if tick == 0 {
		return time.Time{}
	}
	return start.Add(time.Duration(tick) * time.Second)
}

func block(id string, tick int) rule.Rule {
	return rule.Rule{ID: id, UpdatedAt: at(tick), Action: rule.Block, Item: fmt.Sprint(id, "@", tick)}
}

func pin(id string, tick int) rule.Rule {
	r := block(id, tick)
	r.Action = rule.Pin
	return r
}

func gone(id string, tick int) rule.Rule {
	return rule.Rule{ID: id, UpdatedAt: at(tick), Deleted: true}
}

func in(group string, size int, r rule.Rule) rule.Rule {
	r.Group, r.GroupSize = group, size
	return r
}

func blocks(n int) []rule.Rule {
	list := make([]rule.Rule, n)
	for i := range list {
		list[i] = block(fmt.Sprint("r", i), 1)
	}
	return list
}

func snapshot(asOf int, list ...rule.Rule) ruleinput.Snapshot {
	return ruleinput.Snapshot{Name: "cms", AsOf: at(asOf), Rules: packed.Of(list...)}
}

type fixture struct {
	*rulestore.Store
	t       testing.TB
	redis   *redis.Client
	site    string
	offset  int64
	options rulestore.Options
}

func open(tb testing.TB) *fixture {
	tb.Helper()
	return openAt(tb, strict.Shared(tb))
}

func openAt(tb testing.TB, address string) *fixture {
	tb.Helper()
	client, site := redis.NewClient(&redis.Options{Addr: address}), stacktest.Site(tb)
	tb.Cleanup(func() { _ = client.Close() })
	return &fixture{
		Store: rulestore.New(redisclient.Wrap(strict.Client(tb, address)), site, "editorial"), t: tb, redis: client, site: site,
		options: rulestore.Options{Limits: spec.Default("editorial").Validate, Spacing: 10 * time.Minute},
	}
}

// lenient turns the checks off.
func (f *fixture) lenient() *fixture {
	f.options.Limits = spec.Validate{MaxDrop: new(spec.Share(1)), InvalidRows: 1}
	return f
}

func (f *fixture) key(name string) string { return "feeder:" + f.site + ":rules:{editorial}:" + name }

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// stream applies one batch, of a message for each rule.
func (f *fixture) stream(list ...rule.Rule) rule.Applied {
	f.t.Helper()
	var changes []rule.Change
	for _, r := range list {
		changes = append(changes, rule.Change{Rule: r, Offset: f.offset})
		f.offset++
	}
	return f.apply(changes...)
}

// streamListed is stream, and then a snapshot that lists the same rules.
func (f *fixture) streamListed(list ...rule.Rule) {
	f.t.Helper()
	f.stream(list...)
	f.reconcile(snapshot(0, list...))
}

func (f *fixture) apply(changes ...rule.Change) rule.Applied {
	f.t.Helper()
	applied, err := f.Apply(f.t.Context(), rule.Batch{Part: "cms/0", Next: f.offset, Changes: changes})
	f.must(err)
	return applied
}

func (f *fixture) reconcile(snap ruleinput.Snapshot) rulestore.Report {
	f.t.Helper()
	report, err := f.Reconcile(f.t.Context(), snap, f.options)
	f.must(err)
	if c := report.Counts; c.Read != c.Written+c.Unchanged+c.Superseded+c.Filtered+c.DeadLettered {
		f.t.Fatalf("the counts do not add up: %+v", c)
	}
	return report
}

func (f *fixture) state() rulestore.State {
	f.t.Helper()
	state, err := f.State(f.t.Context())
	f.must(err)
	return state
}

func (f *fixture) watch(poll time.Duration) *rulestore.Watcher {
	return rulestore.Watch(f.t.Context(), f.Store, poll)
}

// has checks the items of all live rules.
func (f *fixture) has(want string) {
	f.t.Helper()
	ids, err := f.redis.HKeys(f.t.Context(), f.key("rules")).Result()
	f.must(err)
	_, list, err := f.Get(f.t.Context(), ids)
	f.must(err)
	var items []string
	for _, r := range list {
		if r != nil {
			items = append(items, r.Item)
		}
	}
	slices.Sort(items)
	equal(f.t, strings.Join(items, " "), want)
	equal(f.t, f.state().Rules, int64(len(items)))
}

func itemsOf(set *rule.Set) string {
	var items []string
	for r := range set.All() {
		items = append(items, r.Item)
	}
	slices.Sort(items)
	return strings.Join(items, " ")
}

func await(tb testing.TB, w *rulestore.Watcher, done func(*rule.Set) bool) *rule.Set {
	tb.Helper()
	for limit := time.After(20 * time.Second); ; {
		changed, set := w.Changed(), w.Current()
		if set != nil && done(set) {
			return set
		}
		select {
		case <-changed:
		case <-limit:
			if set == nil {
				tb.Fatalf("the watcher has read nothing: %v", w.Err())
			}
			tb.Fatalf("the watcher stays at %.300q: %v", itemsOf(set), w.Err())
		}
	}
}

func sees(tb testing.TB, w *rulestore.Watcher, items string) *rule.Set {
	tb.Helper()
	return await(tb, w, func(s *rule.Set) bool { return itemsOf(s) == items })
}

func equal[T any](tb testing.TB, got, want T) {
	tb.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		tb.Fatalf("(-want +got):\n%s", diff)
	}
}

func fails(tb testing.TB, err error, kind fault.Kind, text string) {
	tb.Helper()
	if err == nil || fault.KindOf(err) != kind || !strings.Contains(err.Error(), text) {
		tb.Fatalf("got %v (%q), want a %q error with %q", err, fault.KindOf(err), kind, text)
	}
}
