package blend_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"feeder/internal/spec"
	"feeder/serving/api"
	"feeder/serving/blend"
)

// item reads "id/author/category+category".
func item(text string) blend.Candidate {
	parts := append(strings.Split(text, "/"), "", "")
	return blend.Candidate{ID: parts[0], Author: parts[1], Categories: strings.Split(parts[2], "+")}
}

// ranked gives the items falling scores, and returns them worst first.
func ranked(text string) []blend.Candidate {
	var all []blend.Candidate
	for i, field := range strings.Fields(text) {
		c := item(field)
		c.Score = 0.7 - 0.1*float64(i)
		all = append(all, c)
	}
	slices.Reverse(all)
	return all
}

// placed reads "item@position" as a pin and "item>position" as an insert.
func placed(text string) []blend.Placed {
	var all []blend.Placed
	for field := range strings.FieldsSeq(text) {
		at := strings.IndexAny(field, "@>")
		p := blend.Placed{Candidate: item(field[:at])}
		p.Source, p.Score = map[byte]string{'@': api.SourcePin, '>': api.SourceInsert}[field[at]], 99
		p.Position, _ = strconv.Atoi(field[at+1:])
		all = append(all, p)
	}
	return all
}

func ids(items []blend.Candidate) string {
	var all []string
	for _, c := range items {
		all = append(all, c.ID)
	}
	return strings.Join(all, " ")
}

func checkScores(t *testing.T, items []blend.Candidate) {
	t.Helper()
	for i, c := range items {
		if math.IsNaN(c.Score) || math.IsInf(c.Score, 0) || i > 0 && c.Score > items[i-1].Score {
			t.Fatalf("place %d has a score that rises or is not finite: %v", i+1, items)
		}
	}
}

func TestPinsAndInsertsTakeTheirPlaces(t *testing.T) {
	for _, c := range []struct {
		name, placed string
		offset       int
		ranked, want string
	}{
		{"pins without a position lead", "z@1 x@0 y@0", 0, "a b c d", "x y z a"},
		{"positions", "x>2 y@4", 0, "a b c d", "a x b y"},
		{"positions count through the feed", "x>6 y@8", 4, "a b c d", "a x b y"},
		{"a passed pin leads, and a passed insert is left out", "x>2 y@4 z@0", 4, "a b c d", "z y a b"},
		{"a passed insert may still be ranked", "b>2", 4, "a b c d", "a b c d"},
		{"collisions, pins first", "x>2 y@2 z@2", 0, "a b c d", "a y z x"},
		{"a pin crowded off waits for the next page", "x@4 a@4", 0, "a b c d", "b c d x"},
		{"an insert crowded off may still be ranked", "a>4 x@4", 0, "a b c d", "a b c x"},
		{"also ranked", "a>3", 0, "a b c d", "b c a d"},
		{"placed twice", "x>1 x@3 x@9", 0, "a b c d", "a b x c"},
		{"placed on a later page", "a>5 b@9223372036854775807", 0, "a b c d e f", "c d e f"},
		{"a short page", "x>4 y>5 z@3", 0, "a", "a z x"},
		{"nothing ranked", "x>2 y@4", 0, "", "x y"},
		{"more pins than places", "v@0 w@0 x@0 y@0 z@0", 0, "a", "v w x y"},
	} {
		t.Run(c.name, func(t *testing.T) {
			items := blend.New(spec.Scene{}).Page(blend.Input{Ranked: ranked(c.ranked), Placed: placed(c.placed), Count: 4, Offset: c.offset}).Items
			checkScores(t, items)
			if ids(items) != c.want || items[0].Score > 0.7 {
				t.Errorf("page = %s, from the score %g; want %s", ids(items), items[0].Score, c.want)
			}
		})
	}
}

func TestABoostMeansTheSameUnderAnyRanker(t *testing.T) {
	for want, boosts := range map[string]map[string]float64{
		"e a b c d": {"e": 1, "unranked": 5},
		"b c d e a": {"a": -1},
		"a b e c d": {"e": 0.6},
		"d e b c a": {"d": math.MaxFloat64, "e": 2, "a": -math.MaxFloat64},
	} {
		for _, scale := range []float64{1e-9, 1, 1e12} {
			in := blend.Input{Ranked: ranked("a b c d e"), Boosts: boosts, Count: 5}
			for i := range in.Ranked {
				in.Ranked[i].Score = (in.Ranked[i].Score - 3) * scale
			}
			slices.Reverse(in.Ranked)
			items := blend.New(spec.Scene{}).Page(in).Items
			checkScores(t, items)
			if ids(items) != want {
				t.Errorf("boosts %v at a scale of %g: page = %s, want %s", boosts, scale, ids(items), want)
			}
		}
	}

	level := []blend.Candidate{{ID: "a", Score: 5}, {ID: "b", Score: 5}, {ID: "c", Score: 5}}
	got := blend.New(spec.Scene{}).Page(blend.Input{Ranked: level, Boosts: map[string]float64{"c": 0.5}, Count: 3}).Items
	if want := []blend.Candidate{{ID: "c", Score: 5.5, Boost: 0.5}, level[0], level[1]}; !reflect.DeepEqual(got, want) {
		t.Errorf("with level scores, page = %v, want %v", got, want)
	}

	b, tr := holding(0.8), newTraffic(1, playCount, 20, 0.1)
	tr.serve(b, 200)
	in := tr.request()
	in.Ranked[0], in.Boosts = blend.Candidate{ID: "last"}, map[string]float64{"last": 1}
	if top := b.Page(in).Items[0]; top.ID != "last" {
		t.Errorf("a share's bonus outdid a boost of 1: %v", top)
	}
}

func TestDiversityLimitsAPageButNeverLeavesItShort(t *testing.T) {
	for _, c := range []struct {
		name, ranked, placed string
		light                bool
		want, tooAlike       string
	}{
		{name: "categories", ranked: "a//x b//x+y c//y+x d//y e//y f g", want: "a b d f", tooAlike: "c e"},
		{name: "authors", ranked: "a/p b/p c/q d e f/p", want: "a c d e", tooAlike: "b"},
		{name: "a repeated category counts once", ranked: "a//x+x b//x c d e", want: "a b c d"},
		{name: "relaxed in score order", ranked: "a/p b/p c/p d/p e/q f/p", want: "a b c e", tooAlike: "d"},
		{name: "one category keeps its authors apart", ranked: "a/p/x b/p/x c/q/x d/r/x e/s/x f/t/x", want: "a c d e", tooAlike: "b"},
		{name: "one author keeps its categories apart", ranked: "a/p/x b/p/x c/p/x d/p/y e/p/y", want: "a b d e", tooAlike: "c"},
		{name: "placed items count and stay", ranked: "a/p b c", placed: "x/p@0 y/p>2", want: "x y b c", tooAlike: "a"},
		{name: "light", ranked: "a/p b/p c/p d/p e", light: true, want: "a b c d"},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := blend.New(spec.Scene{Diversity: spec.Diversity{Category: 2, Author: 1}})
			out := b.Page(blend.Input{Ranked: ranked(c.ranked), Placed: placed(c.placed), Count: 4, Light: c.light})
			checkScores(t, out.Items)
			if ids(out.Items) != c.want || strings.Join(out.TooAlike, " ") != c.tooAlike {
				t.Errorf("page = %s without %v, want %s without [%s]", ids(out.Items), out.TooAlike, c.want, c.tooAlike)
			}
		})
	}
}

func TestAnyInputMakesAFullOrderedPageWithNoDuplicate(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	scores := []float64{0, 1, 1, 2, -3, 0.5, math.MaxFloat64, -math.MaxFloat64, math.Inf(1), math.Inf(-1), math.NaN()}
	b := blend.New(spec.Scene{Shares: map[string]float64{"0": 1, "1": 0, "2": 0.5}, Diversity: spec.Diversity{Category: 3, Author: 2}})
	draw := func(n int) string { return strconv.Itoa(random.IntN(n)) }
	for round := range 3000 {
		in, usable := blend.Input{Count: 1 + random.IntN(20), Offset: random.IntN(3) * 5}, scores[:6+round%2*5]
		for i := range random.IntN(40) {
			c := item(strconv.Itoa(i) + "/" + draw(9) + "/" + draw(5) + "+" + draw(5))
			c.Score = usable[random.IntN(len(usable))]
			in.Ranked = append(in.Ranked, c)
		}
		if round%2 == 0 {
			want := slices.SortedStableFunc(slices.Values(in.Ranked), func(a, b blend.Candidate) int { return cmp.Compare(b.Score, a.Score) })
			if got := ids(blend.New(spec.Scene{}).Page(in).Items); got != ids(want[:min(len(want), in.Count)]) {
				t.Fatalf("round %d: page = %s, want the start of %s", round, got, ids(want))
			}
		}
		in.Boosts = map[string]float64{draw(40): scores[random.IntN(len(scores))]}
		for range random.IntN(4) {
			in.Placed = append(in.Placed, placed(draw(50)+[]string{"@", ">"}[random.IntN(2)]+draw(25))...)
		}

		items := b.Page(in).Items
		checkScores(t, items)
		distinct := slices.Compact(slices.Sorted(strings.FieldsSeq(ids(items))))
		if len(distinct) != len(items) || len(items) > in.Count || len(items) < min(in.Count, len(in.Ranked)-len(in.Placed)) {
			t.Fatalf("round %d: page = %s, for %+v", round, ids(items), in)
		}
	}
}
