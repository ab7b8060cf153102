package elasticsearch_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
	"feeder/internal/source"
)

func TestElasticsearch(t *testing.T) { wholeAPI(t, newFixture(t)) }

// wholeAPI takes a store through its life, and must pass on every kind of server.
func wholeAPI(t *testing.T, f *fixture) {
	t.Helper()
	ctx := t.Context()
	if _, _, err := f.Get(ctx, []string{"1"}); !errors.Is(err, docstore.ErrNothingLive) {
		t.Errorf("Get before any index: %v", err)
	}
	f.create(second, first, first)
	indices, err := f.Indices(ctx)
	must(t, err)
	if len(indices) != 2 || indices[0].UUID == indices[1].UUID {
		t.Fatalf("got %+v", indices)
	}
	same(t, indices[0], docstore.Index{ID: first, UUID: indices[0].UUID, Shape: "shape", Columns: movies})
	stats, err := f.Stats(ctx, first)
	must(t, err)
	same(t, stats, docstore.Stats{})
	wantError(t, f.AddColumns(ctx, first, record.Schema{{Name: "year", Type: record.Float}}), fault.Refused, "--rebuild")

	const seq = 1<<53 - 2
	at := source.TimeMark(time.Date(2026, 3, 1, 10, 0, 0, 123456789, time.UTC))
	exact := docstore.NewDocument("9007199254740993", source.NumberMark(1<<53+1), movies, []record.Value{{}, record.IntValue(1<<53 + 1)})
	f.publish(first, seq, movie("1", "Drama"), docstore.Tombstone("2", at), exact)
	f.send("PUT /"+f.Alias(), "")
	must(t, f.Switch(ctx, "", first))
	must(t, f.Switch(ctx, "", first))
	same(t, f.values("1", "2", "9007199254740992", exact.Key, docstore.ProbeKey, "1"), []string{
		`{"genre":"Drama","year":null}`, "", "", `{"genre":null,"year":9007199254740993}`, "", `{"genre":"Drama","year":null}`,
	})

	written, err := f.Write(ctx, first, seq-1, []docstore.Document{
		movie("2", "Stale"),
		movie("3", "Comedy"),
		docstore.NewDocument("4", at, movies, []record.Value{{}, record.FloatValue(1.5)}),
		movie("5", strings.Repeat("x", 40_000)),
		movie(strings.Repeat("k", 513), "Long"),
	}, nil)
	must(t, err)
	if len(written.Rejected) != 3 {
		t.Fatalf("got %+v", written)
	}
	for i, text := range []string{"[year]", "immense term", "513 bytes"} {
		if got := written.Rejected[i]; got.Index != i+2 || !strings.Contains(got.Reason, text) {
			t.Errorf("got %+v, want %s", got, text)
		}
	}
	same(t, written, docstore.Written{Applied: 1, Superseded: []int{0}, Rejected: written.Rejected})

	stamps, err := f.Stamps(ctx, first, []string{"2", "4", exact.Key, docstore.ProbeKey, "3", ""}, nil)
	must(t, err)
	same(t, stamps, []docstore.Stamp{
		{Key: "2", Found: true, Deleted: true, At: at, Seq: seq},
		{Key: "4"},
		{Key: exact.Key, Found: true, At: exact.At, Hash: exact.Hash, Seq: seq},
		{Key: docstore.ProbeKey},
		{Key: "3", Found: true, At: source.NumberMark(1), Hash: movie("3", "Comedy").Hash, Seq: seq - 1},
		{},
	})
	wantError(t, f.Confirm(ctx, first, seq-1, 1, nil), fault.Superseded, "later")
	f.publish(first, seq+1, docstore.Tombstone("1", at))
	stats, err = f.Stats(ctx, first)
	must(t, err)
	same(t, stats, docstore.Stats{Documents: 2, HighestSeq: seq + 1, ProbeSeq: seq + 1})
	keys, err := scanKeys(ctx, f.Store, first)
	must(t, err)
	same(t, keys, []string{"1", "2", "3", exact.Key})
	for column, want := range map[string]bool{"genre": true, "year": false, "*": false, "unmapped": false} {
		filled, err := f.AnyFilled(ctx, first, column, []string{"1", "2", "3"})
		if err != nil || filled != want {
			t.Errorf("AnyFilled(%s) = %t, %v", column, filled, err)
		}
	}

	wantError(t, f.Drop(ctx, first), fault.Refused, "live")
	wantError(t, f.Switch(ctx, "", second), fault.Superseded, "found "+first)
	must(t, f.Switch(ctx, first, second))
	id, entities, err := f.Get(ctx, []string{"3"})
	if err != nil || id != second || entities[0].Found {
		t.Errorf("Get after the switch: %s %+v %v", id, entities, err)
	}
	must(t, f.Drop(ctx, first))
	must(t, f.Drop(ctx, first))
	wantGone(t, f, first)
	same(t, len(f.send("GET /feeder."+f.site+".*", "").Map()), 1)
}

func wantGone(t *testing.T, f *fixture, id string) {
	t.Helper()
	ctx, errs := t.Context(), map[string]error{}
	_, errs["Write"] = f.Write(ctx, id, 9, manyMovies(1), nil)
	_, errs["Stats"] = f.Stats(ctx, id)
	_, errs["Stamps"] = f.Stamps(ctx, id, []string{"1"}, nil)
	_, errs["AnyFilled"] = f.AnyFilled(ctx, id, "genre", []string{"1"})
	_, errs["Scan"] = scanKeys(ctx, f.Store, id)
	errs["AddColumns"] = f.AddColumns(ctx, id, movies)
	errs["Confirm"] = f.Confirm(ctx, id, 9, 0, nil)
	errs["Switch"] = f.Switch(ctx, "", id)
	for call, err := range errs {
		if !errors.Is(err, docstore.ErrIndexGone) || fault.KindOf(err) != fault.Corrupt {
			t.Errorf("%s on an index that is gone: %v", call, err)
		}
	}
}
