package tags

import (
	"testing"
	"time"

	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/spec"
)

func TestARowEditedDuringALongScanIsNotInTheFuture(t *testing.T) {
	now := time.Now().UTC()
	for name, from := range map[string]spec.Source{
		"database": {Database: spec.Database{URL: "postgres://db/films"}},
		"API":      {HTTP: spec.HTTP{URL: "https://cms.example/films"}},
	} {
		p := spec.Pipeline{Source: from, Key: []string{"id"}}
		p.Sync.Cursor.Column = "at"
		reader, err := NewReader(inputOf(p, nil), &Scan{Progress: Progress{Started: now.Add(-2 * time.Hour)}})
		if err != nil {
			t.Fatal(err)
		}
		if future := reader.Query().Future; future.Before(now) {
			t.Errorf("%s: is asked for the rows after %s as those in the future", name, future)
		}
		page := source.Page{
			Schema: record.Schema{{Name: "id", Type: record.String}, {Name: "at", Type: record.String}},
			Locate: func(int64) string { return name },
		}
		for i, at := range []time.Time{now.Add(-time.Hour), now.Add(24 * time.Hour)} {
			values := []record.Value{record.StringValue("7"), record.StringValue(at.Format(time.RFC3339))}
			page.Rows = append(page.Rows, record.Row{Position: int64(i + 1), Values: values})
		}
		var rows []Row
		if err := reader.Read(&page, func(row Row) { rows = append(rows, row) }); err != nil {
			t.Fatal(err)
		}
		if rows[0].Letter != nil || rows[1].Letter == nil || !rows[1].Letter.Future {
			t.Errorf("%s: dead letters %v and %v, want one for tomorrow's row alone", name, rows[0].Letter, rows[1].Letter)
		}
		if !reader.Newest.IsZero() {
			t.Errorf("%s: the cursor would pass the scan's start, to %s", name, reader.Newest)
		}
	}
}
