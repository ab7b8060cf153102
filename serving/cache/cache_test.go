package cache_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"feeder/serving/cache"
)

// store answers in upper case after 10 ms, and notes what it is asked. It has no "none", and fails for "bad".
type store struct {
	cache.Cache[string, string]
	mu    sync.Mutex
	asked []string
}

var errBad = errors.New("bad")

func anyKey(string) bool { return true }

func inBubble(t *testing.T, bytes int64, test func(*testing.T, *store)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &store{Cache: cache.New(cache.Options[string, string]{
			Bytes: bytes,
			Size:  func(k, v string) int { return len(k) + len(v) },
			TTL: func(k string) time.Duration {
				if k == "fresh" {
					return 0
				}
				return 100 * time.Second
			},
		})}
		defer s.Close()
		test(t, s)
	})
}

func (s *store) load(ctx context.Context, keys []string) ([]string, error) {
	asked := strings.Join(keys, " ")
	s.mu.Lock()
	s.asked = append(s.asked, asked)
	s.mu.Unlock()
	select {
	case <-time.After(10 * time.Millisecond):
	case <-ctx.Done():
		return nil, errors.New("i/o timeout")
	}
	if strings.Contains(asked, "bad") {
		return nil, errBad
	}
	return strings.Split(strings.ToUpper(strings.ReplaceAll(asked, "none", "")), " "), nil
}

func (s *store) get(ctx context.Context, t *testing.T, keys, want string, wantErr error) {
	t.Helper()
	values, err := s.GetAll(ctx, strings.Fields(keys), s.load)
	if got := strings.Join(values, ","); got != want || !errors.Is(err, wantErr) {
		t.Errorf("%s: got %q, %v; want %q, %v", keys, got, err, want, wantErr)
	}
}

// begin is get in the background. It returns once that waits.
func (s *store) begin(ctx context.Context, t *testing.T, keys, want string, wantErr error) {
	t.Helper()
	go s.get(ctx, t, keys, want, wantErr)
	synctest.Wait()
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOverlappingLoadsAreMergedAndOnlyErrorsAreNotKept(t *testing.T) {
	inBubble(t, 1<<20, func(t *testing.T, s *store) {
		t.Helper()
		ctx := t.Context()
		s.begin(ctx, t, "a b a none fresh", "A,B,A,,FRESH", nil)
		s.begin(ctx, t, "b c fresh", "B,C,FRESH", nil)
		s.begin(ctx, t, "bad a", ",A", errBad)
		s.begin(ctx, t, "bad", "", errBad)
		value, err := s.Get(ctx, "c", nil)
		equal(t, fmt.Sprint(value, err), "C<nil>")
		synctest.Wait()
		s.get(ctx, t, "none c bad", ",C,", errBad)
		s.get(ctx, t, "fresh a", "FRESH,A", nil)
		equal(t, s.asked, []string{"a b none fresh", "c", "bad", "bad", "fresh"})
		stats := s.Stats()
		equal(t, stats, cache.Stats{Hits: 3, Misses: 14, Loads: 5, Entries: 4, Bytes: stats.Bytes})
	})
}

func TestEachCallerGoesByItsOwnContext(t *testing.T) {
	inBubble(t, 1<<20, func(t *testing.T, s *store) {
		t.Helper()
		first, cancel := context.WithCancel(t.Context())
		hurried, stop := context.WithTimeout(t.Context(), 5*time.Millisecond)
		defer stop()
		s.begin(first, t, "a", "", context.Canceled)
		s.begin(hurried, t, "a", "", context.DeadlineExceeded)
		go func() { _, _ = s.GetAll(hurried, []string{"b"}, s.load) }()
		synctest.Wait()
		cancel()
		s.get(t.Context(), t, "a b", "A,B", nil)
		equal(t, s.asked, []string{"a", "b", "b"})
	})
}

func TestALoadThatAFlushOvertakesAnswersButIsNotKept(t *testing.T) {
	inBubble(t, 1<<20, func(t *testing.T, s *store) {
		t.Helper()
		s.get(t.Context(), t, "kept", "KEPT", nil)
		s.begin(t.Context(), t, "a b", "A,B", nil)
		time.Sleep(5 * time.Millisecond)
		s.Flush()
		s.begin(t.Context(), t, "a", "A", nil)
		time.Sleep(7 * time.Millisecond)
		s.get(t.Context(), t, "a b kept", "A,B,KEPT", nil)
		equal(t, s.asked, []string{"kept", "a b", "a", "b kept"})
	})
}

func TestABrokenLoaderIsAnErrorAndHoldsNoKey(t *testing.T) {
	inBubble(t, 1<<20, func(t *testing.T, s *store) {
		t.Helper()
		_, err := s.Get(t.Context(), "a", func(context.Context) (string, error) { panic("oops") })
		equal(t, fmt.Sprint(err), "a load panicked: oops")
		_, err = s.GetAll(t.Context(), []string{"a"}, func(context.Context, []string) ([]string, error) { return nil, nil })
		equal(t, fmt.Sprint(err), "a load of 1 keys gave 0 values")
		s.get(t.Context(), t, "a", "A", nil)
	})
}

func TestWithNoBytesEveryCallLoads(t *testing.T) {
	inBubble(t, 0, func(t *testing.T, s *store) {
		t.Helper()
		s.begin(t.Context(), t, "a", "A", nil)
		s.get(t.Context(), t, "a b", "A,B", nil)
		s.get(t.Context(), t, "a bad", ",", errBad)
		s.Flush()
		equal(t, s.Hot(1, anyKey), nil)
		equal(t, s.Stats(), cache.Stats{Misses: 5, Loads: 3})
	})
}

func numbered(prefix string, n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprint(prefix, i)
	}
	return keys
}

func TestExpiryIsSpreadAndNeverLate(t *testing.T) {
	inBubble(t, 1<<20, func(t *testing.T, s *store) {
		t.Helper()
		hitsAfter := func(wait time.Duration) int64 {
			s.Flush()
			_, _ = s.GetAll(t.Context(), numbered("k", 1000), s.load)
			time.Sleep(wait)
			before := s.Stats().Hits
			_, _ = s.GetAll(t.Context(), numbered("k", 1000), s.load)
			return s.Stats().Hits - before
		}
		early, half, late := hitsAfter(79*time.Second), hitsAfter(90*time.Second), hitsAfter(100*time.Second)
		if early != 1000 || half < 350 || half > 650 || late != 0 {
			t.Errorf("hits after 79, 90 and 100 s: %d, %d and %d", early, half, late)
		}
	})
}

func TestBytesAreBoundedAndHotKeysComeFirst(t *testing.T) {
	const limit = 50_000
	inBubble(t, limit, func(t *testing.T, s *store) {
		t.Helper()
		for round := range 30 {
			_, _ = s.GetAll(t.Context(), append(numbered(fmt.Sprint("cold", round, "-"), 50), "hot", "other"), s.load)
			if stats := s.Stats(); stats.Bytes > limit || round == 29 && (stats.Evictions == 0 || stats.Bytes < limit/2) {
				t.Fatalf("%+v", stats)
			}
		}
		equal(t, s.Hot(1, func(key string) bool { return key != "other" }), []string{"hot"})
		equal(t, len(s.Hot(7, anyKey)), 7)
	})
}

func BenchmarkGetAllOf500Hits(b *testing.B) {
	type key struct{ version, id string }
	c := cache.New(cache.Options[key, []byte]{
		Bytes: 1 << 30, Size: func(key, []byte) int { return 0 }, TTL: func(key) time.Duration { return time.Hour },
	})
	defer c.Close()
	var keys []key
	for _, id := range numbered("", 50_000) {
		keys = append(keys, key{"20260301-020000-abcde", id})
	}
	load := func(_ context.Context, missing []key) ([][]byte, error) { return make([][]byte, len(missing)), nil }
	if _, err := c.GetAll(b.Context(), keys, load); err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for at := 0; b.Loop(); at = (at + 500) % len(keys) {
		_, _ = c.GetAll(b.Context(), keys[at:at+500], nil)
	}
}
