package elasticsearch_test

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/store/elasticsearch"
)

// row makes a document whose columns have the given names and the types of their values.
func row(key string, names []string, values ...record.Value) (docstore.Document, record.Schema) {
	schema := make(record.Schema, len(names))
	for i, name := range names {
		schema[i] = record.Column{Name: name, Type: values[i].Type()}
	}
	return docstore.NewDocument(key, source.Mark{}, schema, values), schema
}

func TestHashIsOfContentAlone(t *testing.T) {
	nan, text := record.FloatValue(math.NaN()), record.StringValue("x")
	a, _ := row("1", []string{"n", "s"}, record.IntValue(10), text)
	b, _ := row("2", []string{"s", "null", "nan", "inf", "n"}, text, record.Value{}, nan, record.FloatValue(math.Inf(-1)), record.FloatValue(10))
	c, _ := row("1", []string{"n", "s"}, record.IntValue(11), text)
	same(t, string(b.Body), `{"n":10,"s":"x"}`)
	if a.Hash != b.Hash || a.Hash == c.Hash {
		t.Errorf("got %s, %s and %s", a.Hash, b.Hash, c.Hash)
	}
	// Indices keep hashes, so a new way of making them would count every row as changed.
	same(t, a.Hash, "c3c760933b3dd6932f087c641f291579")
}

func TestCheckKey(t *testing.T) {
	must(t, docstore.CheckKey(strings.Repeat("é", 256)))
	for _, key := range []string{"", strings.Repeat("é", 256) + "x", "\xff", docstore.ProbeKey} {
		if docstore.CheckKey(key) == nil {
			t.Errorf("%q passed", key)
		}
	}
}

func TestEveryTypeComesBack(t *testing.T) {
	f := liveFixture(t)
	doc, schema := row("1", []string{"bool", "empty", "float", "int", "list", "null", "time", "untyped"},
		record.BoolValue(false),
		record.ListValue(record.String, nil),
		record.Float32Value(0.1),
		record.IntValue(math.MinInt64),
		record.ListValue(record.Float, []record.Value{{}, record.FloatValue(1e300), record.FloatValue(math.NaN()), record.FloatValue(2)}),
		record.Value{},
		record.TimeValue(time.Date(1, 2, 3, 4, 5, 6, 7, time.UTC)),
		record.ListValue(record.Unknown, nil),
	)
	must(t, f.AddColumns(t.Context(), first, schema))
	blank, _ := row("2", nil)
	f.publish(first, 1, doc, blank)
	same(t, f.values("1", "2"), []string{
		`{"bool":false,"empty":[],"float":0.1,"genre":null,"int":-9223372036854775808,"list":[1e+300,2],"time":"0001-02-03T04:05:06.000000007Z","year":null}`,
		`{"bool":null,"empty":null,"float":null,"genre":null,"int":null,"list":null,"time":null,"year":null}`,
	})
	indices, err := f.Indices(t.Context())
	must(t, err)
	same(t, indices[0].Columns, record.Schema{schema[0], schema[1], schema[2], movies[0], schema[3], schema[4], schema[6], movies[1]})
}

func TestOddKeysAndColumns(t *testing.T) { oddKeysAndColumns(t, newFixture(t)) }

func oddKeysAndColumns(t *testing.T, f *fixture) {
	t.Helper()
	ctx := t.Context()
	keys := []string{"a/b?c#d%2F", `"\`, "\x00\x01\n\x7f", " ", "007", "7", "AAAA", "*", "é", "\u2028", "\uffff", "😀", strings.Repeat("é", 256)}
	names := []string{
		"", " ", "\u2003", "a", "a.b", "a%2Eb", "a%252Eb", "a%2eb", "%", "%2.", ".", "a*", "_id", "_feeder", "_unnamed", "%5Fid",
		"A", " a", `q"\`, "a,b", "年", "type", "properties", "meta", "\n",
	}
	values, want := make([]record.Value, len(names)), map[string]int{}
	for i, name := range names {
		values[i], want[name] = record.IntValue(int64(i)), i
	}
	_, schema := row("", names, values...)
	docs := make([]docstore.Document, len(keys))
	for i, key := range keys {
		docs[i], _ = row(key, names, values...)
	}
	_, err := f.Create(ctx, first, "", nil)
	must(t, err)
	must(t, f.AddColumns(ctx, first, schema))
	must(t, f.Switch(ctx, "", first))
	f.publish(first, 1, docs...)

	stamps, err := f.Stamps(ctx, first, keys, nil)
	must(t, err)
	for i, value := range f.values(keys...) {
		var got map[string]int
		must(t, json.Unmarshal([]byte(value), &got))
		same(t, got, want)
		same(t, stamps[i], docstore.Stamp{Key: keys[i], Found: true, Hash: docs[i].Hash, Seq: 1})
	}
	for _, name := range names {
		if filled, err := f.AnyFilled(ctx, first, name, keys); err != nil || !filled {
			t.Errorf("AnyFilled(%q) = %t, %v", name, filled, err)
		}
	}
	scanned, err := scanKeys(ctx, f.Store, first)
	must(t, err)
	same(t, scanned, slices.Sorted(slices.Values(keys)))
}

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
	f.publish(first, 1, docs...)

	scanned, err := scanKeys(t.Context(), f.Store, first)
	must(t, err)
	same(t, scanned, slices.Sorted(slices.Values(keys)))
	for range f.Scan(t.Context(), first) {
		break
	}
	var progress []int
	stamps, err := f.Stamps(t.Context(), first, keys, func(done int) { progress = append(progress, done) })
	must(t, err)
	same(t, progress, []int{elasticsearch.PageSize, 2 * elasticsearch.PageSize, len(keys)})
	for i, value := range f.values(keys...) {
		if value == "" || !stamps[i].Found || stamps[i].Key != keys[i] {
			t.Fatalf("key %s: got %q and %+v", keys[i], value, stamps[i])
		}
	}
}

func BenchmarkNewDocument(b *testing.B) {
	tags := record.ListValue(record.String, []record.Value{record.StringValue("Drama"), record.StringValue("Comedy")})
	values := []record.Value{record.StringValue("A Title (1999)"), tags, record.IntValue(1999)}
	_, schema := row("1", []string{"title", "genres", "year"}, values...)
	b.ReportAllocs()
	for b.Loop() {
		docstore.NewDocument("12345", source.Mark{}, schema, values)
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
