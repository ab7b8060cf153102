package realtime

import (
	"maps"
	"testing"
	"time"

	"feeder/internal/kind/features"
)

func TestAnEventCountsOnceHoweverOftenItIsRead(t *testing.T) {
	event := order("a", "10:00", `"n":5`, `"day":"mon"`)
	for settings, want := range map[string]string{"id: id, ": `{"n":105}`, "batch: day, ": `{"n":105}`, "": `{"n":110}`} {
		f := newFixture(t, settings+"time: at, sum: n")
		f.send("", event, event)
		f.apply(1, 0, 1)
		f.wants(want)
	}
}

func TestAnEventThatCannotBeUsedIsSetAsideAndTheOthersCount(t *testing.T) {
	f := newFixture(t, "time: at, id: id, sum: n, latest: city")
	f.send("",
		`{"id":"a","user":1,"n":1}`,
		`{"id":"b","user":1,"at":"2999-01-01T00:00:00Z","n":1}`,
		`{"id":"c","user":1,"at":"2026-03-01T23:00:00Z","n":1}`,
		order("d", "10:00", `"n":1.5`),
		`{"id":`,
		order("e", "10:00", `"other":1`),
		order("f", "11:00", `"n":7`, `"city":"Oslo"`),
		order("g", "10:00", `"city":"Rome"`))
	for offset := range f.sent {
		f.apply(offset)
	}
	f.wants(`{"n":107,"city":"Oslo"}`, "at is missing", "in the future", "late:", "not an integer", "JSON")
}

func TestOnlyAMarkOfTheSameEpochVouchesForProgress(t *testing.T) {
	mark := features.Mark{Epoch: "one", Offsets: map[string]int64{"n": 7}}
	for epoch, want := range map[string]map[string]int64{"one": {"n": 7}, "two": nil, "": {"n": 9}} {
		got := vouched(mark, features.Progress{Epoch: epoch, Offset: 9, Columns: []string{"n"}})
		if !maps.Equal(got.Offsets, want) {
			t.Errorf("progress of the epoch %q: got %v, want %v", epoch, got.Offsets, want)
		}
	}
}

func TestABackfillStartsAtItsLowestOffsetAndMovesNoColumnBack(t *testing.T) {
	b := backfill{lagging: map[string]int64{"new": 0, "lost": 6}, until: 10}
	for _, step := range []struct{ from, to, lost int64 }{{0, 4, 6}, {4, 8, 8}, {8, 10, 0}} {
		if from, busy := b.next(); !busy || from != step.from {
			t.Fatalf("the backfill goes on from %d (%t), want %d", from, busy, step.from)
		}
		b.advance(step.to, time.Time{})
		if got := b.lagging["lost"]; got != step.lost {
			t.Errorf("after offset %d the lost column lacks %d, want %d", step.to, got, step.lost)
		}
	}
	if _, busy := b.next(); busy {
		t.Error("the backfill goes on past its end")
	}
}
