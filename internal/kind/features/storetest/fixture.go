// Package storetest holds the scenarios that every features.Store must pass,
// and puts data into a store for the tests of those that read it.
package storetest

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kind/features"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/dataset"
)

// Fixture drives a store as runs do, and fails the test on any error.
type Fixture struct {
	features.Store
	T *testing.T
	// Covers is the time that the versions published from now on cover.
	Covers time.Time
}

// Row returns a row whose one column, n, holds its position.
func Row(key string, position int64) record.Row {
	return record.Row{Key: key, Position: position, Values: []record.Value{record.IntValue(position)}}
}

// Rows returns count rows with the keys 0, 1, 2 and on, at the positions from first up.
func Rows(count int, first int64) []record.Row {
	rows := make([]record.Row, count)
	for i := range rows {
		rows[i] = Row(strconv.Itoa(i), first+int64(i))
	}
	return rows
}

// Keys returns the rows' keys in order.
func Keys(rows []record.Row) []string {
	keys := make([]string, len(rows))
	for i, row := range rows {
		keys[i] = row.Key
	}
	return keys
}

// Must fails the test if err is set.
func (f Fixture) Must(err error) {
	f.T.Helper()
	if err != nil {
		f.T.Fatal(err)
	}
}

// WantKind fails the test unless err is of the given kind.
func (f Fixture) WantKind(err error, want fault.Kind) {
	f.T.Helper()
	if got := fault.KindOf(err); got != want {
		f.T.Errorf("got %v (kind %q), want a %s error", err, got, want)
	}
}

// Now returns the catalog.
func (f Fixture) Now() *catalog.Catalog {
	f.T.Helper()
	c, err := f.Catalog(f.T.Context())
	f.Must(err)
	return &c
}

// Candidate returns a version for the next turn to begin. Its content is its id.
func (f Fixture) Candidate(id string, rows int) catalog.Version {
	f.T.Helper()
	c := f.Now()
	return catalog.Version{
		ID: id, Turn: c.Turn + 1, Base: c.Generation,
		Key: []string{"id"}, Schema: record.Schema{{Name: "n", Type: record.Int64}},
		Origin: catalog.Origin{Input: id + ".csv", Content: id}, Size: catalog.Size{Rows: int64(rows), RowBytes: 16},
	}
}

// Begin opens a version that expects the given number of rows.
func (f Fixture) Begin(id string, rows int) catalog.Version {
	f.T.Helper()
	v := f.Candidate(id, rows)
	f.Must(f.BeginBatchUpdate(f.T.Context(), v))
	return v
}

// Write sends rows as one batch. It may be called from any goroutine.
func (f Fixture) Write(id string, rows ...record.Row) error {
	var batch features.Batch
	for _, row := range rows {
		batch.Add(row)
	}
	return f.BatchUpdate(f.T.Context(), id, &batch)
}

// Load loads and checks a version, which is then held if any finding is given, and otherwise ready.
func (f Fixture) Load(id string, rows []record.Row, failed ...checks.Finding) catalog.Commit {
	f.T.Helper()
	v := f.Begin(id, len(rows))
	f.Must(f.Write(id, rows...))
	f.Must(f.Seal(f.T.Context(), id))
	review := catalog.Review{Covers: f.Covers, Keys: int64(len(rows)), Profile: checks.Profile{Rows: int64(len(rows))}, Failed: failed}
	f.Must(f.Record(f.T.Context(), id, v.Turn, review))
	return catalog.Commit{Version: id, Turn: v.Turn}
}

// Publish takes rows through a whole run, which keeps one earlier version.
func (f Fixture) Publish(id string, rows []record.Row) {
	f.T.Helper()
	f.Must(f.CommitBatchUpdate(f.T.Context(), f.Load(id, rows)))
	f.Must(f.Settle(f.T.Context(), id, 1))
	f.Must(f.Retire(f.T.Context(), 0))
}

// RollBack makes an earlier version live.
func (f Fixture) RollBack(to string) {
	f.T.Helper()
	f.Must(f.RollbackBatchUpdate(f.T.Context(), catalog.Rollback{To: to, Generation: f.Now().Generation, Request: "to " + to}))
}

// WantLive fails the test unless readers get these rows, from this version.
func (f Fixture) WantLive(id string, rows []record.Row) {
	f.T.Helper()
	got, err := dataset.Get(f.T.Context(), f.Store, Keys(rows))
	f.Must(err)
	if got.Version.ID != id {
		f.T.Fatalf("version %s is live, want %s", got.Version.ID, id)
	}
	f.wantEntities(got.Entities, rows)
}

// WantHolds fails the test unless a version holds these rows and no other, and has counted that many duplicates.
func (f Fixture) WantHolds(id string, rows []record.Row, duplicates int64) {
	f.T.Helper()
	count, err := f.Count(f.T.Context(), id)
	f.Must(err)
	if count.Rows != int64(len(rows)) || count.Duplicates != duplicates {
		f.T.Fatalf("counted %+v, want %d rows and %d duplicates", count, len(rows), duplicates)
	}
	entities, err := f.Read(f.T.Context(), id, Keys(rows))
	f.Must(err)
	f.wantEntities(entities, rows)
}

func (f Fixture) wantEntities(entities []dataset.Entity, rows []record.Row) {
	f.T.Helper()
	if len(entities) != len(rows) {
		f.T.Fatalf("got %d entities for %d keys", len(entities), len(rows))
	}
	for i, row := range rows {
		if got := entities[i]; !got.Found || got.Position != row.Position || !slices.Equal(got.Values, row.Values) {
			f.T.Fatalf("key %q: got %+v, want %+v", row.Key, got, row)
		}
	}
}
