package versions

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/receipt"
	"feeder/internal/site/intake"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

var errInjected = errors.New("injected failure")

// journal is all that a loop has written and committed. Its failAt-th call, of either kind, fails.
type journal struct {
	Keys []string
	ledger.Progress
	calls, failAt int
}

func (j *journal) call() error {
	j.calls++
	if j.calls == j.failAt {
		return errInjected
	}
	return nil
}

func (j *journal) commit(_ context.Context, p ledger.Progress) error {
	if err := j.call(); err != nil {
		return err
	}
	j.Progress = ledger.Progress{Checkpoint: p.Checkpoint, Samples: append(j.Samples, p.Samples...), DeadLetters: append(j.DeadLetters, p.DeadLetters...)}
	return nil
}

// journalSink is full with one row, so that every batch is a write.
type journalSink struct {
	journal *journal
	keys    []string
}

func (s *journalSink) Add(row record.Row) { s.keys = append(s.keys, row.Key) }
func (s *journalSink) Full() bool         { return len(s.keys) > 0 }

func (s *journalSink) Write(context.Context) error {
	if err := s.journal.call(); err != nil {
		return err
	}
	s.journal.Keys, s.keys = append(s.journal.Keys, s.keys...), nil
	return nil
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// loopOver plans CSV parts with the columns id, n and at. Each part is a shard.
func loopOver(t *testing.T, key []string, parts ...string) loadLoop {
	t.Helper()
	p, dir := spec.Default("users"), t.TempDir()
	p.Source = spec.Source{Root: filepath.Dir(dir), File: dir}
	p.Key, p.Covers.Column = key, "at"
	p.Columns = map[string]record.Type{"at": record.Timestamp}
	for i, part := range parts {
		noError(t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%d.csv", i)), []byte("id,n,at\n"+part), 0o600))
	}
	src, err := intake.Reopen(nil, p, nil)
	noError(t, err)
	in, err := src.Find(t.Context(), time.Time{})
	noError(t, err)
	plan, err := intake.Plan(t.Context(), src, in, p, nil, func(int64) {})
	noError(t, err)
	v := &catalog.Version{Key: key, Schema: plan.Schema[len(key):], Size: catalog.Size{Rows: plan.Rows()}}
	inspector, err := newInspector(p, plan, v, nil, plainKind{}.sampler(plan, v))
	noError(t, err)
	return loadLoop{source: src, plan: plan, inspector: inspector, report: func(receipt.Progress) {}}
}

// resume runs the loop from the journal's checkpoint.
func (j *journal) resume(ctx context.Context, loop loadLoop) error {
	loop.newSink, loop.commit = func() sink { return &journalSink{journal: j} }, j.commit
	from := j.Checkpoint
	from.Tally = from.Tally.Clone()
	return loop.run(ctx, 0, len(loop.plan.Shards), from)
}

func TestEveryRecordIsWrittenOrSetAside(t *testing.T) {
	longest := strings.Repeat("k", record.MaxKeyBytes-len(":4"))
	loop := loopOver(t, []string{"id", "n"},
		"007,1,2026-03-01T10:00:00Z\n,2,2026-03-02T00:00:00Z\na:b,3,2999-01-01T00:00:00Z\n",
		longest+",4,\n"+longest+"k,5,\nc,,\nd,7,soon\ne,8,2026-03-01T09:00:00Z\n")
	var j journal
	noError(t, j.resume(t.Context(), loop))

	if diff := cmp.Diff([]string{"007:1", `a\:b:3`, longest + ":4", "e:8"}, j.Keys); diff != "" {
		t.Error(diff)
	}
	var letters []string
	for _, letter := range j.DeadLetters {
		letters = append(letters, filepath.Base(letter.Place)+", "+letter.Column)
	}
	slices.Sort(letters)
	if diff := cmp.Diff([]string{"0.csv line 3, id", "1.csv line 3, id", "1.csv line 4, n", "1.csv line 5, at"}, letters); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(checks.Tally{Valid: 4, Invalid: 4, Nulls: []int64{1}, Values: []checks.ValueTally{{Varied: true}}}, j.Checkpoint.Tally); diff != "" {
		t.Error(diff)
	}
	if want := time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC); !j.Checkpoint.Newest.Equal(want) {
		t.Errorf("covers %v, want %v: neither a dead letter nor the future counts", j.Checkpoint.Newest, want)
	}
}

// numbered returns lines for the ids from first to end-1, of which every tenth is bad.
func numbered(first, end int) string {
	var lines strings.Builder
	for id := first; id < end; id++ {
		at := ""
		if id%10 == 0 {
			at = "soon"
		}
		fmt.Fprintf(&lines, "%d,1,%s\n", id, at)
	}
	return lines.String()
}

func TestResumingAfterAnyFailureMatchesACleanRun(t *testing.T) {
	loop := loopOver(t, []string{"id"}, numbered(0, 5), "", numbered(5, 4990), numbered(4990, 5000))
	var clean journal
	noError(t, clean.resume(t.Context(), loop))
	if tally := clean.Checkpoint.Tally; tally.Valid != 4500 || len(clean.Keys) != 4500 || tally.Invalid != 500 || len(clean.DeadLetters) != 500 {
		t.Fatalf("counted %+v for %d rows and %d dead letters", tally, len(clean.Keys), len(clean.DeadLetters))
	}
	if writes := clean.calls / 2; writes <= len(loop.plan.Shards)+1 {
		t.Fatalf("only %d writes, so none may fail within a shard", writes)
	}
	for failAt := 1; failAt <= clean.calls; failAt++ {
		j := journal{failAt: failAt}
		if err := j.resume(t.Context(), loop); !errors.Is(err, errInjected) {
			t.Fatalf("call %d: got %v", failAt, err)
		}
		committed := int(j.Checkpoint.Tally.Valid)
		if committed > len(j.Keys) {
			t.Fatalf("call %d: %d rows are committed, but only %d written", failAt, committed, len(j.Keys))
		}
		j.Keys = j.Keys[:committed]
		noError(t, j.resume(t.Context(), loop))
		if !slices.Equal(j.Keys, clean.Keys) || !reflect.DeepEqual(j.Progress, clean.Progress) {
			t.Fatalf("call %d: ended with %d rows, %d samples, %d dead letters and %+v", failAt, len(j.Keys), len(j.Samples), len(j.DeadLetters), j.Checkpoint)
		}
	}
}

func TestBrokenSourceIsNotTakenForItsEnd(t *testing.T) {
	loop := loopOver(t, []string{"id"}, numbered(0, 5), numbered(5, 10))
	noError(t, os.Truncate(loop.plan.Input.Parts[1].Path, 10))
	var j journal
	if err := j.resume(t.Context(), loop); fault.KindOf(err) != fault.BadInput || j.Checkpoint.Tally.Read() > 5 {
		t.Errorf("got %v at %+v", err, j.Checkpoint)
	}
}

func TestBadRowsAloneStillMakeCheckpoints(t *testing.T) {
	const rows = 10 * maxChunkLetters
	var j journal
	noError(t, j.resume(t.Context(), loopOver(t, []string{"id"}, strings.Repeat(",1,\n", rows))))
	if commits := j.calls / 2; len(j.DeadLetters) != rows || commits < 3 {
		t.Errorf("%d dead letters in %d commits", len(j.DeadLetters), commits)
	}
}
