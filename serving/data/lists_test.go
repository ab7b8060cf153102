package data

import (
	"cmp"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// hits reads "a9 b7".
func hits(text string) (list []Hit) {
	for field := range strings.FieldsSeq(text) {
		list = append(list, Hit{ID: field[:1], Score: float64(field[1] - '0')})
	}
	return list
}

func TestMerge(t *testing.T) {
	for _, tt := range []struct {
		what, lists, tail string
		limit             int
		want              string
	}{
		{"nothing", "", "", 3, ""},
		{"only a tail", "|", "a3 b2 c1", 2, "a3 b2"},
		{"one list that is enough", "a3 b2 c1", "x9", 2, "a3 b2"},
		{"by score, and ties by id", "c5 d1|b5 a2", "", 9, "b5 c5 a2 d1"},
		{"a duplicate keeps its best score", "a5 b1|b4 a3", "", 9, "a5 b4"},
		{"the tail comes last, and no score rises", "a5 b3", "x9 a8 y2", 9, "a5 b3 x3 y2"},
		{"duplicates take no place", "a5|a4", "a9 x1 y1", 2, "a5 x1"},
	} {
		var of [][]Hit
		for list := range strings.SplitSeq(tt.lists, "|") {
			of = append(of, hits(list))
		}
		if got := Merge(of, hits(tt.tail), tt.limit); !slices.Equal(got, hits(tt.want)) {
			t.Errorf("%s: got %v, want %s", tt.what, got, tt.want)
		}
	}
}

func TestMergeAgreesWithSortingAndLeavesTheCachedListsAlone(t *testing.T) {
	best := func(a, b Hit) int { return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.ID, b.ID)) }
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		of, before := make([][]Hit, 4), make([][]Hit, 4)
		for i := range of {
			for _, id := range random.Perm(12)[:random.IntN(6)] {
				of[i] = append(of[i], Hit{ID: strconv.Itoa(id), Score: float64(random.IntN(7) - 3)})
			}
			slices.SortFunc(of[i], best)
			before[i] = slices.Clone(of[i])
		}
		limit, taken := 1+random.IntN(12), map[string]bool{}
		var want []Hit
		for _, hit := range slices.SortedFunc(slices.Values(slices.Concat(of...)), best) {
			if !taken[hit.ID] && len(want) < limit {
				want, taken[hit.ID] = append(want, hit), true
			}
		}
		if got := Merge(of, nil, limit); !slices.Equal(got, want) || !reflect.DeepEqual(of, before) {
			t.Fatalf("%v gave %v and became %v; want %v", before, got, of, want)
		}
	}
}
