package elasticsearch_test

import (
	"context"
	"encoding/json"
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
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/record"
	"feeder/internal/site/connect"
	"feeder/internal/source"
	"feeder/internal/store/elasticsearch"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

const (
	first  = "20261225-134040-aaaaa"
	second = "20261225-134041-bbbbb"
	third  = "20261225-134042-ccccc"

	transient = fault.Kind("")
)

var movies = record.Schema{{Name: "genre", Type: record.String}, {Name: "year", Type: record.Int64}}

func movie(key, genre string) docstore.Document {
	return docstore.NewDocument(key, source.NumberMark(1), movies, []record.Value{record.StringValue(genre), {}})
}

func manyMovies(n int) []docstore.Document {
	docs := make([]docstore.Document, n)
	for i := range docs {
		docs[i] = movie(fmt.Sprint(i), "Drama")
	}
	return docs
}

// fixture is a store under a site of its own, with direct access to its server.
type fixture struct {
	*elasticsearch.Store
	tb            testing.TB
	address, site string
}

func newFixture(tb testing.TB) *fixture {
	tb.Helper()
	return fixtureAt(tb, stacktest.Address(tb, localstack.Elasticsearch))
}

func fixtureAt(tb testing.TB, address string) *fixture {
	tb.Helper()
	f := &fixture{tb: tb, address: address, site: stacktest.Site(tb)}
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
	f.create(first)
	must(tb, f.Switch(tb.Context(), "", first))
	return f
}

func (f *fixture) open(url, name string) *elasticsearch.Store {
	f.tb.Helper()
	cfg, err := config.Parse("feeder.yaml", fmt.Appendf(nil, "connections: {elasticsearch: %q}", url), nil)
	must(f.tb, err)
	pool := connect.NewPool(cfg, nil)
	f.tb.Cleanup(func() { must(f.tb, pool.Close()) })
	transport, err := pool.Elasticsearch(f.tb.Context(), "elasticsearch")
	must(f.tb, err)
	store := elasticsearch.New(transport, f.site, name)
	store.Hurry()
	return store
}

func (f *fixture) index(id string) string { return f.Alias() + "." + id }

// send makes a request such as "GET /path" behind the store's back, and wants it to succeed.
func (f *fixture) send(request, body string) gjson.Result {
	f.tb.Helper()
	method, path, _ := strings.Cut(request, " ")
	// Not the test's context, which has ended when cleanups run.
	r, err := http.NewRequestWithContext(context.Background(), method, "http://"+f.address+path, strings.NewReader(body))
	must(f.tb, err)
	r.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(r)
	must(f.tb, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		f.tb.Fatalf("%s: %s %s %v", request, response.Status, reply, err)
	}
	return gjson.ParseBytes(reply)
}

func (f *fixture) create(ids ...string) {
	f.tb.Helper()
	for _, id := range ids {
		_, err := f.Create(f.tb.Context(), id, "shape", nil)
		must(f.tb, err)
		must(f.tb, f.AddColumns(f.tb.Context(), id, movies))
	}
}

// publish writes and confirms documents that must all be applied.
func (f *fixture) publish(id string, seq int64, docs ...docstore.Document) {
	f.tb.Helper()
	written, err := f.Write(f.tb.Context(), id, seq, docs, nil)
	must(f.tb, err)
	same(f.tb, written, docstore.Written{Applied: len(docs)})
	must(f.tb, f.Confirm(f.tb.Context(), id, seq, len(docs), docs))
}

// values gives what readers see of each key, or "" if nothing.
func (f *fixture) values(keys ...string) []string {
	f.tb.Helper()
	_, entities, err := f.Get(f.tb.Context(), keys)
	must(f.tb, err)
	values := make([]string, len(entities))
	for i, entity := range entities {
		if entity.Found != json.Valid(entity.Value) {
			f.tb.Errorf("key %q: found is %t, with the value %q", keys[i], entity.Found, entity.Value)
		}
		values[i] = string(entity.Value)
	}
	return values
}

// live tells for each of the store's indices whether it is live.
func (f *fixture) live() map[string]bool {
	f.tb.Helper()
	indices, err := f.Indices(f.tb.Context())
	must(f.tb, err)
	live := map[string]bool{}
	for _, index := range indices {
		live[index.ID] = index.Live
	}
	return live
}

func scanKeys(ctx context.Context, store *elasticsearch.Store, id string) (keys []string, err error) {
	for stamp, err := range store.Scan(ctx, id) {
		if err != nil {
			return keys, err
		}
		keys = append(keys, stamp.Key)
	}
	return keys, nil
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func same[T any](tb testing.TB, got, want T) {
	tb.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		tb.Errorf("(-want +got):\n%s", diff)
	}
}

func wantError(tb testing.TB, err error, kind fault.Kind, text string) {
	tb.Helper()
	if err == nil || fault.KindOf(err) != kind || !strings.Contains(err.Error(), text) {
		tb.Errorf("got %v of kind %q, want kind %q and the text %q", err, fault.KindOf(err), kind, text)
	}
}
