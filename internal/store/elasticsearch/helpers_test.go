package elasticsearch_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/kind/tags/storetest"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/site/connect"
	"feeder/internal/store/elasticsearch"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

const (
	first  = storetest.First
	second = storetest.Second
	third  = "20261225-134042-ccccc"

	transient = fault.Kind("")
)

var (
	movies, movie, manyMovies = storetest.Movies, storetest.Movie, storetest.ManyMovies
	must, wantError           = storetest.Must, storetest.WantError
)

func same[T any](tb testing.TB, got, want T) {
	tb.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		tb.Errorf("(-want +got):\n%s", diff)
	}
}

// fixture is a store under a site of its own, with direct access to its server.
type fixture struct {
	storetest.Fixture
	address, site string
}

func newFixture(tb testing.TB) *fixture {
	tb.Helper()
	return fixtureAt(tb, stacktest.Address(tb, localstack.Elasticsearch))
}

func fixtureAt(tb testing.TB, address string) *fixture {
	tb.Helper()
	f := &fixture{Fixture: storetest.Fixture{T: tb}, address: address, site: stacktest.Site(tb)}
	f.Store = f.open("http://"+address, "movies")
	tb.Cleanup(func() {
		for name := range f.send("GET /feeder."+f.site+".*/_alias?expand_wildcards=all", "").Map() {
			f.send("DELETE /"+name, "")
		}
	})
	return f
}

// liveFixture has the first index created, mapped and live.
func liveFixture(tb testing.TB) *fixture {
	tb.Helper()
	f := newFixture(tb)
	f.Prepare(first)
	must(tb, f.Switch(tb.Context(), "", first))
	return f
}

func (f *fixture) open(url, name string) *elasticsearch.Store {
	f.T.Helper()
	cfg, err := config.Parse("feeder.yaml", fmt.Appendf(nil, "connections: {elasticsearch: %q}", url), nil)
	must(f.T, err)
	pool := connect.NewPool(cfg, nil)
	f.T.Cleanup(func() { must(f.T, pool.Close()) })
	transport, err := pool.Elasticsearch(f.T.Context(), "elasticsearch")
	must(f.T, err)
	store := elasticsearch.New(transport, f.site, name)
	store.Hurry()
	return store
}

func (f *fixture) index(id string) string { return f.Alias() + "." + id }

// send makes a request such as "GET /path" behind the store's back, and wants it to succeed.
func (f *fixture) send(request, body string) gjson.Result {
	f.T.Helper()
	method, path, _ := strings.Cut(request, " ")
	// Not the test's context, which has ended when cleanups run.
	r, err := http.NewRequestWithContext(context.Background(), method, "http://"+f.address+path, strings.NewReader(body))
	must(f.T, err)
	r.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(r)
	must(f.T, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		f.T.Fatalf("%s: %s %s %v", request, response.Status, reply, err)
	}
	return gjson.ParseBytes(reply)
}
