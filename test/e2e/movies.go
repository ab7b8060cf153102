package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
)

// A MovieAPI stands in for a user's API. It pages by id, and filters by an inclusive since.
type MovieAPI struct {
	URL      string
	Requests atomic.Int64
	// broken, if set, answers in its place.
	broken atomic.Pointer[http.HandlerFunc]

	mu        sync.Mutex
	rows      map[int]Movie
	PageSize  int
	Watermark string
	Since     string
}

func NewMovieAPI(t *testing.T, pageSize int, rows ...Movie) *MovieAPI {
	t.Helper()
	a := &MovieAPI{PageSize: pageSize}
	a.Replace(rows...)
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	a.URL = server.URL + "/movies"
	return a
}

// NewAPIProject has a worker, and an index that is yet to be loaded from the API.
func NewAPIProject(t *testing.T, settings string, pageSize int, rows ...Movie) (*Project, *MovieAPI) {
	t.Helper()
	a := NewMovieAPI(t, pageSize, rows...)
	p := NewTagsProject(t, a.Pipeline("")+settings)
	p.Worker()
	return p, a
}

func (a *MovieAPI) Pipeline(moreSource string) string {
	source := fmt.Sprintf("{http: '%s', items: data, paging: {token: next, param: after}, since: since%s}", a.URL, moreSource)
	return "source: " + source + "\nkey: id\ntags: genres\ncursor: at\ndeleted: gone\n"
}

func (a *MovieAPI) Locked(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
}

func (a *MovieAPI) Put(rows ...Movie) {
	a.Locked(func() {
		for _, row := range rows {
			a.rows[row.ID] = row
		}
	})
}

func (a *MovieAPI) Replace(rows ...Movie) {
	a.Locked(func() { a.rows = map[int]Movie{} })
	a.Put(rows...)
}

func (a *MovieAPI) Fail(answer http.HandlerFunc) { a.broken.Store(&answer) }

func (a *MovieAPI) Mend() { a.broken.Store(nil) }

func (a *MovieAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.Requests.Add(1)
	w.Header().Set("Content-Type", "application/json")
	if answer := a.broken.Load(); answer != nil {
		(*answer)(w, r)
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.Since = r.FormValue("since")
	after, _ := strconv.Atoi(r.FormValue("after"))
	rows, next := []Movie{}, ""
	for _, id := range slices.Sorted(maps.Keys(a.rows)) {
		if id > after && a.rows[id].At >= a.Since {
			rows = append(rows, a.rows[id])
		}
	}
	if len(rows) > a.PageSize {
		rows, next = rows[:a.PageSize], strconv.Itoa(rows[a.PageSize-1].ID)
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"data": rows, "next": next, "as_of": a.Watermark})
}
