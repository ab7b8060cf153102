package rulestore_test

import (
	"testing"
	"time"

	"feeder/internal/kind/rule"
	"feeder/internal/kind/rule/ruleinput"
	"feeder/internal/store/redis/rulestore"
)

// flawed is a snapshot that invalid_rows holds.
func flawed(asOf int, list ...rule.Rule) ruleinput.Snapshot {
	snap := snapshot(asOf, list...)
	snap.Invalid.Add(ruleinput.Invalid{ID: "other"})
	return snap
}

func TestAHeldBlockThatReplacesAnotherBlocksUntilItIsSettled(t *testing.T) {
	for name, c := range map[string]struct {
		settle func(*fixture)
		want   string
	}{
		"approved": {func(f *fixture) {
			_, err := f.Approve(f.t.Context(), "", 0, nil)
			f.must(err)
		}, "a@3 b@1"},
		"rejected":     {func(f *fixture) { f.must(f.Reject(f.t.Context(), "", nil)) }, "a@1 a@3 b@1"},
		"held again":   {func(f *fixture) { f.reconcile(flawed(8, block("a", 6), block("b", 1))) }, "a@1 a@6 b@1"},
		"passed":       {func(f *fixture) { f.reconcile(snapshot(8, block("a", 3), block("b", 1))) }, "a@3 b@1"},
		"taken back":   {func(f *fixture) { f.reconcile(snapshot(8, block("a", 1), block("b", 1))) }, "a@1 b@1"},
		"lacked":       {func(f *fixture) { f.reconcile(snapshot(8, block("b", 1))) }, "b@1"},
		"cached":       {func(f *fixture) { f.reconcile(snapshot(0, block("a", 1), block("b", 1))) }, "a@1 a@3 b@1"},
		"deleted":      {func(f *fixture) { f.stream(gone("a", 4)) }, "b@1"},
		"older change": {func(f *fixture) { f.stream(block("a", 2)) }, "a@2 a@3 b@1"},
	} {
		t.Run(name, func(t *testing.T) {
			f := open(t)
			f.reconcile(snapshot(2, block("a", 1), block("b", 1)))
			w := f.watch(time.Hour)
			equal(t, f.reconcile(flawed(5, block("a", 3), block("b", 1))).Counts.Filtered, 1)
			sees(t, w, "a@1 a@3 b@1")
			c.settle(f)
			f.has(c.want)
			sees(t, w, c.want)
		})
	}
}

func TestAHeldSnapshotExtendsABlock(t *testing.T) {
	f := open(t)
	short := block("a", 1)
	short.EndsAt = at(10)
	long := short
	long.UpdatedAt, long.EndsAt = at(3), at(20)
	f.reconcile(snapshot(2, short))
	f.reconcile(flawed(5, long))
	set, err := f.Read(t.Context())
	f.must(err)
	equal(t, set.Blocks("a@1", "", "", at(15)), true)
}

func TestWritingOnlyBlocksKeepsBackNoneThatReplacesAnother(t *testing.T) {
	f := open(t)
	f.reconcile(snapshot(2, block("a", 1)))
	_, err := f.Reconcile(t.Context(), snapshot(5, block("a", 3)), rulestore.Options{BlocksOnly: true})
	f.must(err)
	f.has("a@1 a@3")
}

func TestADeleteDuringAHeldReconcileLeavesNoStandIn(t *testing.T) {
	f := open(t)
	f.reconcile(snapshot(2, block("a", 1)))
	f.during(1, func() { f.stream(gone("a", 4)) })
	f.reconcile(flawed(5, block("a", 3)))
	f.has("")
}

func TestABlockOfASpoiledGroupThatReplacesAnotherBlocks(t *testing.T) {
	f := open(t).lenient()
	f.reconcile(snapshot(2, in("g", 0, block("a", 1))))
	snap := snapshot(5, in("g", 0, block("a", 3)))
	snap.Invalid.Add(ruleinput.Invalid{ID: "member", Group: "g"})
	for range 2 {
		equal(t, f.reconcile(snap).HeldID, "")
		f.has("a@1 a@3")
	}
	equal(t, f.reconcile(snapshot(6, in("g", 0, block("a", 3)))).Differences.Extra, 0)
	f.has("a@3")
}
