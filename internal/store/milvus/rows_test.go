package milvus_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kind/filter"
	"feeder/internal/record"
	"feeder/internal/spec"
	"feeder/internal/store/milvus"
)

var (
	null     record.Value
	text     = record.StringValue
	integer  = record.IntValue
	float    = record.FloatValue
	boolean  = record.BoolValue
	noon     = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	awkwards = []string{
		`"`, `'`, `\`, `\\`, `a\`, `\"`, `\n`, "\n", "\r\n", "\t", "\x00", "a\x00b", "a", "\x01\x1f\x7f", " ", "%", "_", "é", "日本語", "😀", "\u2028", "\ufffd",
		`\u0041`, `"] or id != "" or id in ["`, "{x}", "1", "01", "null", "<&>", strings.Repeat("é", record.MaxKeyBytes/2),
	}
)

func list(t record.Type, elems ...record.Value) record.Value { return record.ListValue(t, elems) }
func after(d time.Duration) record.Value                     { return record.TimeValue(noon.Add(d)) }

func where(column string, op filter.Op, values ...record.Value) []filter.Condition {
	return []filter.Condition{{Column: column, Op: op, Values: values}}
}

// wantRows reads the rows back, among keys that are not there.
func wantRows(t *testing.T, e edition, c milvus.Collection, rows []record.Row) {
	t.Helper()
	absent := []string{"", "absent", "\xff", strings.Repeat("k", record.MaxKeyBytes+1)}
	keys := slices.Clone(absent)
	for _, row := range rows {
		keys = append(keys, row.Key)
	}
	entities, err := e.Read(t.Context(), c, append(keys, rows[0].Key))
	check(t, err)
	for i, key := range absent {
		if entities[i].Found {
			t.Errorf("found the key %q", key)
		}
	}
	for i, row := range append(slices.Clone(rows), rows[0]) {
		if got := entities[len(absent)+i]; !got.Found || got.Position != row.Position || !slices.Equal(got.Values, row.Values) {
			t.Errorf("key %q: got %.500s, want %.500s", row.Key, fmt.Sprint(got), fmt.Sprint(row))
		}
	}
}

func TestCarriedValuesComeBackExactlyAndCanBeFiltered(t *testing.T) {
	onBothEditions(t, func(t *testing.T, e edition) {
		t.Helper()
		c := plain(t, spec.HNSW, spec.Cosine)
		c.Schema = record.Schema{
			{Name: "year", Type: record.Int64}, c.Schema[0], {Name: "score", Type: record.Float}, {Name: "title", Type: record.String},
			{Name: "new", Type: record.Bool}, {Name: "at", Type: record.Timestamp}, {Name: "genres", Type: record.ListOf(record.String)},
			{Name: "cast", Type: record.ListOf(record.Int64)}, {Name: "weights", Type: record.ListOf(record.Float)},
		}
		const big = 1<<53 + 1
		var rows []record.Row
		for i, values := range [][]record.Value{
			{null, null, null, null, null, null, null, null},
			{integer(0), float(0), text(""), boolean(false), after(0), list(record.String), list(record.Int64), list(record.Float)},
			{integer(big), record.Float32Value(0.1), text("Up"), boolean(true), after(1), list(record.String, text("drama"), null), list(record.Int64, integer(big)), list(record.Float, float(2))},
			{integer(big - 1), float(5), text("up"), null, after(time.Second), list(record.String, text("war")), list(record.Int64, null, integer(big-1)), list(record.Float, float(math.NaN()))},
			{integer(math.MinInt64), float(-1e300), text(strings.Repeat("x", 65000)), null, record.TimeValue(time.Time{}), null, null, list(record.Float, float(math.Copysign(0, -1)), float(1e20), float(5e-324))},
			{integer(math.MaxInt64), float(math.NaN()), null, null, null, null, null, null},
		} {
			values = slices.Insert(values, 1, record.VectorValue(vectorOf(i)))
			if column, problem := milvus.Conform(c.Schema, 1, values); problem != "" {
				t.Fatal(c.Schema[column], problem)
			}
			rows = append(rows, record.Row{Key: string(rune('a' + i)), Position: int64(i), Values: values})
		}
		e.publish(t, c, rows)
		wantRows(t, e, c, rows)
		wantFilters(t, e, c)

		outsider := e.outsider(t)
		for filter, want := range map[string]string{"year > 2000": "cdf", `title == ""`: "b", "score == 0.1": "c", "score > 4": "d", `at > "2026-03-01T12:00:01"`: "d", `json_contains(genres, "war")`: "d"} {
			keys, err := outsider.Search(c.Name, vectorOf(0), 10, filter)
			slices.Sort(keys)
			if err != nil || strings.Join(keys, "") != want {
				t.Errorf("another client's filter %s found %q, %v; want %q", filter, keys, err, want)
			}
		}
	})
}

func wantFilters(t *testing.T, e edition, c milvus.Collection) {
	t.Helper()
	const big = 1<<53 + 1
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
		hits, err := e.Search(t.Context(), c, milvus.Query{Vectors: [][]float32{vectorOf(0)}, Limit: 10, Where: test.where})
		if err != nil {
			t.Errorf("%v: %v", test.where, err)
		} else if got := strings.Join(slices.Sorted(slices.Values(keysOf(hits[0]))), ""); got != test.want {
			t.Errorf("%v found %q, want %q", test.where, got, test.want)
		}
	}
	for words, conditions := range map[string][]filter.Condition{
		`"decade": it is not carried`: where("decade", filter.In),
		"is not of type int64":        where("year", filter.In, text("1")),
		"takes one value":             where("year", filter.Less),
		"does not apply":              where("genres", filter.In, text("war")),
	} {
		wantKind(t, second(e.Search(t.Context(), c, milvus.Query{Limit: 1, Where: conditions})), fault.Config, words)
	}
}

func TestAnyTextWorksAsKeyValueAndColumnName(t *testing.T) {
	onBothEditions(t, func(t *testing.T, e edition) {
		t.Helper()
		c := plain(t, spec.Flat, spec.L2)
		c.Key, c.Vector.Column, c.Schema[0].Name = "movie id", "Timestamp", "Timestamp"
		names := []string{"movie_id", "movie-id", "feeder_position", "feeder_stamp", "in", "NOT", "$meta", "_seq", "1st", "年", "月", "", `a"b`, "distance", "id", "entity", strings.Repeat("n", 300), strings.Repeat("n", 301)}
		for _, name := range names {
			c.Schema = append(c.Schema, record.Column{Name: name, Type: record.String})
		}
		var rows []record.Row
		for i, key := range awkwards {
			values := []record.Value{record.VectorValue(vectorOf(i))}
			for j := range names {
				values = append(values, text(awkwards[(i+j)%len(awkwards)]))
			}
			rows = append(rows, record.Row{Key: key, Position: int64(i), Values: values})
		}
		e.publish(t, c, rows)
		wantRows(t, e, c, rows)
		for i, row := range rows {
			column := i % len(names)
			if got := keysOf(e.search(t, c, milvus.Query{Limit: 100, Where: where(names[column], filter.In, row.Values[1+column])})); !slices.Equal(got, []string{row.Key}) {
				t.Errorf("column %q = %v found %q, want %q", names[column], row.Values[1+column], got, row.Key)
			}
			others := slices.Delete(slices.Clone(awkwards), i, i+1)
			if got := keysOf(e.search(t, c, milvus.Query{Limit: 100, Exclude: append(others, "", "\xff")})); !slices.Equal(got, []string{row.Key}) {
				t.Errorf("excluding all but %q left %q", row.Key, got)
			}
		}
		// A column with an allowed name keeps it, and the others make way.
		keys, err := e.outsider(t).Search(c.Name, vectorOf(0), 10, `movie_id == "a" and movie_id_2 == "a" and feeder_position == 12`)
		if err != nil || !slices.Equal(keys, []string{"a"}) {
			t.Errorf("another client found %q, %v", keys, err)
		}
	})
}

func TestConformNamesTheColumnThatCannotBeStored(t *testing.T) {
	for want, value := range map[string]record.Value{
		"is infinite":                     float(math.Inf(1)),
		"has an element that is infinite": list(record.Float, float(1), float(math.Inf(-1))),
		"is outside the years":            record.TimeValue(noon.AddDate(8000, 0, 0)),
		"is too long for Milvus":          text(strings.Repeat("\x01", 11000)),
	} {
		schema := record.Schema{{Name: "v", Type: record.ListOf(record.Float)}, {Name: "bad", Type: value.Type()}, {Name: "good", Type: record.String}}
		if column, problem := milvus.Conform(schema, 0, []record.Value{null, value, text("x")}); column != 1 || !strings.HasPrefix(problem, want) {
			t.Errorf("got column %d and %q, want 1 and %q", column, problem, want)
		}
	}
}
