package rank

import (
	"math"
	"slices"
	"testing"

	"feeder/internal/record"
	"feeder/internal/spec"
)

// shop has a known item, one with nulls and odd values, and one that was not found.
func shop() *Input {
	user := schemaOf("age:int64 likes:list<string> seen:list<int64> taste:list<float> city:string both:int64")
	item := schemaOf("price:float new:bool at:timestamp tags:list<string> vector:list<float> city:string both:int64 empty:")
	in := &Input{
		UserID: "u1", User: Row{Schema: user, Values: rowOf(user, `[30, ["a","b","b",null], [7,9], [1,2], "Oslo", 1]`)},
		ItemSchema: item, Sources: []string{"tags", "popular"},
		Items: []Item{
			{ID: "7", Recall: 0.5, Scores: []float64{3, math.NaN()}, Values: rowOf(item, `[2.5, true, "1970-01-01T00:01:40.5Z", ["b","a","b","c",null], [3,0.5], "Oslo", 2]`)},
			{ID: "8", Recall: 0.25, Scores: []float64{math.NaN(), 4}, Values: rowOf(item, `[null, false, null, [], [1,2,3], "Rome"]`)},
			{ID: "x"},
		},
	}
	in.Items[1].Values[0] = record.FloatValue(math.Inf(1))
	return in
}

func TestEachKindOfFeatureInAFormula(t *testing.T) {
	for name, want := range map[string]struct {
		scores  []float64
		missing int
	}{
		"item.price": {[]float64{2.5, 0, 0}, 2}, "price": {[]float64{2.5, 0, 0}, 2},
		"new": {[]float64{1, 0, 0}, 1}, "at": {[]float64{100.5, 0, 0}, 2}, "empty": {[]float64{0, 0, 0}, 3},
		"age": {[]float64{30, 30, 30}, 0}, "user.both": {[]float64{1, 1, 1}, 0}, "item.id": {[]float64{7, 8, 0}, 1},
		"recall": {[]float64{0.5, 0.25, 0}, 0}, "recall.popular": {[]float64{0, 4, 0}, 2},
		"overlap(user.likes, item.tags)": {[]float64{2, 0, 0}, 1},
		"overlap(item.city,user.city)":   {[]float64{1, 0, 0}, 1},
		"overlap(seen, item.id)":         {[]float64{1, 0, 0}, 0},
		"dot(taste, vector)":             {[]float64{4, 0, 0}, 2},
	} {
		got := must(ranker(t, spec.Rank{Linear: map[string]float64{name: 1}}).Rank(t.Context(), shop()))
		if !slices.Equal(got.Scores, want.scores) || got.Missing != want.missing || got.Cells != 3 {
			t.Errorf("%s: got %+v, want %v", name, got, want)
		}
	}
}

func TestOverlapCountsTheValuesThatATextLists(t *testing.T) {
	user, item := schemaOf("likes:string"), schemaOf("genres:string")
	in := &Input{User: Row{Schema: user, Values: rowOf(user, `["Drama|War"]`)}, ItemSchema: item}
	for _, genres := range []string{"War|Drama|Comedy", "War", "Comedy|Drama", "Comedy", `["War","Drama"]`, "{War}"} {
		in.Items = append(in.Items, Item{ID: genres, Values: []record.Value{record.StringValue(genres)}})
	}
	got := must(ranker(t, spec.Rank{Linear: map[string]float64{"overlap(likes, genres)": 1}}).Rank(t.Context(), in))
	if want := []float64{2, 1, 1, 0, 2, 1}; !slices.Equal(got.Scores, want) {
		t.Errorf("got %v, want %v", got.Scores, want)
	}
}

func TestAFormulaFollowsTheSchemasAndStaysFinite(t *testing.T) {
	r := ranker(t, spec.Rank{Linear: map[string]float64{"price": -2, "age": 1, "dot(taste, vector)": 10}})
	expect := func(in *Input, want float64) {
		t.Helper()
		if got := must(r.Rank(t.Context(), in)).Scores[0]; got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	in := shop()
	expect(in, 65)
	slices.Reverse(in.ItemSchema)
	slices.Reverse(in.Items[0].Values)
	expect(in, 65)
	in = shop()
	in.User.Values = nil
	expect(in, -5)
	in.Items[0].Values[0] = record.FloatValue(math.MaxFloat64)
	expect(in, -maxScore)
	in.User.Schema = nil
	_, err := r.Rank(t.Context(), in)
	wantUnfit(t, err, `"age"`)
}

func TestAFormulaThatDoesNotFitNamesTheFeature(t *testing.T) {
	for name, want := range map[string]string{
		"item.age":              `the item features have no column "age"`,
		"both":                  "write item.both or user.both",
		"recall.vectors":        `does not recall from "vectors"`,
		"item.city":             "a string, not a number",
		"tags":                  "list<string>, not a number",
		"dot(likes, vector)":    "takes lists of numbers",
		"overlap(tags, vector)": "one column of the user and one of the item",
	} {
		_, err := ranker(t, spec.Rank{Linear: map[string]float64{name: 1}}).Rank(t.Context(), shop())
		wantUnfit(t, err, want)
		wantUnfit(t, err, name)
	}
	for _, name := range []string{"item.", "dot(a)", "overlap(a, b"} {
		if r, err := New(t.Context(), nil, spec.Scene{Rank: spec.Rank{Linear: map[string]float64{name: 1}}}, nil); err == nil || r != nil {
			t.Errorf("%q is accepted", name)
		}
	}
}
