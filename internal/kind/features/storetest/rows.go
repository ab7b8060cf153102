package storetest

import "feeder/internal/kind/features"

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
