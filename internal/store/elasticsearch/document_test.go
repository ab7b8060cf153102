package elasticsearch_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"feeder/internal/kind/tags/docstore"
	"feeder/internal/kind/tags/storetest"
	"feeder/internal/store/elasticsearch"
)

func TestReadsSpanPages(t *testing.T) {
	f := liveFixture(t)
	var keys []string
	var docs []docstore.Document
	// UTF-16 would put the last two prefixes the other way round.
	for i := range elasticsearch.PageSize/2 + 1 {
		for _, prefix := range []string{"", "é", "\uff5e", "😀"} {
			keys = append(keys, fmt.Sprint(prefix, i))
			docs = append(docs, movie(keys[len(keys)-1], "Drama"))
		}
	}
	f.Publish(first, 1, docs...)

	scanned, err := storetest.ScanKeys(t.Context(), f.Store, first)
	must(t, err)
	same(t, scanned, slices.Sorted(slices.Values(keys)))
	for range f.Scan(t.Context(), first) {
		break
	}
	var progress []int
	stamps, err := f.Stamps(t.Context(), first, keys, func(done int) { progress = append(progress, done) })
	must(t, err)
	same(t, progress, []int{elasticsearch.PageSize, 2 * elasticsearch.PageSize, len(keys)})
	for i, value := range f.Values(keys...) {
		if value == "" || !stamps[i].Found || stamps[i].Key != keys[i] {
			t.Fatalf("key %s: got %q and %+v", keys[i], value, stamps[i])
		}
	}
}

// BenchmarkWrite takes a count of documents, as in -benchtime 100000x.
func BenchmarkWrite(b *testing.B) {
	f, docs := liveFixture(b), manyMovies(b.N)
	b.ReportAllocs()
	b.ResetTimer()
	_, err := f.Write(b.Context(), first, 1, docs, nil)
	b.StopTimer()
	must(b, err)
}

func TestCheckKey(t *testing.T) {
	store := elasticsearch.New(nil, "site", "films")
	if err := store.CheckKey(strings.Repeat("é", 256)); err != nil {
		t.Error(err)
	}
	for _, key := range []string{"", strings.Repeat("é", 256) + "x", "\xff", docstore.ProbeKey} {
		if store.CheckKey(key) == nil {
			t.Errorf("%q passed", key)
		}
	}
}

func TestALongKeyIsToldTheLimit(t *testing.T) {
	err := elasticsearch.New(nil, "site", "films").CheckKey(strings.Repeat("k", 513))
	same(t, fmt.Sprint(err), "the key has 513 bytes, and Elasticsearch allows 512")
}
