package tags

import (
	"slices"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

func TestAChunkKeepsTheLatestRowOfEachKeyAndAccountsForTheRest(t *testing.T) {
	scan := newScan()
	scan.Lower = hour(5)
	c := fill(t, films(), scan, table{
		"a new 10", "a old 9",
		"b one 10", "b other 10",
		"c early 4",
		"d war 11 true",
		"e bad soon", "e mended 8",
		"f war 7 perhaps",
		"- keyless 7",
	})
	same(t, describe(c.Entries), []string{"a new", "b other", "d deleted", "e mended"})
	same(t, c.Counts, receipt.Counts{Read: 10, Superseded: 3, Filtered: 1, DeadLettered: 2})
	same(t, []string{c.Letters[0].Column, c.Letters[1].Column, c.DuplicateExample}, []string{"gone", "id", `key "b"`})
	same(t, c.Scan.Progress.Newest.String(), hour(11).String())
}

func TestARowWithoutACursorValueGoesByTheNullsSetting(t *testing.T) {
	p := films()
	p.Sync.Cursor.Nulls = spec.DeadLetterNulls
	c := fill(t, p, newScan(), table{"a war -", "b war - true"})
	same(t, describe(c.Entries), []string{"b deleted"})
	same(t, c.Letters[0].Reason, "at is null")

	p.Sync.Cursor.Nulls = spec.FailOnNulls
	c = &Chunk{Scan: newScan()}
	same(t, fault.KindOf(c.Fill(t.Context(), inputOf(p, table{"a war -"}))), fault.BadInput)
}

func TestChunksFollowEachOtherThroughTheSpool(t *testing.T) {
	p, spool, rows := films(), blocks{}, numbered(5, "war 10")
	p.Sync.ChunkRows = 2
	var keys [][]string
	for c := (&Chunk{Scan: newScan()}); !c.Last; {
		must(t, fill(t, p, c.Scan, rows).Save(t.Context(), spool, Fetched))
		var err error
		c, err = LoadChunk(t.Context(), spool, "chunk", Fetched)
		must(t, err)
		keys = append(keys, c.Keys())
	}
	same(t, keys, [][]string{{"100", "101"}, {"102", "103"}, {"104"}})

	must(t, spool.Put(t.Context(), "chunk", int(Checked), []byte("damaged")))
	_, err := LoadChunk(t.Context(), spool, "chunk", Checked)
	same(t, fault.KindOf(err), fault.Corrupt)
}

func TestOnlyWhatDiffersIsWrittenAndWhatTheIndexRefusesIsTakenBack(t *testing.T) {
	c := compared(t,
		table{"same war 9", "later war 9", "edited war 9", "newer war 11", "deleted war 9"},
		table{"same war 9", "later war 10", "edited drama 10", "newer drama 10", "deleted war 10 true", "new war 10"})
	c.Check(films(), Surroundings{})
	same(t, c.Keys(), []string{"later", "edited", "deleted", "new"})
	same(t, c.Counts, receipt.Counts{Read: 6, Written: 3, Unchanged: 2, Superseded: 1})

	c.NoteWritten(docstore.Written{Applied: 1, Superseded: []int{0, 1}, Rejected: []docstore.Rejection{{Index: 3, Reason: "too long"}}})
	same(t, c.Counts, receipt.Counts{Read: 6, Written: 1, Unchanged: 1, Superseded: 3, DeadLettered: 1})
	at := c.Scan.Progress
	same(t, []int64{at.Created, at.Changed, at.Deleted}, []int64{0, 0, 1})
	same(t, []string{c.Letters[0].Key, c.Letters[0].Reason}, []string{"new", "the index refused it: too long"})
	if len(c.Sample) != 1 || c.Sample[0].Key != "deleted" {
		t.Errorf("the sample is %+v, want only what was applied", c.Sample)
	}
}

func TestWhatHoldsAChunk(t *testing.T) {
	good, bad := table{"a war 10"}, numbered(fewInvalid+1, "war soon")
	known := dlq.Letters{}
	for _, letter := range fill(t, films(), newScan(), bad).Letters {
		known[letter.ID] = letter
	}
	for name, tt := range map[string]struct {
		before, rows table
		around       Surroundings
		approved     []string
		want         string
	}{
		"a few bad rows":               {rows: slices.Concat(good, bad[1:])},
		"more bad rows":                {rows: slices.Concat(good, bad), want: "invalid_rows"},
		"bad rows that are known":      {rows: slices.Concat(good, bad), around: Surroundings{Known: known}},
		"two rows at one time":         {rows: table{"a war 10", "a drama 10"}, want: "duplicate_keys"},
		"a column that is now empty":   {rows: table{"a - 10"}, around: Surroundings{Blanked: []string{"genres"}}, want: "null_rate.genres"},
		"the deletion of all":          {before: good, rows: table{"a war 11 true"}, want: "row_count.max_drop"},
		"that deletion, once approved": {before: good, rows: table{"a war 11 true"}, approved: []string{"row_count.max_drop"}},
		"an empty source":              {want: "row_count.min"},
	} {
		c := compared(t, tt.before, tt.rows)
		c.Scan.Waived = tt.approved
		c.Check(films(), tt.around)
		if failed := append(c.Findings.Failed().Names(), ""); failed[0] != tt.want || len(failed) > 2 {
			t.Errorf("%s: failed %q, want %q", name, failed, tt.want)
		}
	}
}

func TestADeadLetterStandsUntilALaterRowOrAScanThatMissesIt(t *testing.T) {
	known := dlq.Letters{}
	for _, letter := range fill(t, films(), newScan(), table{"a war 10 perhaps", "b war 10 perhaps", "c war 4 perhaps"}).Letters {
		known[letter.ID] = letter
	}
	c := compared(t, nil, table{"a war 11", "b war 9"})
	c.Check(films(), Surroundings{Known: known})
	same(t, c.Resolved, []string{"key:a"})

	next := Scan{ID: "next", Lower: hour(5)}
	same(t, slices.Sorted(slices.Values(next.Gone(films(), known))), []string{"key:a", "key:b"})
}

func TestDeadLettersBeyondTheirRoomStillBlockTheCursor(t *testing.T) {
	p := films()
	p.Sync.BlockOnInvalid = true
	c := fill(t, p, newScan(), numbered(3, "war soon"))
	same(t, c.Scan.Blocked(p), "")
	put := c.FileLetters(nil, 1, false)
	c.Scan.CountBlocking(dlq.Letters{put[0].ID: put[0]})
	if len(put) != 1 || c.Scan.Progress.Blocking != 3 || c.Scan.Blocked(p) == "" {
		t.Errorf("stored %d letters, and %d block", len(put), c.Scan.Progress.Blocking)
	}
}

func TestARowThatStopsPassingWhereIsDeletedUnlessAnotherRowOfItsKeyPasses(t *testing.T) {
	p, spool := films(), blocks{}
	window := table{"a unwanted 10", "b unwanted 10", "unseen unwanted 10", "newer unwanted 10"}
	c := fill(t, p, newScan(), window)
	must(t, c.SpoolRemovals(t.Context(), spool, &State{}, stampsOf(t, table{"a war 9", "b war 9", "newer war 11"}, c.LeftOutKeys()...)))
	if c.Last || !c.Scan.Progress.Removals.Due {
		t.Fatalf("the scan ends with removals to do: %+v", c.Scan.Progress.Removals)
	}

	last := &Chunk{Scan: c.Scan}
	must(t, last.FillRemovals(t.Context(), inputOf(p, append(window, "b war 1")), spool))
	same(t, describe(last.Entries), []string{"a deleted"})
	same(t, last.Last, true)
	last.Counts.Add(c.Counts)
	same(t, last.Counts, receipt.Counts{Read: 4, Filtered: 3})
}

func TestAKeyThatTheStoreRefusesIsADeadLetter(t *testing.T) {
	c := fill(t, films(), newScan(), table{"unfit war 9", "a war 9"})
	same(t, c.Keys(), []string{"a"})
	same(t, len(c.Letters), 1)
	same(t, c.Letters[0].Reason, "the store takes no such key")
	same(t, c.Letters[0].Key, "")
}
