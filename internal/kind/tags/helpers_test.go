package tags

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// table is a feed with one row to a page. A row is "id tag hour", and may end in a value for the column "gone".
// A dash is a null, and the tag "unwanted" makes it a row that `where` leaves out.
type table []string

func (table) Head(context.Context, source.HeadRequest) (source.Head, error) {
	return source.Head{Name: "films"}, nil
}

func (rows table) Scan(_ context.Context, q source.Query) iter.Seq2[*source.Page, error] {
	return func(yield func(*source.Page, error) bool) {
		first, _ := strconv.Atoi(string(q.After))
		for i := first; i < len(rows); i++ {
			if !yield(rows.page(i), nil) {
				return
			}
		}
	}
}

func (rows table) page(i int) *source.Page {
	page := &source.Page{Resume: []byte(strconv.Itoa(i + 1)), Locate: func(n int64) string { return fmt.Sprint("row ", n) }}
	row := record.Row{Position: int64(i + 1), Values: make([]record.Value, 4)}
	for _, name := range []string{"id", "genres", "at", "gone"} {
		page.Schema = append(page.Schema, record.Column{Name: name, Type: record.String})
	}
	for column, cell := range strings.Fields(rows[i]) {
		h, notHour := strconv.Atoi(cell)
		switch {
		case cell == "-":
		case column == 1:
			row.Values[column] = record.ListValue(record.String, []record.Value{record.StringValue(cell)})
		case column == 2 && notHour == nil:
			row.Values[column] = record.StringValue(noon.Add(time.Duration(h-12) * time.Hour).Format(time.RFC3339))
		default:
			row.Values[column] = record.StringValue(cell)
		}
	}
	if strings.Contains(rows[i], "unwanted") {
		page.Filtered = []record.Row{row}
	} else {
		page.Rows = []record.Row{row}
	}
	return page
}

func films() spec.Pipeline {
	p := spec.Default("films")
	p.Key, p.Sync = []string{"id"}, spec.Sync{ChunkRows: 50_000, SilentAfter: 26 * time.Hour, Breaker: 5}
	p.Sync.Tags, p.Sync.Deleted, p.Sync.Cursor.Column = []string{"genres"}, "gone", "at"
	return p
}

// numbered returns rows with the ids 100 and up, which sort as they are listed.
func numbered(n int, rest string) (rows table) {
	for i := range n {
		rows = append(rows, fmt.Sprint(100+i, " ", rest))
	}
	return rows
}

func newScan() Scan { return Scan{ID: "scan", Progress: Progress{Started: noon}} }

// inputOf stands for a store that takes any key but "unfit".
func inputOf(p spec.Pipeline, rows table) Input {
	checkKey := func(key string) error {
		if key == "unfit" {
			return errors.New("the store takes no such key")
		}
		return nil
	}
	return Input{Pipeline: p, Feed: rows, CheckKey: checkKey, Progress: func(string, int64) {}}
}

func fill(t *testing.T, p spec.Pipeline, scan Scan, rows table) *Chunk {
	t.Helper()
	c := &Chunk{ID: "chunk", Scan: scan}
	must(t, c.Fill(t.Context(), inputOf(p, rows)))
	return c
}

// stampsOf returns the stamps of an index that was filled from rows, for each of the keys.
func stampsOf(t *testing.T, rows table, keys ...string) []docstore.Stamp {
	t.Helper()
	held := map[string]docstore.Stamp{}
	for _, doc := range fill(t, films(), newScan(), rows).Documents() {
		held[doc.Key] = docstore.Stamp{Key: doc.Key, Found: true, Deleted: doc.Deleted, At: doc.At, Hash: doc.Hash, Seq: 1}
	}
	stamps := make([]docstore.Stamp, len(keys))
	for i, key := range keys {
		stamps[i] = held[key]
	}
	return stamps
}

// compared returns a chunk of rows, compared with an index that was filled from before.
func compared(t *testing.T, before, rows table) *Chunk {
	t.Helper()
	scan := newScan()
	scan.Before, scan.Target.Highest = int64(len(before)), 1
	c := fill(t, films(), scan, rows)
	c.Compare(films(), &State{}, stampsOf(t, before, c.Keys()...))
	return c
}

func describe(entries []Entry) (all []string) {
	for _, entry := range entries {
		if doc := entry.Document; doc.Deleted {
			all = append(all, doc.Key+" deleted")
		} else {
			all = append(all, doc.Key+" "+strings.Trim(strings.TrimPrefix(string(doc.Body), `{"genres":`), `{}[]"`))
		}
	}
	return all
}

// blocks is a Spool.
type blocks map[string][]byte

func (b blocks) Put(_ context.Context, id string, n int, data []byte) error {
	b[fmt.Sprint(id, " ", n)] = data
	return nil
}

func (b blocks) Get(_ context.Context, id string, n int) ([]byte, error) {
	return b[fmt.Sprint(id, " ", n)], nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
