package disksort

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestEntriesComeByKeyAndThenInTheOrderOfAdding(t *testing.T) {
	for _, n := range []int{0, 1, chunkEntries, 3*chunkEntries + 1} {
		random := rand.New(rand.NewPCG(1, uint64(n)))
		var want, got []Entry
		for i := range n {
			want = append(want, Entry{Key: fmt.Sprint("é", random.IntN(5000)), Payload: fmt.Append(nil, i)})
		}
		err := Group(t.Context(), func(_ context.Context, add func(Entry)) error {
			for _, e := range want {
				add(e)
			}
			return nil
		}, func(e Entry) error {
			got = append(got, e)
			return nil
		})
		slices.SortStableFunc(want, func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
		if same := func(a, b Entry) bool { return a.Key == b.Key && string(a.Payload) == string(b.Payload) }; err != nil || !slices.EqualFunc(got, want, same) {
			t.Errorf("%d entries gave %d, or another order: %v", n, len(got), err)
		}
	}
}

func TestAFailureOnEitherSideEndsTheSort(t *testing.T) {
	broken := errors.New("broken")
	produce := func(end error) func(context.Context, func(Entry)) error {
		return func(_ context.Context, add func(Entry)) error {
			for i := range 2 * chunkEntries {
				add(Entry{Key: fmt.Sprint(i)})
			}
			return end
		}
	}
	consumed := 0
	err := Group(t.Context(), produce(broken), func(Entry) error {
		consumed++
		return nil
	})
	if !errors.Is(err, broken) || consumed > 0 {
		t.Errorf("a broken input gave %v, and %d entries as if they were all", err, consumed)
	}
	if err := Group(t.Context(), produce(nil), func(Entry) error { return broken }); !errors.Is(err, broken) {
		t.Errorf("a broken consumer gave %v", err)
	}
}
