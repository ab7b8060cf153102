package storetest

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
	"feeder/internal/source"
)

// row makes a document whose columns have the given names and the types of their values.
func row(key string, names []string, values ...record.Value) (docstore.Document, record.Schema) {
	schema := make(record.Schema, len(names))
	for i, name := range names {
		schema[i] = record.Column{Name: name, Type: values[i].Type()}
	}
	return docstore.NewDocument(key, source.Mark{}, schema, values), schema
}

func (f Fixture) everyType() {
	f.Prepare(First)
	Must(f.T, f.Switch(f.T.Context(), "", First))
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
	Must(f.T, f.AddColumns(f.T.Context(), First, schema))
	blank, _ := row("2", nil)
	f.Publish(First, 1, doc, blank)
	same(f.T, f.Values("1", "2"), []string{
		`{"bool":false,"empty":[],"float":0.1,"genre":null,"int":-9223372036854775808,"list":[1e+300,2],` +
			`"time":"0001-02-03T04:05:06.000000007Z","year":null}`,
		`{"bool":null,"empty":null,"float":null,"genre":null,"int":null,"list":null,"time":null,"year":null}`,
	})
	indices, err := f.Indices(f.T.Context())
	Must(f.T, err)
	same(f.T, indices[0].Columns, record.Schema{schema[0], schema[1], schema[2], Movies[0], schema[3], schema[4], schema[6], Movies[1]})
}

func (f Fixture) oddKeysAndColumns() {
	ctx := f.T.Context()
	keys := []string{
		"a/b?c#d%2F", `"\`, "\x00\x01\n\x7f", " ", "007", "7", "AAAA", "*", "é", "\u2028", "\uffff", "😀", strings.Repeat("é", 256),
	}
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
	_, err := f.Create(ctx, First, "", nil)
	Must(f.T, err)
	Must(f.T, f.AddColumns(ctx, First, schema))
	Must(f.T, f.Switch(ctx, "", First))
	f.Publish(First, 1, docs...)

	stamps, err := f.Stamps(ctx, First, keys, nil)
	Must(f.T, err)
	for i, value := range f.Values(keys...) {
		var got map[string]int
		Must(f.T, json.Unmarshal([]byte(value), &got))
		same(f.T, got, want)
		same(f.T, stamps[i], docstore.Stamp{Key: keys[i], Found: true, Hash: docs[i].Hash, Seq: 1})
	}
	for _, name := range names {
		if filled, err := f.AnyFilled(ctx, First, name, keys); err != nil || !filled {
			f.T.Errorf("AnyFilled(%q) = %t, %v", name, filled, err)
		}
	}
	scanned, err := ScanKeys(ctx, f.Store, First)
	Must(f.T, err)
	same(f.T, scanned, slices.Sorted(slices.Values(keys)))
}
