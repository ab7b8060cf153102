package ledger_test

import (
	"testing"
	"time"

	"feeder/internal/fault"
)

func TestOnlyTheLeasesHolderSavesTheState(t *testing.T) {
	f, ctx := shared(t), t.Context()
	expect(t, "turn 1, held by a")(f.acquire("a", 0, time.Hour))
	f.wantKind(f.SaveState(ctx, "b", "", "theirs"), fault.Superseded)
	for range 2 {
		f.must(f.SaveState(ctx, "a", "", "first"))
	}
	if err := f.SaveState(ctx, "a", "", "from a stale read"); err == nil {
		t.Error("an attempt that had read an older state overwrote the newer")
	}
	expect(t, "first")(f.State(ctx))
}

func TestSequenceRisesAndStaysAboveTheTarget(t *testing.T) {
	f, ctx := shared(t), t.Context()
	const highest = int64(1<<53 - 10)
	expect(t, highest+1)(f.Sequence(ctx, highest))
	expect(t, highest+2)(f.Sequence(ctx, 0))
}

func TestSpoolIsSweptOnlyByTheLeasesHolder(t *testing.T) {
	f, ctx := shared(t), t.Context()
	spool := f.Spool()
	expect(t, "turn 1, held by a")(f.acquire("a", 0, time.Hour))
	f.must(spool.Put(ctx, "old", 0, []byte("x")))
	f.must(spool.Put(ctx, "held", 0, []byte("y")))
	f.must(spool.Sweep(ctx, "b", ""))
	expect(t, []byte("x"))(spool.Get(ctx, "old", 0))

	f.must(spool.Sweep(ctx, "a", "held"))
	expect(t, []byte("y"))(spool.Get(ctx, "held", 0))
	_, err := spool.Get(ctx, "old", 0)
	f.wantKind(err, fault.Refused)
}
