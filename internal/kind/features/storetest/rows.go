package storetest

import (
	"time"

	"feeder/internal/kind/features"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
)

func (s scenario) rowsBeginAndEnd() {
	insert := func(id string, delta int64) features.Event {
		e := increment("k", id, delta, hour(1), hour(1))
		e.Row, e.Begins, e.Logged = "row", true, true
		return e
	}
	first, second, snapshot, deletion := insert("first", 5), insert("second", 300), insert("snapshot", 300), insert("delete", -5)
	snapshot.Logged = false
	deletion.Begins, deletion.Ends = false, true

	// The second insert overtakes the others, as when those are read again.
	s.apply("arrt", second, second, snapshot, first)
	s.apply("aar", deletion, first, first)

	changes, err := s.ReadRealtime(s.ctx, []string{"k"}, nil)
	s.Must(err)
	if got := changes.Entities[0].Increments; len(got) != 1 || got[0].Value.Int() != 300 {
		s.T.Errorf("got the increments %v, want one of 300", got)
	}

	// A snapshot may have a row whose insert is streamed too.
	snapshot.Key, second.Key = "other", "other"
	s.apply("ar", snapshot, second)
}

func (s scenario) snapshotsOfRows() {
	row := func(id string, delta int64, sent int) features.Event {
		e := increment("k", id, delta, hour(1), hour(1))
		e.Row, e.Begins, e.Sent, e.Stamp = "row", true, hour(1).Add(time.Duration(sent)*time.Millisecond), "row at "+id
		return e
	}
	snapshot, deletion, insert, later := row("snapshot", 5, 1), row("delete", -5, 2), row("insert", 300, 3), row("later", 300, 4)
	deletion.Begins, deletion.Ends, insert.Logged = false, true, true
	// The insert overtakes the snapshot's row that it replaces.
	s.apply("artaa", insert, later, snapshot, deletion, snapshot)

	update, restamped := row("update", 12, 5), row("restamped", 12, 6)
	update.Row, restamped.Row = "other", "other"
	update.Restamps, update.Stamp = true, restamped.Stamp
	s.apply("rr", update, restamped)

	changes, err := s.ReadRealtime(s.ctx, []string{"k"}, nil)
	s.Must(err)
	if got := changes.Entities[0].Increments; len(got) != 1 || got[0].Value.Int() != 300 {
		s.T.Errorf("got the increments %v, want one of 300", got)
	}
}

func (s scenario) recentRows() {
	s.release(s.bounded("v1", &catalog.Boundary{Served: spec.Served{Recent: []spec.Recent{{Name: "seen", Max: 3}}}, Cut: hour(0)}))
	insert := func(row, value string, h int) features.Event {
		e := sighting("k", "seen", value, hour(h))
		e.Recent[0].Row, e.Sent = row, hour(h)
		return e
	}
	newest := insert("c", "x", 3)
	deletion := newest
	deletion.Withdraws, deletion.Sent = true, hour(4)
	s.apply("aaaas", insert("a", "x", 1), insert("b", "y", 2), newest, deletion, newest)
	s.want("k", `{"n":null,"seen":["y","x"]}`)
}
