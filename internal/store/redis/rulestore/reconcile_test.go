package rulestore_test

import (
	"strings"
	"testing"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kind/rule"
	"feeder/internal/kind/rule/ruleinput"
	"feeder/internal/run/packed"
	"feeder/internal/run/receipt"
	"feeder/internal/store/redis/rulestore"
)

func TestASnapshotMendsDriftAndSparesNewerChanges(t *testing.T) {
	f := open(t)
	f.streamListed(block("a", 1), block("b", 1), block("stale", 1), block("extra", 1), block("same", 1))
	f.stream(block("a", 6), gone("b", 6), block("c", 5))
	snap := snapshot(5, block("a", 1), block("b", 1), block("stale", 3), block("stale", 2), block("missing", 1), block("same", 1))
	snap.Ignored, f.options.Now, f.options.DryRun = 1, time.Now(), true
	before, dry := f.state(), f.reconcile(snap)
	equal(t, f.state(), before)

	f.options.DryRun = false
	report := f.reconcile(snap)
	f.has("a@6 c@5 missing@1 same@1 stale@3")
	equal(t, report.Counts, receipt.Counts{Read: 7, Written: 2, Unchanged: 1, Superseded: 3, Filtered: 1})
	equal(t, report.Differences, receipt.Differences{Missing: 1, Stale: 1, Extra: 1, Examples: []string{`missing "missing"`, `stale "stale"`, `extra "extra"`}})
	equal(t, dry, report)
	equal(t, f.state().Reconciled, &report)
	equal(t, f.reconcile(snap).Differences, receipt.Differences{})

	// Neither a replay nor an older snapshot brings back what was removed.
	equal(t, f.stream(block("extra", 1)).Superseded, 1)
	equal(t, f.reconcile(snapshot(4, block("extra", 2), block("other", 1))).Outdated, true)
	f.has("a@6 c@5 missing@1 same@1 stale@3")
}

// during runs something once, after a reconcile has read a store of so many entries and before it writes.
func (f *fixture) during(entries int, do func()) {
	f.options.Progress = func(done int) {
		if done > entries && do != nil {
			do()
			do = nil
		}
	}
}

func TestAReconcileYieldsToWhatHappensMeanwhile(t *testing.T) {
	f, ctx := open(t), t.Context()
	f.streamListed(block("a", 1), block("b", 1), block("c", 1))
	f.during(3, func() { f.stream(block("a", 2), gone("b", 9), block("c", 2)) })
	f.options.Fence = 7
	f.reconcile(snapshot(5, block("b", 3), block("c", 3)))
	f.has("a@2 c@3")

	_, err := f.Reconcile(ctx, snapshot(6), rulestore.Options{Fence: 6})
	fails(t, err, fault.Superseded, "later run")
	f.during(3, func() {
		_, err := f.Reconcile(ctx, snapshot(6, block("a", 2), block("c", 3)), rulestore.Options{Fence: 8})
		f.must(err)
	})
	_, err = f.Reconcile(ctx, snapshot(7, block("a", 6)), f.options)
	fails(t, err, fault.Superseded, "later run")
	f.has("a@2 c@3")

	f.options.Fence = 9
	f.during(3, func() { f.wipe() })
	_, err = f.Reconcile(ctx, snapshot(7, block("a", 2), block("c", 3)), f.options)
	fails(t, err, "", "lost its data")
	equal(t, f.state(), rulestore.State{})
}

func TestACachedSnapshotNeverLiftsABlockForGood(t *testing.T) {
	f := open(t)
	f.streamListed(block("a", 1), block("b", 1), block("c", 1))
	pull := func(minute int, list ...rule.Rule) int64 {
		f.options.Now = time.Now().Add(time.Duration(minute) * time.Minute)
		return f.reconcile(snapshot(0, list...)).Differences.Pending
	}
	equal(t, pull(0, block("a", 1)), 2)
	equal(t, pull(9, block("a", 1)), 2)
	f.has("a@1 b@1 c@1")
	f.stream(block("c", 2))
	equal(t, pull(11, block("a", 1)), 1)
	f.has("a@1 c@2")
	equal(t, pull(12, block("a", 1), block("b", 1), block("c", 2)), 0)
	equal(t, pull(30, block("a", 1), block("b", 1)), 1)
	f.has("a@1 b@1 c@2")
}

func TestAnEqualStampIsMendedOnlyByASnapshotTakenAfterTheChangeArrived(t *testing.T) {
	f := open(t)
	first, other := block("a", 1), block("a", 1)
	other.Item = "other"
	f.stream(first)
	f.reconcile(snapshot(0, other))
	f.reconcile(snapshot(9, other))
	f.has("a@1")
	f.reconcile(ruleinput.Snapshot{AsOf: time.Now().Add(time.Minute), Rules: packed.Of(other)})
	f.apply(rule.Change{Rule: first})
	f.has("other")
	f.stream(first)
	f.has("a@1")
}

func TestAnEmptyOrMuchSmallerSnapshotIsHeld(t *testing.T) {
	for name, asOf := range map[string]int{"stated": 5, "unstated": 0} {
		t.Run(name, func(t *testing.T) {
			f, ctx := open(t), t.Context()
			equal(t, f.reconcile(snapshot(asOf)).HeldID, "")
			fails(t, f.Reject(ctx, "", nil), fault.Refused, "no snapshot is held")
			all := blocks(1000)
			f.reconcile(snapshot(asOf, all...))
			held := func(snap ruleinput.Snapshot, counts string) string {
				id, hold := f.reconcile(snap).HeldID, f.state().Held
				if hold == nil || hold.ID != id || !strings.Contains(hold.Failed.String(), counts) {
					t.Fatalf("%q is held as %+v, want %s", id, hold, counts)
				}
				return id
			}
			empty := held(snapshot(asOf), "1,000 rows live, 0 now")
			f.options.Now = time.Now().Add(time.Hour)
			equal(t, held(snapshot(asOf), "1,000 rows live, 0 now"), empty)
			f.must(f.Reject(ctx, empty, nil))
			f.must(f.Reject(ctx, empty, nil))
			held(snapshot(asOf), "0 now")
			equal(t, f.reconcile(snapshot(asOf, all...)).Counts.Unchanged, 1000)
			equal(t, f.state().Held, nil)

			// Of its changes, only the new block is written at once.
			small := held(snapshot(asOf, append(all[:300:300], block("new", 2), pin("pin", 2), gone("r0", 2))...), "1,000 rows live, 300 now")
			equal(t, f.state().Rules, 1001)
			_, err := f.Approve(ctx, empty, 1, nil)
			fails(t, err, fault.Refused, small)
			fails(t, f.Reject(ctx, empty, nil), fault.Refused, small)
			f.stream(block("r999", 2), block("late", 2))
			report, err := f.Approve(ctx, "", 1, nil)
			f.must(err)
			equal(t, report.Removed, 699)
			equal(t, f.state().Rules, 299+4)
			equal(t, f.state().Held, nil)
			again, err := f.Approve(ctx, small, 2, nil)
			f.must(err)
			equal(t, again, report)
			_, err = f.Approve(ctx, "", 3, nil)
			fails(t, err, fault.Refused, "no snapshot is held")
		})
	}
}

func TestInvalidRecordsRemoveNothing(t *testing.T) {
	f := open(t)
	f.streamListed(block("a", 1), block("bad", 1), block("lacked", 1), in("g", 0, pin("g1", 1)), in("g", 0, pin("g2", 1)), in("g", 0, pin("g3", 1)))
	snap := snapshot(5, block("a", 2), in("g", 0, pin("g1", 2)))
	snap.Invalid = packed.Of(ruleinput.Invalid{ID: "bad"}, ruleinput.Invalid{ID: "g2"})
	equal(t, f.reconcile(snap).Findings.Failed().Names(), []string{"invalid_rows"})
	f.has("a@1 a@2 bad@1 g1@1 g2@1 g3@1 lacked@1")
	equal(t, f.lenient().reconcile(snap).Counts.DeadLettered, 3)
	f.has("a@2 bad@1 g1@1 g2@1 g3@1")

	snap.Invalid = packed.Of(ruleinput.Invalid{}, ruleinput.Invalid{ID: "g2"})
	equal(t, f.reconcile(snap).Findings.Failed().Names(), []string{"unreadable_ids"})
	f.has("a@2 bad@1 g1@1 g2@1 g3@1")
	_, err := f.Approve(t.Context(), "", 0, nil)
	f.must(err)
	f.has("a@2 g1@1 g2@1 g3@1")
}

func TestAGroupKeepsBackNoNewBlockOfASnapshot(t *testing.T) {
	f := open(t)
	f.reconcile(snapshot(2, in("g", 0, block("moved", 1)), in("g", 0, pin("p", 1))))
	snap := snapshot(5, in("g", 0, block("moved", 3)), in("g", 0, pin("p", 3)), in("g", 0, block("held", 3)))
	snap.Invalid.Add(ruleinput.Invalid{ID: "other"})
	equal(t, f.reconcile(snap).Counts, receipt.Counts{Read: 4, Written: 1, Filtered: 2, DeadLettered: 1})
	f.has("held@3 moved@1 moved@3 p@1")

	snap.Rules.Add(in("g", 0, block("spoiled", 3)))
	snap.Invalid = packed.Of(ruleinput.Invalid{ID: "member", Group: "g"})
	equal(t, f.lenient().reconcile(snap).Counts, receipt.Counts{Read: 5, Written: 1, Unchanged: 1, DeadLettered: 3})
	f.has("held@3 moved@1 moved@3 p@1 spoiled@3")
}

func TestAPurgeKeepsOutNoOldRuleOfAnotherID(t *testing.T) {
	f := open(t)
	f.stream(gone("a", 3))
	f.options.Now = time.Now().Add(31 * 24 * time.Hour)
	f.reconcile(snapshot(5))
	equal(t, f.state().Tombstones, 0)
	f.stream(block("a", 1), block("b", 1))
	f.has("b@1")

	t.Log("without the record of what was purged, any old rule may be a replay")
	f.must(f.redis.Del(t.Context(), f.key("purged")).Err())
	f.stream(gone("c", 2))
	f.reconcile(snapshot(6, block("b", 1)))
	f.stream(block("a", 1), block("d", 4))
	f.has("b@1 d@4")
}

func TestAPurgedTombstoneLetsNothingBack(t *testing.T) {
	f := open(t)
	f.stream(block("a", 1), block("b", 1), block("listed", 1))
	away := f.cutOff()
	sees(t, away.Watcher, "a@1 b@1 listed@1")
	away.paused.Lock()
	f.stream(gone("b", 3), gone("listed", 3))
	snap := snapshot(5, block("a", 1), block("listed", 1))
	f.options.Now = time.Now().Add(29 * 24 * time.Hour)
	f.reconcile(snap)
	equal(t, f.state().Tombstones, 2)
	f.options.Now = time.Now().Add(31 * 24 * time.Hour)
	f.reconcile(snap)
	equal(t, f.state().Tombstones, 1)
	equal(t, f.stream(block("b", 1), block("c", 4)).Superseded, 1)
	away.paused.Unlock()
	equal(t, sees(t, away.Watcher, "a@1 c@4").Revision, f.state().Revision)
}
