package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"

	"feeder/internal/run/receipt"
)

const (
	tagsFromFile    = "source: {file: movies.jsonl}\nkey: id\ntags: genres\ncursor: at\ndeleted: gone\n"
	tagsFromFolders = "source: {file: lake/dt=*, mode: incremental}\nkey: id\ntags: genres\ndeleted: gone\n"
	exitHeld        = 3
)

// A movie is a row of a source. Genres is text such as a|b, unless a test spoils it.
type movie struct {
	ID     int    `json:"id"`
	Genres any    `json:"genres"`
	At     string `json:"at"`
	Gone   any    `json:"gone"`
}

// genresByID is what a search should find.
type genresByID = map[string]string

// hour returns the time that many hours into March 2026.
func hour(n int) string { return time.Date(2026, 3, 1, n, 0, 0, 0, time.UTC).Format(time.RFC3339) }

func film(id int, genres any, at int) movie { return movie{id, genres, hour(at), false} }

func films(first, last int, genres any, at int) []movie {
	var rows []movie
	for id := first; id <= last; id++ {
		rows = append(rows, film(id, genres, at))
	}
	return rows
}

func flagged(flag any, rows ...movie) []movie {
	for i := range rows {
		rows[i].Gone = flag
	}
	return rows
}

func asFound(rows ...[]movie) genresByID {
	found := genresByID{}
	for _, row := range slices.Concat(rows...) {
		found[strconv.Itoa(row.ID)], _ = row.Genres.(string)
	}
	return found
}

func jsonLines(rows ...movie) string {
	var text strings.Builder
	for _, row := range rows {
		_ = json.NewEncoder(&text).Encode(row)
	}
	return text.String()
}

func (p *project) shows(want genresByID) {
	p.t.Helper()
	equal(p.t, "what a search finds", p.searchable("genres"), want)
}

// syncs runs the pipeline, which must succeed and change that many documents.
func (p *project) syncs(written int64) receipt.Receipt {
	p.t.Helper()
	r := p.do(0, "run")
	equal(p.t, "rows written", r.Counts.Written, written)
	return r
}

func (p *project) letterKeys() []string {
	p.t.Helper()
	keys := []string{}
	for _, letter := range report[struct{ Key string }](p, "dlq", "list", "users") {
		keys = append(keys, letter.Key)
	}
	slices.Sort(keys)
	return keys
}

// history returns the events of a workflow's run as text, payloads included.
func (p *project) history(workflow, run string) string {
	p.t.Helper()
	var text strings.Builder
	for events := p.temporal().GetWorkflowHistory(p.t.Context(), workflow, run, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		must(p.t, err)
		fmt.Fprintln(&text, event)
	}
	return text.String()
}

// failedStep returns the history's event for the activity that failed a run.
func (p *project) failedStep(r receipt.Receipt) string {
	p.t.Helper()
	for event := range strings.Lines(p.history(r.Workflow, r.Run)) {
		if strings.Contains(event, "EVENT_TYPE_ACTIVITY_TASK_FAILED") {
			return event
		}
	}
	return ""
}

// A movieAPI stands in for a user's API. It pages by id, and filters by an inclusive since.
type movieAPI struct {
	url      string
	requests atomic.Int64
	// broken, if set, answers in its place.
	broken atomic.Pointer[http.HandlerFunc]

	mu        sync.Mutex
	rows      map[int]movie
	pageSize  int
	watermark string
	since     string
}

func newMovieAPI(t *testing.T, pageSize int, rows ...movie) *movieAPI {
	t.Helper()
	a := &movieAPI{pageSize: pageSize}
	a.replace(rows...)
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	a.url = server.URL + "/movies"
	return a
}

// newAPIProject has a worker, and an index that is yet to be loaded from the API.
func newAPIProject(t *testing.T, settings string, pageSize int, rows ...movie) (*project, *movieAPI) {
	t.Helper()
	a := newMovieAPI(t, pageSize, rows...)
	p := newTagsProject(t, a.pipeline("")+settings)
	p.worker()
	return p, a
}

func (a *movieAPI) pipeline(moreSource string) string {
	return fmt.Sprintf("source: {http: '%s', items: data, paging: {token: next, param: after}, since: since%s}\nkey: id\ntags: genres\ncursor: at\ndeleted: gone\n", a.url, moreSource)
}

func (a *movieAPI) locked(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
}

func (a *movieAPI) put(rows ...movie) {
	a.locked(func() {
		for _, row := range rows {
			a.rows[row.ID] = row
		}
	})
}

func (a *movieAPI) replace(rows ...movie) {
	a.locked(func() { a.rows = map[int]movie{} })
	a.put(rows...)
}

func (a *movieAPI) fail(answer http.HandlerFunc) { a.broken.Store(&answer) }

func (a *movieAPI) mend() { a.broken.Store(nil) }

func (a *movieAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.requests.Add(1)
	w.Header().Set("Content-Type", "application/json")
	if answer := a.broken.Load(); answer != nil {
		(*answer)(w, r)
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.since = r.FormValue("since")
	after, _ := strconv.Atoi(r.FormValue("after"))
	rows, next := []movie{}, ""
	for _, id := range slices.Sorted(maps.Keys(a.rows)) {
		if id > after && a.rows[id].At >= a.since {
			rows = append(rows, a.rows[id])
		}
	}
	if len(rows) > a.pageSize {
		rows, next = rows[:a.pageSize], strconv.Itoa(rows[a.pageSize-1].ID)
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"data": rows, "next": next, "as_of": a.watermark})
}

// A gate stands between Feeder and the real Elasticsearch, to inject faults.
type gate struct{ fault atomic.Pointer[intercept] }

// An intercept sees each request first, and reports whether it has answered it.
type intercept func(w http.ResponseWriter, r *http.Request, body string) bool

func (g *gate) inject(f intercept) { g.fault.Store(&f) }

func (g *gate) heal() { g.fault.Store(nil) }

// onWrites intercepts only the bulk requests that carry rows.
func (g *gate) onWrites(f intercept) {
	g.inject(func(w http.ResponseWriter, r *http.Request, body string) bool {
		return strings.HasSuffix(r.URL.Path, "/_bulk") && !strings.Contains(body, "_feeder_probe") && f(w, r, body)
	})
}

// newGatedProject has loaded the rows from an API, through a gate.
func newGatedProject(t *testing.T, settings string, rows ...movie) (*project, *movieAPI, *gate) {
	t.Helper()
	a, g := newMovieAPI(t, 100, rows...), &gate{}
	p := newTagsProject(t, a.pipeline("")+settings)
	onward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: p.target})
	onward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if f := g.fault.Load(); f == nil || !(*f)(w, r, string(body)) {
			onward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	p.target = server.Listener.Addr().String()
	p.configure(p.pipeline)
	p.syncs(int64(len(rows)))
	return p, a, g
}

// answerItems answers a bulk request with the same item for each of its documents.
func answerItems(item string) intercept {
	return func(w http.ResponseWriter, _ *http.Request, body string) bool {
		items := slices.Repeat([]string{`{"index":` + item + `}`}, strings.Count(body, "\n")/2)
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Elastic-Product", "Elasticsearch")
		fmt.Fprintf(w, `{"items":[%s]}`, strings.Join(items, ","))
		return true
	}
}
