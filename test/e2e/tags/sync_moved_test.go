package tags

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
)

func TestRebuildKeepsARecordThatMovesIntoPagesAlreadyRead(t *testing.T) {
	var (
		mu      sync.Mutex
		rows    = e2e.Films(1, 6, "Old", 1)
		editing bool
	)
	// The record that was edited last comes first. A token is the id of the record that a page follows.
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		after, _ := strconv.Atoi(r.FormValue("after"))
		if editing && after > 0 {
			rows, editing = slices.Concat([]e2e.Movie{e2e.Film(5, "New", 2)}, rows[:4], rows[5:]), false
		}
		page, next := rows[slices.IndexFunc(rows, func(m e2e.Movie) bool { return m.ID == after })+1:], ""
		if len(page) > 2 {
			page, next = page[:2], strconv.Itoa(page[1].ID)
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"data": page, "next": next})
	}))
	t.Cleanup(api.Close)
	source := "source: {http: '" + api.URL + "', items: data, paging: {token: next, param: after}}\n"
	p := e2e.NewTagsProject(t, source+"key: id\ntags: genres\ncursor: at\nchunk_rows: 4\n")
	p.Worker()
	p.Syncs(6)

	mu.Lock()
	editing = true
	mu.Unlock()
	r := p.Do(0, "run", "--rebuild")
	p.Shows(e2e.AsFound(e2e.Films(1, 6, "Old", 1), e2e.Films(5, 5, "New", 2)))
	e2e.Equal(t, "counts", r.Counts, receipt.Counts{Read: 6, Written: 6})
	e2e.Equal(t, "the cursor", p.Cursor(), e2e.Hour(1))
}

func TestSQLRebuildKeepsARowThatMovesAboveItsUpperBound(t *testing.T) {
	for name, cursor := range map[string]string{"time": "at", "integer": "revision"} {
		t.Run(name, func(t *testing.T) {
			sqlEach(t, func(t *testing.T, service localstack.Service) {
				t.Helper()
				s := newSQLProject(t, service, sqlPaged+sqlColumns+"chunk_rows: 2\ncursor: {column: "+cursor+", overlap: 0}\n")
				g := s.gate()
				s.Worker()
				s.put("Old", "10:00:00", 1, 2, 3, 4)
				s.exec("ALTER TABLE movies ADD revision int DEFAULT 1")
				s.sync(4)

				d := g.damWrites()
				run := s.Begin("run", "--rebuild")
				testwait.Until(t, "the first chunk is read", d.Reached.Load)
				s.exec("UPDATE movies SET genres = 'New', at = '%s 11:00:00', revision = 2 WHERE id = 3", sqlDay)
				d.Open()
				e2e.Equal(t, "counts", run.Receipt(0).Counts, receipt.Counts{Read: 4, Written: 4})
				s.inStep()
			})
		})
	}
}
