package api_test

import (
	"math"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"feeder/internal/record"
	"feeder/serving/api"
)

var schema = record.Schema{
	{Name: "title", Type: record.String},
	{Name: "year", Type: record.Int64},
	{Name: "rating", Type: record.Float},
	{Name: "free", Type: record.Bool},
	{Name: "added", Type: record.Timestamp},
	{Name: "genres", Type: record.ListOf(record.String)},
	{Name: "blank", Type: record.Unknown},
}

func bind(t *testing.T, filters string) (api.Conditions, *api.Problem) {
	t.Helper()
	request, p := api.Decode([]byte(`{"filters":{` + filters + `}}`))
	if p != nil {
		t.Fatalf("%s: %v", filters, p)
	}
	return request.Filters.Bind(schema)
}

func TestFiltersCompareInTheColumnsType(t *testing.T) {
	text, noon := record.StringValue, time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	genres := func(names ...record.Value) record.Value { return record.ListValue(record.String, names) }
	rows := [][]record.Value{
		{text("7"), record.IntValue(1995), record.Float32Value(0.1), record.BoolValue(true), record.TimeValue(noon), genres(text("Comedy"), text("Drama")), {}},
		{text("b*"), record.IntValue(1996), record.FloatValue(0.1), record.BoolValue(false), record.TimeValue(noon.Add(1)), genres(record.Value{}, text("Drama")), {}},
		{text(""), record.IntValue(1<<53 + 1), record.FloatValue(math.NaN()), {}, {}, genres(), {}},
		{{}, record.IntValue(-2), record.FloatValue(4), {}, {}, {}, {}},
		make([]record.Value, len(schema)),
		nil,
	}
	for filters, want := range map[string]string{
		``:                                          "abcdef",
		`"title":7`:                                 "a",
		`"title":["b*","*",""]`:                     "bc",
		`"title":{"lt":"b"}`:                        "ac",
		`"title":[]`:                                "",
		`"title":{"not_in":[]}`:                     "abcdef",
		`"title":{"not_in":"7"}`:                    "bcde",
		`"year":"1995"`:                             "a",
		`"year":[1996.0,1.995e3,-2]`:                "abd",
		`"year":9007199254740993`:                   "c",
		`"year":9007199254740992`:                   "",
		`"year":{"gt":9007199254740992}`:            "c",
		`"year":{"gt":1995.5,"lte":1996.5}`:         "b",
		`"year":{"gte":"1995.5"}`:                   "bc",
		`"year":{"lt":1995.5,"gt":-2.5}`:            "ad",
		`"year":{"lte":-2.5}`:                       "",
		`"year":{"gte":1995,"lt":1996}`:             "a",
		`"rating":0.1`:                              "ab",
		`"rating":0.100000001`:                      "",
		`"rating":{"lte":0.1}`:                      "ab",
		`"rating":{"gt":0.1}`:                       "d",
		`"rating":{"gt":0.0999999999}`:              "abd",
		`"rating":{"not_in":[4,0.1]}`:               "ce",
		`"free":false`:                              "b",
		`"free":{"not_in":["true"]}`:                "bcde",
		`"added":"2026-03-01T13:00:00+01:00"`:       "a",
		`"added":{"gt":"2026-03-01T12:00:00Z"}`:     "b",
		`"added":{"gte":"2026-03-01"}`:              "ab",
		`"genres":"Drama"`:                          "ab",
		`"genres":""`:                               "",
		`"genres":{"not_in":["Comedy","Western"]}`:  "bcde",
		`"genres":{"in":"Drama","not_in":"Comedy"}`: "b",
		`"genres":"Drama","year":{"lt":1996}`:       "a",
		`"blank":{"gt":1}`:                          "",
		`"blank":{"not_in":1}`:                      "abcdef",
	} {
		conditions, p := bind(t, filters)
		got := ""
		for i, row := range rows {
			if conditions.Match(row) {
				got += string(rune('a' + i)) //nolint:modernize // a few letters
			}
		}
		if p != nil || got != want {
			t.Errorf("%s matches %q, want %q (%v)", filters, got, want, p)
		}
	}
}

func TestATextThatListsValuesIsFilteredByEach(t *testing.T) {
	cells := []string{"Horror|War", "Drama|Horror", "War|Horror|Drama", "Horror", "Drama|War", "[Horror", "Horror, War", "Horror (1999)",
		`["Horror","War"]`, "['War', 'Horror']", "{War,Horror}", `["Horror War"]`, "[Horror] Night"}
	for filters, want := range map[string]string{
		`"title":"Horror"`:            "abcdijk",
		`"title":{"not_in":"Horror"}`: "efghlm",
		`"title":"Drama|War"`:         "e",
		`"title":"[Horror"`:           "f",
	} {
		conditions, p := bind(t, filters)
		var got []byte
		for i, cell := range cells {
			if conditions.Match([]record.Value{record.StringValue(cell)}) {
				got = append(got, "abcdefghijklm"[i])
			}
		}
		if p != nil || string(got) != want {
			t.Errorf("%s matches %q, want %q (%v)", filters, got, want, p)
		}
	}
}

func TestAFilterThatDoesNotFitItsColumnIsRefused(t *testing.T) {
	for filters, want := range map[string]string{
		`"genre":"a"`:                   `filters.genre: is not a column of the items; the columns are title, year, rating, free, added, genres, blank`,
		`"year":"soon"`:                 `filters.year: "soon" is not an integer`,
		`"year":1995.5`:                 `filters.year: "1995.5" is not an integer`,
		`"year":""`:                     `filters.year: must be a value of type int64`,
		`"year":{"lt":"NaN"}`:           `filters.year.lt: must be a value of type int64`,
		`"year":{"lt":1e30}`:            `filters.year.lt: `,
		`"year":9223372036854775808`:    `filters.year: "9223372036854775808" does not fit`,
		`"rating":{"lt":"inf"}`:         `filters.rating.lt: must be a value of type float`,
		`"rating":true`:                 `filters.rating: "true" is not a number`,
		`"added":{"gte":"last Friday"}`: `filters.added.gte: "last Friday"`,
		`"genres":{"gt":"a"}`:           `filters.genres.gt: a column of type list<string> has no order`,
		`"free":{"lte":true}`:           `filters.free.lte: a column of type bool has no order`,
	} {
		if _, p := bind(t, filters); p == nil || p.Status != http.StatusBadRequest || !strings.HasPrefix(p.Message, want) {
			t.Errorf("%s: %v, want a 400 that starts with: %s", filters, p, want)
		}
	}
}

func TestEqualFiltersGiveEqualConditions(t *testing.T) {
	one, _ := bind(t, `"year":{"lt":2000,"gte":"1995"},"genres":["b","a","b"]`)
	other, _ := bind(t, `"genres":{"in":["a","b"]},"year":{"gte":1994.5,"lt":2e3}`)
	if len(one) != 3 || !reflect.DeepEqual(one, other) {
		t.Errorf("%v and %v differ", one, other)
	}
}
