package packed_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"feeder/internal/run/packed"
)

func TestAListHoldsWhatASliceDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var list packed.List[int]
	var want []int
	for range 40 {
		more := random.Perm([]int{0, 1, 255, 256, 257, 700}[random.IntN(6)])
		list.Extend(packed.Of(more...))
		list.Add(-1)
		want = append(append(want, more...), -1)
		n := random.IntN(len(want) + 1)
		if list.Len() != len(want) || !slices.Equal(slices.Collect(list.All()), want) || !slices.Equal(list.First(n), want[:n]) {
			t.Fatalf("the list has %d items, and differs from the slice of %d", list.Len(), len(want))
		}
	}
}
