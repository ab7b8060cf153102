package ledger_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/run/checks"
	"feeder/internal/run/dlq"
	"feeder/internal/source"
	"feeder/internal/store/redis/ledger"
	"feeder/internal/store/redis/redisrights/strict"
)

var plan = source.Plan{
	Schema: record.Schema{{Name: "tags", Type: record.ListOf(record.String)}},
	Shards: []source.Shard{{End: 1<<53 + 1, Position: 1, Rows: 3}},
}

func (f fixture) planned(version string) ledger.Load {
	f.t.Helper()
	load := f.Load(version)
	f.must(load.SavePlan(f.t.Context(), plan))
	return load
}

// progress has a sample and a dead letter at each position from first to last.
func progress(task int, first, last int64) ledger.Progress {
	outside := map[string]checks.Outliers{"age": {Rows: 1, Position: first}}
	p := ledger.Progress{Checkpoint: ledger.Checkpoint{
		Task: task, Position: last, Newest: noon.Add(-time.Duration(task) * time.Hour),
		Tally: checks.Tally{Valid: last, Invalid: 1, Nulls: []int64{2}, Outside: outside},
	}}
	for position := first; position <= last; position++ {
		text := strconv.FormatInt(position, 10)
		p.Samples = append(p.Samples, checks.Sample{Probe: checks.Probe{Key: text}, Position: position, Packed: []byte{0, 0xff}})
		p.DeadLetters = append(p.DeadLetters, dlq.DeadLetter{Position: position, Place: "line " + text, Reason: `"é" is no integer`})
	}
	return p
}

func TestRetriesStoreNothingTwiceAndNeverGoBack(t *testing.T) {
	f, ctx := shared(t), t.Context()
	load := f.planned("v1")
	expect(t, plan)(load.Plan(ctx))
	expect(t, ledger.Checkpoint{Task: 3})(load.Checkpoint(ctx, 3))

	// Two attempts cut their chunks differently, and the slower one writes last.
	for _, p := range []ledger.Progress{progress(3, 1, 5), progress(3, 1, 5), progress(3, 1, 8), progress(3, 9, 12), progress(3, 6, 9)} {
		f.must(load.Commit(ctx, p, 100))
	}
	f.planned("v1")
	whole := progress(3, 1, 12)
	expect(t, progress(3, 9, 12).Checkpoint)(load.Checkpoint(ctx, 3))
	expect(t, whole.Samples)(load.Samples(ctx))
	expect(t, whole.DeadLetters)(load.DeadLetters(ctx, 0))
	expect(t, whole.DeadLetters[:2])(load.DeadLetters(ctx, 2))
}

func TestTotalAddsTasksInSourceOrder(t *testing.T) {
	f := shared(t)
	load := f.planned("v1")
	for _, p := range []ledger.Progress{progress(10, 21, 30), progress(2, 1, 10), progress(9, 11, 20)} {
		f.must(load.Commit(t.Context(), p, 100))
	}
	outside := map[string]checks.Outliers{"age": {Rows: 3, Position: 1}}
	want := ledger.Checkpoint{Position: 30, Newest: noon.Add(-2 * time.Hour), Tally: checks.Tally{Valid: 60, Invalid: 3, Nulls: []int64{6}, Outside: outside}}
	expect(t, want)(load.Total(t.Context()))
}

func TestTheCapKeepsTheFirstDeadLettersInSourceOrder(t *testing.T) {
	f := shared(t)
	for _, limit := range []int64{0, 1, 5, 6} {
		load := f.planned("cap" + strconv.FormatInt(limit, 10))
		f.must(load.Commit(t.Context(), progress(1, 6, 9), limit))
		f.must(load.Commit(t.Context(), progress(0, 1, 5), limit))
		expect(t, progress(0, 1, limit).DeadLetters)(load.DeadLetters(t.Context(), 0))
		expect(t, limit)(load.DropDeadLetters(t.Context()))
		expect(t, int64(0))(load.CountDeadLetters(t.Context()))
	}
}

func TestLoadSharesASlotAndLeavesNoKey(t *testing.T) {
	f, ctx := shared(t), t.Context()
	load := f.planned("v1")
	f.must(load.Commit(ctx, progress(0, 1, 2), 100))
	keys, err := f.keys()
	expect(t, 6)(len(keys), err)
	for _, key := range keys {
		if ttl := f.redis.TTL(ctx, key).Val(); ttl != -1 || !strings.HasPrefix(key, "feeder:"+f.site+":ledger:{users}:") {
			t.Errorf("got the key %s with the TTL %v", key, ttl)
		}
	}
	wantNoPlan := func() {
		t.Helper()
		_, err := load.Plan(ctx)
		if late := load.Commit(ctx, progress(0, 3, 4), 100); !errors.Is(err, ledger.ErrNoPlan) || !errors.Is(late, ledger.ErrNoPlan) {
			t.Errorf("reading the plan gave %v, and a late checkpoint %v", err, late)
		}
	}

	f.must(load.Trim(ctx))
	wantNoPlan()
	expect(t, []checks.Sample{})(load.Samples(ctx))
	expect(t, int64(2))(load.CountDeadLetters(ctx))
	expect(t, []string{"v1"})(f.Loads(ctx))

	f.must(load.Remove(ctx))
	wantNoPlan()
	expect(t, []string{})(f.keys())
}

func TestSavePlanOnAFullRedisIsRefused(t *testing.T) {
	f := at(t, strict.Private(t))
	f.must(f.redis.ConfigSet(t.Context(), "maxmemory", "1").Err())
	f.wantKind(f.Load("v1").SavePlan(t.Context(), plan), fault.Refused)
}

func TestThousandsOfDeadLettersFitTheLimitOnArguments(t *testing.T) {
	const count = 2500
	f := shared(t)
	load, p := f.planned("v1"), progress(0, 1, count)
	f.must(load.Commit(t.Context(), p, count))
	f.must(load.ConfirmDeadLetters(t.Context(), count))

	var letters []dlq.StreamLetter
	for _, letter := range p.DeadLetters {
		letters = append(letters, dlq.StreamLetter{DeadLetter: letter, Arrival: noon})
	}
	f.must(f.SetAside(t.Context(), letters, count))
	stored, err := f.StreamLetters(t.Context(), 0, 0)
	expect(t, count)(len(stored), err)
}
