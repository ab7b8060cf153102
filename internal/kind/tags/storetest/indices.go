package storetest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
	"feeder/internal/source"
)

func (f Fixture) indices() {
	ctx := f.T.Context()
	if _, _, err := f.Get(ctx, []string{"1"}); !errors.Is(err, docstore.ErrNothingLive) {
		f.T.Errorf("Get before any index: %v", err)
	}
	f.Prepare(Second, First, First)
	indices, err := f.Indices(ctx)
	Must(f.T, err)
	if len(indices) != 2 || indices[0].UUID == indices[1].UUID {
		f.T.Fatalf("got %+v", indices)
	}
	same(f.T, indices[0], docstore.Index{ID: First, UUID: indices[0].UUID, Shape: "shape", Columns: Movies})
	stats, err := f.Stats(ctx, First)
	Must(f.T, err)
	same(f.T, stats, docstore.Stats{})
	WantError(f.T, f.AddColumns(ctx, First, record.Schema{{Name: "year", Type: record.Float}}), fault.Refused, "--rebuild")

	Must(f.T, f.Switch(ctx, "", First))
	Must(f.T, f.Switch(ctx, "", First))
	f.Publish(First, 1, Movie("3", "Comedy"))
	WantError(f.T, f.Drop(ctx, First), fault.Refused, "live")
	WantError(f.T, f.Switch(ctx, "", Second), fault.Superseded, "found "+First)
	Must(f.T, f.Switch(ctx, First, Second))
	id, entities, err := f.Get(ctx, []string{"3"})
	if err != nil || id != Second || entities[0].Found {
		f.T.Errorf("Get after the switch: %s %+v %v", id, entities, err)
	}
	Must(f.T, f.Drop(ctx, First))
	Must(f.T, f.Drop(ctx, First))
	f.WantGone(First)
	same(f.T, f.Live(), map[string]bool{Second: true})
}

func (f Fixture) writes() {
	ctx := f.T.Context()
	f.Prepare(First)
	const seq = 1<<53 - 2
	at := source.TimeMark(time.Date(2026, 3, 1, 10, 0, 0, 123456789, time.UTC))
	exact := docstore.NewDocument("9007199254740993", source.NumberMark(1<<53+1), Movies, []record.Value{{}, record.IntValue(1<<53 + 1)})
	f.Publish(First, seq, Movie("1", "Drama"), docstore.Tombstone("2", at), exact)
	Must(f.T, f.Switch(ctx, "", First))
	same(f.T, f.Values("1", "2", "9007199254740992", exact.Key, docstore.ProbeKey, "1"), []string{
		`{"genre":"Drama","year":null}`, "", "", `{"genre":null,"year":9007199254740993}`, "", `{"genre":"Drama","year":null}`,
	})

	written, err := f.Write(ctx, First, seq-1, []docstore.Document{
		Movie("2", "Stale"),
		Movie("3", "Comedy"),
		docstore.NewDocument("4", at, Movies, []record.Value{{}, record.FloatValue(1.5)}),
		Movie(strings.Repeat("k", 513), "Long"),
	}, nil)
	Must(f.T, err)
	if len(written.Rejected) != 2 {
		f.T.Fatalf("got %+v", written)
	}
	for i, text := range []string{"year", "513 bytes"} {
		if got := written.Rejected[i]; got.Index != i+2 || !strings.Contains(got.Reason, text) {
			f.T.Errorf("got %+v, want %s", got, text)
		}
	}
	same(f.T, written, docstore.Written{Applied: 1, Superseded: []int{0}, Rejected: written.Rejected})

	stamps, err := f.Stamps(ctx, First, []string{"2", "4", exact.Key, docstore.ProbeKey, "3", ""}, nil)
	Must(f.T, err)
	same(f.T, stamps, []docstore.Stamp{
		{Key: "2", Found: true, Deleted: true, At: at, Seq: seq},
		{Key: "4"},
		{Key: exact.Key, Found: true, At: exact.At, Hash: exact.Hash, Seq: seq},
		{Key: docstore.ProbeKey},
		{Key: "3", Found: true, At: source.NumberMark(1), Hash: Movie("3", "Comedy").Hash, Seq: seq - 1},
		{},
	})
	WantError(f.T, f.Confirm(ctx, First, seq-1, 1, nil), fault.Superseded, "later")
	f.Publish(First, seq+1, docstore.Tombstone("1", at))
	stats, err := f.Stats(ctx, First)
	Must(f.T, err)
	same(f.T, stats, docstore.Stats{Documents: 2, HighestSeq: seq + 1, ProbeSeq: seq + 1})
	keys, err := ScanKeys(ctx, f.Store, First)
	Must(f.T, err)
	same(f.T, keys, []string{"1", "2", "3", exact.Key})
	for column, want := range map[string]bool{"genre": true, "year": false, "*": false, "unmapped": false} {
		filled, err := f.AnyFilled(ctx, First, column, []string{"1", "2", "3"})
		if err != nil || filled != want {
			f.T.Errorf("AnyFilled(%s) = %t, %v", column, filled, err)
		}
	}
	latest, err := f.Latest(ctx, First, 1)
	Must(f.T, err)
	same(f.T, latest, []string{exact.Key})
	some, err := f.Some(ctx, f.Pinned(), 5)
	Must(f.T, err)
	same(f.T, slices.Sorted(slices.Values(some)), []string{"3", exact.Key})
}

func (f Fixture) confirmation() {
	f.Prepare(First)
	kept := Movie("1", "Drama")
	f.Publish(First, 1, kept, docstore.Tombstone("2", source.Mark{}))
	confirm := func(applied int, sample ...docstore.Document) error {
		return f.Confirm(f.T.Context(), First, 1, applied, sample)
	}
	WantError(f.T, confirm(3), fault.Corrupt, "expected 3 documents")
	WantError(f.T, confirm(2, Movie("1", "Comedy")), fault.Corrupt, fmt.Sprintf("found a document with hash %q", kept.Hash))
	WantError(f.T, confirm(2, Movie("2", "Drama")), fault.Corrupt, "found a tombstone")
	WantError(f.T, confirm(2, Movie("3", "Drama")), fault.Corrupt, "found nothing")
}

func (f Fixture) absent() {
	f.Prepare(First, Second)
	f.Publish(First, 1, Movie("1", "Drama"), Movie("2", "Drama"), docstore.Tombstone("3", source.Mark{}), Movie("4", "Drama"))
	f.Publish(Second, 1, Movie("0", "Drama"), Movie("1", "Comedy"), docstore.Tombstone("2", source.Mark{}))
	var stamps []docstore.Stamp
	for stamp, err := range f.Absent(f.T.Context(), First, Second, func(int) {}) {
		Must(f.T, err)
		stamps = append(stamps, stamp)
	}
	same(f.T, stamps, []docstore.Stamp{{Key: "3", Found: true, Deleted: true}, {Key: "4", Found: true}})
}
