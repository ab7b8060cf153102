package rulestore_test

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/kind/rule"
	"feeder/internal/kind/rule/ruleinput"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/rulestore"
)

// deaf is a watcher that gets no notices, and whose reads can be paused.
type deaf struct {
	redis.UniversalClient
	*rulestore.Watcher
	paused sync.Mutex
}

func (d *deaf) Subscribe(ctx context.Context, _ ...string) *redis.PubSub {
	return d.UniversalClient.Subscribe(ctx, "silence")
}

func (d *deaf) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	d.paused.Lock()
	defer d.paused.Unlock()
	return d.UniversalClient.EvalSha(ctx, sha, keys, args...)
}

func (f *fixture) cutOff() *deaf {
	d := &deaf{UniversalClient: f.redis}
	d.Watcher = rulestore.Watch(f.t.Context(), rulestore.New(redisclient.Wrap(d), f.site, "editorial"), time.Millisecond)
	return d
}

func (f *fixture) wipe() {
	f.must(f.redis.Del(f.t.Context(), f.key("meta"), f.key("rules"), f.key("changes"), f.key("offsets")).Err())
}

// backUp returns a function that puts the store back as it is now.
func (f *fixture) backUp() func() {
	copyAll := func(from, to string) {
		_, err := f.redis.TxPipelined(f.t.Context(), func(p redis.Pipeliner) error {
			for _, name := range []string{"meta", "rules", "changes", "offsets"} {
				p.Copy(f.t.Context(), f.key(name+from), f.key(name+to), 0, true)
			}
			return nil
		})
		f.must(err)
	}
	copyAll("", "-backup")
	return func() { copyAll("-backup", "") }
}

func TestAWatcherFollowsByNoticesAloneAndByPollingAlone(t *testing.T) {
	f := open(t)
	watchers := []*rulestore.Watcher{f.watch(time.Hour), f.cutOff().Watcher}
	var first *rule.Set
	for tick := 1; tick < 20; tick++ {
		f.stream(block("a", tick))
		for _, w := range watchers {
			if set := sees(t, w, fmt.Sprint("a@", tick)); tick == 1 {
				first = set
			}
		}
	}
	equal(t, itemsOf(first), "a@1")
	equal(t, first.Reconciled, false)
	f.reconcile(snapshot(30, block("a", 19)))
	for _, w := range watchers {
		await(t, w, func(s *rule.Set) bool { return s.Reconciled && s.ConfirmedAt.After(first.ConfirmedAt) })
	}
}

func TestASetBlocksByItemAuthorSceneAndTime(t *testing.T) {
	f := open(t)
	w := f.watch(time.Hour)
	twin, author := block("a", 1), rule.Rule{ID: "w", UpdatedAt: at(1), Action: rule.BlockAuthor, Author: "7", Scene: "home", StartsAt: at(10), EndsAt: at(20)}
	twin.ID = "twin"
	f.stream(block("a", 1), twin, pin("p", 1), author)
	set := await(t, w, func(s *rule.Set) bool { return s.Len() == 4 })
	equal(t, []bool{
		set.BlocksAuthors("home", at(10)), set.Blocks("a@1", "", "any", at(1)), set.Blocks("x", "7", "home", at(10)), author.ActiveAt(at(19), "home"),
		set.Blocks("p@1", "", "", at(1)), set.Blocks("7", "", "home", at(10)), set.Blocks("x", "7", "feed", at(10)),
		set.Blocks("x", "7", "home", at(9)), set.Blocks("x", "7", "home", at(20)),
	}, []bool{true, true, true, true, false, false, false, false, false})
	f.stream(gone("a", 2), gone("w", 2))
	set = sees(t, w, "a@1 p@1")
	equal(t, []bool{set.Blocks("a@1", "", "", at(1)), set.BlocksAuthors("home", at(10))}, []bool{true, false})
	f.stream(gone("twin", 2))
	equal(t, sees(t, w, "p@1").Blocks("a@1", "", "", at(1)), false)
}

func TestAGroupWaitsForItsStatedSize(t *testing.T) {
	f := open(t)
	w := f.watch(time.Hour)
	f.stream(in("g", 3, pin("a", 1)), in("g", 0, pin("b", 1)), block("x", 1))
	sees(t, w, "x@1")
	f.stream(in("g", 3, pin("c", 1)))
	sees(t, w, "a@1 b@1 c@1 x@1")
	f.stream(in("g", 0, pin("b", 2)))
	sees(t, w, "a@1 b@2 c@1 x@1")
	f.stream(pin("c", 2))
	sees(t, w, "c@2 x@1")
}

func TestABlockDoesNotWaitForItsGroup(t *testing.T) {
	f := open(t)
	w := f.watch(time.Hour)
	shows := func(want string) {
		t.Helper()
		set, err := f.Read(t.Context())
		f.must(err)
		equal(t, itemsOf(set), want)
		equal(t, set.Blocks("a@1", "", "", at(1)), true)
		equal(t, sees(t, w, want).Blocks("a@1", "", "", at(1)), true)
	}
	f.stream(in("g", 3, block("a", 1)), in("g", 3, pin("b", 1)))
	shows("a@1")
	f.stream(in("g", 3, pin("c", 1)))
	shows("a@1 b@1 c@1")
	f.stream(gone("c", 2))
	shows("a@1")
	f.stream(in("g", 3, pin("a", 3)))
	sees(t, w, "")
}

func TestWithoutATopicTheAgeCountsFromTheLastSnapshotThatWasApplied(t *testing.T) {
	f := open(t)
	pull := func(snap ruleinput.Snapshot, tick int) *rule.Set {
		t.Helper()
		snap.PulledAt = at(tick)
		f.reconcile(snap)
		set, err := f.Read(t.Context())
		f.must(err)
		return set
	}
	set := pull(snapshot(0, block("a", 1)), 5)
	equal(t, set.CurrentAt(), at(5))
	equal(t, set.SyncedAt(), set.ConfirmedAt)
	equal(t, pull(snapshot(7, block("a", 1)), 9).CurrentAt(), at(7))
	equal(t, pull(snapshot(6, block("a", 1)), 10).CurrentAt(), at(7)) // outdated
	equal(t, pull(snapshot(11), 12).CurrentAt(), at(7))               // held

	path := filepath.Join(t.TempDir(), "rules")
	ctx, stop := context.WithCancel(t.Context())
	w := rulestore.WatchSaved(ctx, f.Store, time.Hour, path, slog.Default())
	sees(t, w, "a@1")
	stop()
	<-w.Done()
	w = rulestore.WatchSaved(ctx, f.Store, time.Hour, path, slog.Default())
	<-w.Done()
	equal(t, w.Current().CurrentAt(), at(7))

	f.options.Topic = "cms"
	equal(t, pull(snapshot(13, block("a", 1)), 14).Covers, time.Time{})
}

func TestNoReaderSeesPartOfABatchOrGroup(t *testing.T) {
	// Together the members outnumber a page of reading, and each group a script of reconciling.
	const size, rounds = 400, 12
	f := open(t).lenient()
	ctx, stop := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	defer readers.Wait()
	defer stop()
	whole := func(set *rule.Set) bool {
		seen := map[string]int{}
		for r := range set.All() {
			seen[fmt.Sprint(r.Group, r.UpdatedAt.Unix())]++
		}
		for group, n := range seen {
			if n != size {
				t.Errorf("saw %d members of %s", n, group)
			}
		}
		return ctx.Err() == nil
	}
	w := f.watch(time.Hour)
	readers.Go(func() {
		for changed := w.Changed(); ctx.Err() == nil; changed = w.Changed() {
			if set := w.Current(); set != nil {
				whole(set)
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	})
	for tick := 1; tick <= rounds; tick++ {
		var list []rule.Rule
		for i := range 3 * size {
			list = append(list, in(fmt.Sprint("g", i%3), 0, pin(fmt.Sprint("r", i), tick)))
		}
		fresh := f.watch(time.Hour)
		switch tick % 3 {
		case 0:
			var changes []rule.Change
			for group := range 3 {
				for i := group; i < len(list); i += 3 {
					changes = append(changes, rule.Change{Rule: list[i], Offset: int64(3*tick + group)})
				}
			}
			f.apply(changes...)
		case 1:
			f.reconcile(snapshot(tick+1, list...))
		default:
			f.reconcile(snapshot(tick+1, slices.DeleteFunc(list, func(r rule.Rule) bool { return r.Group == "g1" })...))
		}
		await(t, fresh, whole)
	}
	revision := f.state().Revision
	equal(t, await(t, w, func(s *rule.Set) bool { return s.Revision == revision }).Len(), 3*size)
}

func TestMissingOrOlderRulesNeverReplaceSavedOnes(t *testing.T) {
	for _, loss := range []string{"wiped", "evicted", "restored"} {
		t.Run(loss, func(t *testing.T) {
			f := open(t)
			f.reconcile(snapshot(2, block("a", 1), block("lifted", 1), block("forgotten", 1)))
			lose := map[string]func(){
				"wiped":    f.wipe,
				"evicted":  func() { f.must(f.redis.Del(t.Context(), f.key("rules")).Err()) },
				"restored": f.backUp(),
			}[loss]
			f.stream(block("a", 3), gone("lifted", 3), block("b", 7))
			d := f.cutOff()
			saved := sees(t, d.Watcher, "a@3 b@7 forgotten@1")

			// The revision is back where it was before the watcher can notice.
			d.paused.Lock()
			lose()
			f.stream(block("a", 2), block("c", 4), block("d", 4), block("lifted", 2), gone("x", 1), gone("y", 1))
			lostAt := time.Now()
			d.paused.Unlock()
			set := sees(t, d.Watcher, "a@3 b@7 c@4 d@4 forgotten@1")
			if set.Revision != saved.Revision || set.ConfirmedAt.After(lostAt) {
				t.Errorf("the set claims to be current: revision %d at %s", set.Revision, set.ConfirmedAt)
			}
			equal(t, f.state().Reconciled == nil, loss != "restored")

			// This snapshot is too early to know of b, and the next is not.
			current := []rule.Rule{block("a", 3), block("c", 4), block("d", 4)}
			f.reconcileAndApprove(snapshot(6, current...))
			sees(t, d.Watcher, "a@3 b@7 c@4 d@4")
			f.reconcile(snapshot(9, current...))
			equal(t, sees(t, d.Watcher, "a@3 c@4 d@4").Revision, f.state().Revision)
		})
	}
}

// BenchmarkChangeToReader times one change from Apply to a watcher's Set, among 100,000 rules.
func BenchmarkChangeToReader(b *testing.B) {
	f := open(b)
	f.reconcile(snapshot(2, blocks(100_000)...))
	defer f.wipe()
	w := f.watch(time.Hour)
	revision := await(b, w, func(*rule.Set) bool { return true }).Revision
	for b.Loop() {
		revision++
		r := block(fmt.Sprint("r", revision%100_000), 3)
		r.Version = revision
		f.stream(r)
		await(b, w, func(s *rule.Set) bool { return s.Revision == revision })
	}
}

func TestAnInvalidRecordThatMayBeABlockStopsTheRulesAge(t *testing.T) {
	f := open(t)
	currentAfter := func(tick int, unread int64) time.Time {
		t.Helper()
		snap := snapshot(tick, block("a", 1))
		snap.UnreadBlocks = unread
		f.reconcile(snap)
		set, err := f.Read(t.Context())
		f.must(err)
		return set.CurrentAt()
	}
	equal(t, currentAfter(2, 1), time.Unix(0, 0))
	equal(t, currentAfter(3, 0), at(3))
	equal(t, currentAfter(4, 1), at(3))
	equal(t, currentAfter(5, 2), at(3))
	equal(t, currentAfter(6, 0), at(6))
}
