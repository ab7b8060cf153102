package milvus_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"feeder/internal/kind/vectors/storetest"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/store/milvus"
)

func TestOtherClientsCanFilterByScalarFields(t *testing.T) {
	onBothEditions(t, func(t *testing.T, e edition) {
		t.Helper()
		outsider := e.outsider()
		want := func(v *catalog.Version, expression, want string) {
			t.Helper()
			keys, err := outsider.Search(e.DB.CollectionName(v.ID), storetest.Vector(0), 10, expression)
			slices.Sort(keys)
			if err != nil || strings.Join(keys, "") != want {
				t.Errorf("another client's filter %s found %q, %v; want %q", expression, keys, err, want)
			}
		}
		v, _ := e.PublishScalars()
		want(v, "year > 2000", "cdf")
		want(v, `title == ""`, "b")
		want(v, "score == 0.1", "c")
		want(v, "score > 4", "d")
		want(v, `at > "2026-03-01T12:00:01"`, "d")
		want(v, `json_contains(genres, "war")`, "d")

		// A column with an allowed name keeps it, and the others make way.
		v, _ = e.PublishAwkward()
		want(v, `movie_id == "a" and movie_id_2 == "a" and feeder_position == 12`, "a")
	})
}

func TestConformNamesTheColumnThatCannotBeStored(t *testing.T) {
	for want, value := range map[string]record.Value{
		"is infinite":                     record.FloatValue(math.Inf(1)),
		"has an element that is infinite": record.ListValue(record.Float, []record.Value{record.FloatValue(1), record.FloatValue(math.Inf(-1))}),
		"is outside the years":            record.TimeValue(time.Date(10026, 3, 1, 0, 0, 0, 0, time.UTC)),
		"is too long for Milvus":          record.StringValue(strings.Repeat("\x01", 11000)),
	} {
		schema := record.Schema{{Name: "v", Type: record.ListOf(record.Float)}, {Name: "bad", Type: value.Type()}, {Name: "good", Type: record.String}}
		if column, problem := new(milvus.Store).Conform(schema, 0, []record.Value{{}, value, record.StringValue("x")}); column != 1 || !strings.HasPrefix(problem, want) {
			t.Errorf("got column %d and %q, want 1 and %q", column, problem, want)
		}
	}
}
