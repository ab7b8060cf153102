package rulestore_test

import (
	"fmt"
	"runtime"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/kind/rule/ruleinput"
	"feeder/internal/run/receipt"
	"feeder/internal/store/redis/rulestore"
)

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only sets pooled buffers aside
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// The snapshot is large enough for several parts, and each group has members in more than one.
func TestALargeSnapshotIsReconciledInLittleMemory(t *testing.T) {
	const records, bytesPerRecord = 40_000, 400
	f, ctx := open(t), t.Context()
	every := func(tick, count int) ruleinput.Snapshot {
		snap := snapshot(tick + 1)
		for i := range count {
			r := block(fmt.Sprint("r", i), tick)
			if i%10 == 0 {
				r.Group = fmt.Sprint("g", i/100)
			}
			snap.Rules.Add(r)
		}
		return snap
	}
	every(1, 1000) // starts the compressor
	before, peak, calls := liveHeap(), 0, 0
	measure := func(int) {
		calls++
		if calls%25 == 0 {
			peak = max(peak, liveHeap()-before)
		}
	}
	f.options.Progress = measure
	equal(t, f.reconcile(every(1, records)).Counts, receipt.Counts{Read: records, Written: records})
	held := f.reconcile(every(3, records/2))
	equal(t, held.Counts, receipt.Counts{Read: records / 2, Filtered: records / 2})
	seen, err := f.Verify(ctx, measure)
	f.must(err)
	equal(t, seen, rulestore.Seen{Revision: records + records/2, Reconciled: true})
	if peak > records*bytesPerRecord {
		t.Errorf("a record took %d bytes", peak/records)
	}

	calls = 0
	approved, err := f.Approve(ctx, held.HeldID, 0, func(int) { calls++ })
	f.must(err)
	equal(t, calls > records/1000, true) // or the step would count as stuck
	equal(t, []int64{approved.Counts.Written, approved.Removed, f.state().Rules}, []int64{records / 2, records / 2, records / 2})
}

func TestAHoldThatLacksAChunkIsNotApproved(t *testing.T) {
	f, ctx := open(t), t.Context()
	f.reconcile(snapshot(2, blocks(3000)...))
	held := f.reconcile(snapshot(3))
	equal(t, f.redis.HDel(ctx, f.key("held"), "1").Val(), 1)
	_, err := f.Approve(ctx, held.HeldID, 0, nil)
	fails(t, err, fault.Corrupt, "damaged or gone")
	equal(t, f.state().Rules, 3000)
}

func TestAProbeReadsOnePageAndVerifyingReadsAll(t *testing.T) {
	f, ctx := open(t), t.Context()
	f.stream(blocks(1001)...)
	damage := func(id string) {
		f.must(f.redis.HSet(ctx, f.key("rules"), id, f.redis.HGet(ctx, f.key("rules"), id).Val()+"}").Err())
	}
	damage("r1000")
	seen, err := f.Probe(ctx)
	f.must(err)
	equal(t, seen, rulestore.Seen{Revision: 1001})
	_, err = f.Verify(ctx, nil)
	fails(t, err, fault.Corrupt, "r1000")
	damage("r0")
	_, err = f.Probe(ctx)
	fails(t, err, fault.Corrupt, "r0")
}
