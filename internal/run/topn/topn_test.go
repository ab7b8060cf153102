package topn_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"feeder/internal/run/topn"
)

func TestBestAgreesWithAFullSortAtEveryPoint(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		n := random.IntN(8)
		best := topn.New(n, cmp.Compare[int])
		var all []int
		for range random.IntN(60) {
			item := random.IntN(40)
			best.Add(item)
			all = append(all, item)
			if random.IntN(9) > 0 {
				continue
			}
			if want := slices.Sorted(slices.Values(all))[:min(n, len(all))]; !slices.Equal(best.Sorted(), want) {
				t.Fatalf("the first %d of %v: got %v, want %v", n, all, best.Sorted(), want)
			}
		}
	}
}
