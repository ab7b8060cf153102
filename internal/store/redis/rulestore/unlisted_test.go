package rulestore_test

import (
	"testing"

	"feeder/internal/kind/rule"
)

func TestLiftingABlockThatNoSnapshotListedIsHeldAndNothingElseWaits(t *testing.T) {
	for name, asOf := range map[string]int{"stated": 9, "unstated": 0} {
		t.Run(name, func(t *testing.T) {
			f, ctx := open(t), t.Context()
			f.options.Spacing = 0
			f.stream(block("seen", 1))
			f.reconcile(snapshot(0, block("moved", 1), block("echoed", 1), block("seen", 1), pin("turned", 1)))
			f.stream(block("seen", 1), block("echoed", 1), block("topic", 2), block("turned", 2), pin("pin", 2), in("g", 2, block("g1", 2)), in("g", 2, pin("g2", 2)))
			snap := snapshot(asOf, block("moved", 3), in("h", 1, block("grouped", 3)))
			if asOf == 0 {
				equal(t, f.reconcile(snap).HeldID, "")
			}

			f.options.DryRun = true
			forecast := f.reconcile(snap)
			f.options.DryRun = false
			report := f.reconcile(snap)
			equal(t, report.Findings.Failed().Names(), []string{"unlisted_blocks"})
			equal(t, []string{forecast.HeldID, f.state().Held.ID, f.reconcile(snap).HeldID}, []string{report.HeldID, report.HeldID, report.HeldID})
			f.has("g1@2 g2@2 grouped@3 moved@3 topic@2 turned@2")

			f.stream(block("turned", 4))
			approved, err := f.Approve(ctx, report.HeldID, 0, nil)
			f.must(err)
			equal(t, approved.Removed, 3)
			f.has("grouped@3 moved@3 turned@4")
			equal(t, f.state().Held, nil)
		})
	}
}

func TestRejectingKeepsUnlistedBlocksUntilASnapshotHasListedThem(t *testing.T) {
	f := open(t)
	w := f.watch(0)
	f.stream(blocks(30)...)
	held := f.reconcile(snapshot(2, block("a", 1)))
	equal(t, held.Findings.Failed().Names(), []string{"unlisted_blocks"})
	equal(t, await(t, w, func(s *rule.Set) bool { return s.Reconciled }).Len(), 31)

	f.must(f.Reject(t.Context(), held.HeldID, nil))
	f.stream(blocks(30)...)
	again := f.reconcile(snapshot(3, block("a", 1), block("r0", 1)))
	equal(t, []any{again.HeldID, again.Differences.Total(), f.state().Rules}, []any{"", int64(0), int64(31)})
	equal(t, f.reconcile(snapshot(4, block("a", 1))).Removed, 1)
}

func TestApprovingAShrunkenSnapshotLiftsNoUnlistedBlock(t *testing.T) {
	f := open(t)
	f.reconcile(snapshot(2, blocks(30)...))
	f.stream(block("topic", 3))
	for _, step := range []struct{ check, left string }{{"row_count.max_drop", "r0@1 topic@3"}, {"unlisted_blocks", "r0@1"}} {
		held := f.reconcile(snapshot(5, block("r0", 1)))
		equal(t, held.Findings.Failed().Names(), []string{step.check})
		_, err := f.Approve(t.Context(), held.HeldID, 0, nil)
		f.must(err)
		f.has(step.left)
	}
}
