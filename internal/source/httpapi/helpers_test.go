package httpapi

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/spec"
)

var (
	byID    = source.Query{Want: source.Want{Key: []string{"id"}}}
	byToken = spec.HTTP{Items: "data", Paging: spec.Paging{Token: "meta.next", Param: "cursor"}}
	byLink  = spec.HTTP{Items: "data", Paging: spec.Paging{Next: "next"}}
	byCount = spec.HTTP{Items: "data", Paging: spec.Paging{Offset: "offset", Limit: "limit", Size: 500}}
	unpaged = spec.HTTP{Items: "data"}
)

func listen(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func open(t *testing.T, s spec.HTTP, url string, headers map[string]string) *Feed {
	t.Helper()
	f, err := New(spec.Source{HTTP: s}, url, headers)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func serve(t *testing.T, s spec.HTTP, handler http.HandlerFunc) *Feed {
	t.Helper()
	return open(t, s, listen(t, handler)+"/v1/movies", nil)
}

// inMemory stands in for the network where a test controls time.
type inMemory http.HandlerFunc

func (h inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h(w, r)
	resp := w.Result()
	resp.Request = r
	return resp, r.Context().Err()
}

func simulate(t *testing.T, s spec.HTTP, handler http.HandlerFunc) *Feed {
	t.Helper()
	f := open(t, s, "https://api.invalid/movies", nil)
	f.client.http.Transport = inMemory(handler)
	return f
}

// script answers with each body in turn, and then with the last.
func script(bodies ...string) http.HandlerFunc {
	n := -1
	return func(w http.ResponseWriter, _ *http.Request) {
		n++
		fmt.Fprint(w, bodies[min(n, len(bodies)-1)])
	}
}

type result struct {
	rows    []string
	rejects []source.Reject
	pages   int
	last    source.Page
	// stored has everything that a caller might keep or show.
	stored string
	err    error
}

// read scans to the end. If stepwise, it stops and resumes after every page.
func read(t *testing.T, f *Feed, q source.Query, stepwise bool) (r result) {
	t.Helper()
	for again := true; again; {
		again = false
		for page, err := range f.Scan(t.Context(), q) {
			r.err = err
			if err != nil {
				r.stored += err.Error()
				return r
			}
			r.pages++
			if r.pages > 5000 || len(page.Resume) == 0 || len(page.Resume) > 2000 {
				t.Fatalf("page %d has the resume %s", r.pages, page.Resume)
			}
			for _, row := range page.Rows {
				r.rows = append(r.rows, fmt.Sprintf("%d %s", row.Position, page.Schema.AppendJSON(nil, row.Values)))
			}
			r.rejects = append(r.rejects, page.Rejects...)
			r.last, q.After = *page, slices.Clone(page.Resume)
			r.stored += string(page.Resume) + page.Locate(1)
			if again = stepwise; again {
				break
			}
		}
	}
	return r
}

func bothWays(t *testing.T, name string, test func(t *testing.T, stepwise bool)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { test(t, false) })
	t.Run(name+", resumed", func(t *testing.T) { test(t, true) })
}

func (r result) hasRows(t *testing.T, want ...string) {
	t.Helper()
	if r.err != nil {
		t.Fatal(r.err)
	}
	equal(t, r.rows, want)
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func fails(t *testing.T, err error, kind fault.Kind, says string) {
	t.Helper()
	if err == nil || fault.KindOf(err) != kind || !strings.Contains(err.Error(), says) {
		t.Errorf("got %v of kind %q, want kind %q and %q", err, fault.KindOf(err), kind, says)
	}
}
