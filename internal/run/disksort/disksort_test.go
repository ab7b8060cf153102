package disksort

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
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

func TestTheSortWritesWhereTMPDIRSays(t *testing.T) {
	notAFolder := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(notAFolder, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", notAFolder)
	for _, tt := range []struct{ entries, size int }{{3 * chunkEntries, 0}, {1, 1 << 20}} {
		err := Group(t.Context(), func(_ context.Context, add func(Entry)) error {
			for range tt.entries {
				add(Entry{Key: "k", Payload: make([]byte, tt.size)})
			}
			return nil
		}, func(Entry) error { return nil })
		if err == nil || !strings.Contains(err.Error(), notAFolder) {
			t.Errorf("%d entries of %d bytes gave %v, want an error that names TMPDIR", tt.entries, tt.size, err)
		}
	}
}

func TestLargeEntriesAreNotHeldInMemory(t *testing.T) {
	const entries, size = 200, 256 << 10
	payload := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, i%2*size+i) }
	var held runtime.MemStats
	next := entries
	err := Group(t.Context(), func(_ context.Context, add func(Entry)) error {
		for i := range entries {
			row := fmt.Sprint(999-i) + strings.Repeat("x", size)
			add(Entry{Key: row[:3], Payload: payload(i)})
		}
		runtime.GC()
		runtime.ReadMemStats(&held)
		return nil
	}, func(e Entry) error {
		next--
		if !bytes.Equal(e.Payload, payload(next)) {
			return fmt.Errorf("key %s has another payload", e.Key)
		}
		return nil
	})
	if err != nil || next != 0 || held.HeapAlloc > entries*size/4 {
		t.Errorf("held %d bytes and left %d entries: %v", held.HeapAlloc, next, err)
	}
}
