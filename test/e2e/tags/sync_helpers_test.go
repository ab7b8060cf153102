package tags

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"feeder/test/e2e"
)

func flagged(flag any, rows ...e2e.Movie) []e2e.Movie {
	for i := range rows {
		rows[i].Gone = flag
	}
	return rows
}

func letterKeys(p *e2e.Project) []string {
	p.T.Helper()
	keys := []string{}
	for _, letter := range e2e.Report[struct{ Key string }](p, "dlq", "list", "users") {
		keys = append(keys, letter.Key)
	}
	slices.Sort(keys)
	return keys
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
func newGatedProject(t *testing.T, settings string, rows ...e2e.Movie) (*e2e.Project, *e2e.MovieAPI, *gate) {
	t.Helper()
	a, g := e2e.NewMovieAPI(t, 100, rows...), &gate{}
	p := e2e.NewTagsProject(t, a.Pipeline("")+settings)
	onward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: p.Target})
	onward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if f := g.fault.Load(); f == nil || !(*f)(w, r, string(body)) {
			onward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	p.Target = server.Listener.Addr().String()
	p.Configure(p.Pipeline)
	p.Syncs(int64(len(rows)))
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
