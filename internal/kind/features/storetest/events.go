package storetest

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"feeder/internal/kind/features"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/spec"
)

const span = 5 * time.Minute

// hour returns a time in the past, counted from a midnight.
func hour(h int) time.Time { return time.Date(2025, time.March, 1, h, 0, 0, 0, time.UTC) }

// summing is a boundary that adds to the column n, and drops late events.
func summing(cut time.Time) *catalog.Boundary {
	return &catalog.Boundary{Served: spec.Served{Sum: []string{"n"}, Bucket: span}, Cut: cut}
}

func compensating(cut, arrived time.Time) *catalog.Boundary {
	b := summing(cut)
	b.Compensate, b.Arrived = true, arrived
	return b
}

func cell(column string, n int64) features.Cell {
	return features.Cell{Column: column, Value: record.IntValue(n)}
}

func event(key, id string, at, arrival time.Time) features.Event {
	return features.Event{Key: key, ID: id, Time: at, Arrival: arrival, Bucket: catalog.BucketOf(at, arrival, span)}
}

func increment(key, id string, delta int64, at, arrival time.Time) features.Event {
	e := event(key, id, at, arrival)
	e.Sums = []features.Cell{cell("n", delta)}
	return e
}

func setting(key string, at time.Time, cells ...features.Cell) features.Event {
	e := event(key, fmt.Sprint(at), at, at)
	e.Latest = cells
	return e
}

func sighting(key, column, value string, at time.Time) features.Event {
	e := event(key, value, at, at)
	e.Recent = []features.Sighting{{Column: column, Value: value, Max: 3}}
	return e
}

func (s scenario) bounded(id string, b *catalog.Boundary) catalog.Version {
	v := s.Candidate(id, 1)
	v.Realtime = b
	return v
}

func (s scenario) fill(v catalog.Version, rows []record.Row, failed ...checks.Finding) catalog.Commit {
	s.T.Helper()
	s.Must(s.BeginBatchUpdate(s.ctx, v))
	s.Must(s.Write(v.ID, rows...))
	s.Must(s.Seal(s.ctx, v.ID))
	s.Must(s.Record(s.ctx, v.ID, v.Turn, catalog.Review{Failed: failed}))
	return catalog.Commit{Version: v.ID, Turn: v.Turn, Approved: true}
}

// release publishes a version, even after a rollback, and keeps one earlier.
func (s scenario) release(v catalog.Version, rows ...record.Row) {
	s.T.Helper()
	s.Must(s.CommitBatchUpdate(s.ctx, s.fill(v, rows)))
	s.Must(s.Settle(s.ctx, v.ID, 1))
	s.Must(s.Retire(s.ctx, 0))
}

// apply fails the test unless the events' outcomes have the given letters.
func (s scenario) apply(want string, events ...features.Event) {
	s.T.Helper()
	got, err := s.RealtimeUpdate(s.ctx, events)
	s.Must(err)
	if !slices.Equal(got, []features.Outcome(want)) {
		s.T.Errorf("got the outcomes %q, want %q", got, want)
	}
}

// send may be called from any goroutine.
func (s scenario) send(events ...features.Event) error {
	_, err := s.RealtimeUpdate(s.ctx, events)
	return err
}

func (s scenario) tidy(horizon time.Time) catalog.Increments {
	s.T.Helper()
	kept, err := s.RaiseFloor(s.ctx, horizon)
	s.Must(err)
	for cursor, first := "", true; first || cursor != ""; first = false {
		cursor, err = s.Sweep(s.ctx, cursor)
		s.Must(err)
	}
	return kept
}

// shown returns each entity as JSON, or "absent".
func shown(got features.Result) []string {
	texts := make([]string, len(got.Entities))
	for i, entity := range got.Entities {
		texts[i] = "absent"
		if entity.Found {
			texts[i] = string(got.Schema.AppendJSON(nil, entity.Values))
		}
	}
	return texts
}

func (s scenario) want(key, want string) {
	s.T.Helper()
	got, err := features.Get(s.ctx, s.Store, []string{key})
	s.Must(err)
	if text := shown(got)[0]; text != want {
		s.T.Errorf("key %q in version %s: got %s, want %s", key, got.Version.ID, text, want)
	}
}

// watching reads a key again and again for as long as change runs, and fails the test if a read is not good.
func (s scenario) watching(key string, good func(string) bool, change func()) {
	s.T.Helper()
	var stop atomic.Bool
	failed := make(chan error, 1)
	go func() {
		for {
			got, err := features.Get(s.ctx, s.Store, []string{key})
			if err == nil && !good(shown(got)[0]) {
				err = fmt.Errorf("version %s gave %s", got.Version.ID, shown(got)[0])
			}
			if err != nil || stop.Load() {
				failed <- err
				return
			}
		}
	}()
	defer func() {
		stop.Store(true)
		s.Must(<-failed)
	}()
	change()
}
