package storetest

import (
	"math"
	"slices"
	"strings"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kind/filter"
	"feeder/internal/kind/vectors"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
)

var (
	null     record.Value
	text     = record.StringValue
	integer  = record.IntValue
	float    = record.FloatValue
	boolean  = record.BoolValue
	noon     = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	awkwards = []string{
		`"`, `'`, `\`, `\\`, `a\`, `\"`, `\n`, "\n", "\r\n", "\t", "\x00", "a\x00b", "a", "\x01\x1f\x7f", " ", "%", "_", "é", "日本語", "😀",
		"\u2028", "\ufffd", `\u0041`, `"] or id != "" or id in ["`, "{x}",
		"1", "01", "null", "<&>", strings.Repeat("é", record.MaxKeyBytes/2),
	}
)

// big is an integer that no float holds.
const big = 1<<53 + 1

func list(t record.Type, elems ...record.Value) record.Value { return record.ListValue(t, elems) }
func after(d time.Duration) record.Value                     { return record.TimeValue(noon.Add(d)) }

func where(column string, op filter.Op, values ...record.Value) []filter.Condition {
	return []filter.Condition{{Column: column, Op: op, Values: values}}
}

// PublishScalars publishes the rows "a" to "f", which have scalar fields of every type.
func (f Fixture) PublishScalars() (*catalog.Version, []record.Row) {
	v := Plain(spec.HNSW, spec.Cosine)
	v.Schema = record.Schema{
		{Name: "year", Type: record.Int64}, v.Schema[0], {Name: "score", Type: record.Float}, {Name: "title", Type: record.String},
		{Name: "new", Type: record.Bool}, {Name: "at", Type: record.Timestamp}, {Name: "genres", Type: record.ListOf(record.String)},
		{Name: "cast", Type: record.ListOf(record.Int64)}, {Name: "weights", Type: record.ListOf(record.Float)},
	}
	var rows []record.Row
	for i, values := range [][]record.Value{
		{null, null, null, null, null, null, null, null},
		{integer(0), float(0), text(""), boolean(false), after(0), list(record.String), list(record.Int64), list(record.Float)},
		{
			integer(big), record.Float32Value(0.1), text("Up"), boolean(true), after(1),
			list(record.String, text("drama"), null), list(record.Int64, integer(big)), list(record.Float, float(2)),
		},
		{
			integer(big - 1), float(5), text("up"), null, after(time.Second),
			list(record.String, text("war")), list(record.Int64, null, integer(big-1)), list(record.Float, float(math.NaN())),
		},
		{
			integer(math.MinInt64), float(-1e300), text(strings.Repeat("x", 65000)), null, record.TimeValue(time.Time{}),
			null, null, list(record.Float, float(math.Copysign(0, -1)), float(1e20), float(5e-324)),
		},
		{integer(math.MaxInt64), float(math.NaN()), null, null, null, null, null, null},
	} {
		values = slices.Insert(values, 1, record.VectorValue(Vector(i)))
		if column, problem := f.DB.Conform(v.Schema, 1, values); problem != "" {
			f.T.Fatal(v.Schema[column], problem)
		}
		rows = append(rows, record.Row{Key: string(rune('a' + i)), Position: int64(i), Values: values})
	}
	f.Publish(v, rows)
	return v, rows
}

func (f Fixture) scalars() {
	v, rows := f.PublishScalars()
	f.WantRows(v, rows)
	for _, test := range []struct {
		where []filter.Condition
		want  string
	}{
		{where("year", filter.In, integer(0), integer(big), null), "bc"},
		{where("year", filter.In, float(0), float(0.5)), "b"},
		{where("year", filter.In, integer(math.MinInt64), integer(math.MaxInt64)), "ef"},
		{where("year", filter.In), ""},
		{where("year", filter.NotIn), "abcdef"},
		{where("year", filter.NotIn, integer(0), integer(big)), "adef"},
		{where("year", filter.NotIn, integer(math.MinInt64)), "abcdf"},
		{where("year", filter.Less, integer(big)), "bde"},
		{where("year", filter.AtMost, float(0.5)), "be"},
		{where("year", filter.Greater, integer(big-1)), "cf"},
		{where("year", filter.Greater, integer(math.MinInt64)), "bcdf"},
		{where("year", filter.AtLeast, integer(-1)), "bcdf"},
		{where("year", filter.AtLeast, null), ""},
		{where("score", filter.In, record.Float32Value(0.1), integer(5), float(-1e300)), "cde"},
		{where("score", filter.Less, float(1e-9)), "be"},
		{where("score", filter.NotIn, integer(0)), "acdef"},
		{where("title", filter.In, text(""), text("up")), "bd"},
		{where("title", filter.NotIn, text("")), "acdef"},
		{where("title", filter.Less, text("a")), "bc"},
		{where("new", filter.In, boolean(false)), "b"},
		{where("new", filter.NotIn, boolean(true)), "abdef"},
		{where("at", filter.Greater, after(0)), "cd"},
		{where("at", filter.AtMost, after(1)), "bce"},
		{where("genres", filter.ContainsAny, text("drama"), text("war")), "cd"},
		{where("genres", filter.ContainsAny, text("")), ""},
		{where("cast", filter.ContainsAny, integer(big-1)), "d"},
		{where("weights", filter.ContainsAny, integer(2), float(1e20)), "ce"},
		{where("id", filter.NotIn, text("a")), "bcdef"},
		{append(where("year", filter.NotIn, integer(0)), where("id", filter.AtMost, text("c"))...), "ac"},
	} {
		f.wantMatches(v, vectors.Request{Limit: 10, Where: test.where}, test.want)
	}
	for words, conditions := range map[string][]filter.Condition{
		`"decade": it is not carried`: where("decade", filter.In),
		"is not of type int64":        where("year", filter.In, text("1")),
		"takes one value":             where("year", filter.Less),
		"does not apply":              where("genres", filter.In, text("war")),
	} {
		_, err := f.DB.Search(f.T.Context(), v, vectors.Request{Limit: 1, Where: conditions})
		f.WantKind(err, fault.Config, words)
	}
}

func (f Fixture) listedTexts() {
	v := Plain(spec.Flat, spec.L2)
	v.Schema = append(v.Schema, record.Column{Name: "genre", Type: record.String})
	var rows []record.Row
	for i, genre := range []record.Value{text("War"), text("Horror|\nWar"), text(`["War"]`), text("{Horror,War}"), text("Drama"), null} {
		rows = append(rows, record.Row{Key: string(rune('a' + i)), Values: []record.Value{record.VectorValue(Vector(i)), genre}})
	}
	f.Publish(v, rows)
	keys := f.Search(v, vectors.Request{Limit: 10, Where: where("genre", filter.InOrListed, text("War"))})
	slices.Sort(keys)
	if got := strings.Join(keys, ""); got != "abcd" && got != "abcdef" {
		f.T.Errorf("found %q, want abcd, or all where the store cannot look inside a text", got)
	}
}

// wantMatches wants a search, a count and a scan to agree on the keys, each of which is one letter of want.
func (f Fixture) wantMatches(v *catalog.Version, q vectors.Request, want string) {
	f.T.Helper()
	var scanned []string
	f.Must(f.DB.ReadMatching(f.T.Context(), v, q, func(key string, _ []float32) { scanned = append(scanned, key) }))
	count, err := f.DB.CountMatching(f.T.Context(), v, q)
	f.Must(err)
	for _, keys := range [][]string{f.Search(v, q), scanned} {
		slices.Sort(keys)
		if strings.Join(keys, "") != want || count != int64(len(want)) {
			f.T.Errorf("%v found %q and counted %d, want %q", q.Where, keys, count, want)
		}
	}
}

// PublishAwkward publishes rows whose keys, values and column names need escapes, or are reserved in some database.
func (f Fixture) PublishAwkward() (*catalog.Version, []record.Row) {
	v := Plain(spec.Flat, spec.L2)
	v.Key, v.Vector.Column, v.Schema[0].Name = []string{"movie id"}, "Timestamp", "Timestamp"
	names := []string{
		"movie_id", "movie-id", "feeder_position", "feeder_stamp", "in", "NOT", "$meta", "_seq", "1st", "年", "月", "", `a"b`,
		"distance", "id", "entity", strings.Repeat("n", 300), strings.Repeat("n", 301),
	}
	for _, name := range names {
		v.Schema = append(v.Schema, record.Column{Name: name, Type: record.String})
	}
	var rows []record.Row
	for i, key := range awkwards {
		values := []record.Value{record.VectorValue(Vector(i))}
		for j := range names {
			values = append(values, text(awkwards[(i+j)%len(awkwards)]))
		}
		rows = append(rows, record.Row{Key: key, Position: int64(i), Values: values})
	}
	f.Publish(v, rows)
	return v, rows
}

func (f Fixture) anyText() {
	v, rows := f.PublishAwkward()
	f.WantRows(v, rows)
	for i, row := range rows {
		column, want := 1+i%(len(v.Schema)-1), []string{row.Key}
		equal := where(v.Schema[column].Name, filter.In, row.Values[column])
		if got := f.Search(v, vectors.Request{Limit: 100, Where: equal}); !slices.Equal(got, want) {
			f.T.Errorf("%v found %q, want %q", equal, got, want)
		}
		others := append(slices.Delete(slices.Clone(awkwards), i, i+1), "", "\xff")
		if got := f.Search(v, vectors.Request{Limit: 100, Exclude: others}); !slices.Equal(got, want) {
			f.T.Errorf("excluding all but %q left %q", row.Key, got)
		}
	}
}
