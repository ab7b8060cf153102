package ledger_test

import (
	"fmt"
	"testing"

	"feeder/internal/kind/features"
	"feeder/internal/run/dlq"
)

func TestALargePartitionsRecordIsReadInPages(t *testing.T) {
	f, seen := watched(t)
	c, increments := features.Counted{Target: "users", Column: "n"}, make([]features.Fingerprint, 300_000)
	for i := range increments {
		increments[i].ID = uint64(i)
	}
	if err := f.ReplaceCounted(t.Context(), c, increments); err != nil {
		t.Fatal(err)
	}
	got, err := f.Increments(t.Context(), c)
	if err != nil || len(got) != len(increments) || got[len(got)-1] != increments[len(got)-1] || seen.largest > 4<<20 {
		t.Errorf("got %d increments and %v, with a command of %d bytes", len(got), err, seen.largest)
	}
}

func TestLargeMessagesAreSetAsideAFewAtATime(t *testing.T) {
	f, seen := watched(t)
	letters := make([]dlq.StreamLetter, 100)
	for i := range letters {
		letters[i].Place, letters[i].Message = fmt.Sprint(i), make([]byte, 64<<10)
	}
	if err := f.SetAside(t.Context(), letters, 90); err != nil {
		t.Fatal(err)
	}
	if kept, err := f.CountStreamLetters(t.Context()); err != nil || kept != 90 || seen.largest > 3<<20 {
		t.Errorf("%d are kept, with %v and a command of %d bytes", kept, err, seen.largest)
	}
}
