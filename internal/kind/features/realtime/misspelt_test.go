package realtime

import (
	"slices"
	"testing"

	"feeder/internal/kind/features"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
)

func TestKeysAreFittedToTheBaselinesForms(t *testing.T) {
	v := &catalog.Version{Key: []string{"padded", "plain", "day"}}
	v.Review.Profile.Probes = []checks.Probe{{Key: "007:5:1990-03-01"}, {Key: "123:60:1990-03-02"}}
	for key, want := range map[string]string{
		"123:5:1990-03-01": "123:5:1990-03-01", "7:05:1990-03-01": "007:5:1990-03-01", "x:0:never": "x:0:never", "123:5:7364": "",
	} {
		if got, undated := formsOf(v).fit(key); undated != (want == "") || !undated && got != want {
			t.Errorf("%s: got %s, %t; want %q", key, got, undated, want)
		}
	}
}

func TestOrdinaryKeysAreNeitherSetAsideNorLookedUp(t *testing.T) {
	for _, keys := range [][]string{
		{"7", "0", "-12", "123456789"},
		{"00123", "45678"},
		{"user-1", "ann.lee@example.com", "1.2.3", "v1e5"},
		{"123e4567-e89b-12d3-a456-426614174000"},
		{"1990-03-01", "2026-01-01T10:00:00Z"},
		append(slices.Repeat([]string{"2026-01-000123"}, 100), slices.Repeat([]string{"7"}, 100)...),
	} {
		v := &catalog.Version{Key: []string{"id"}, Realtime: &catalog.Boundary{}}
		// With no store, a look-up would panic.
		b := new(Writer).newBatch(&plan{live: v, views: []*view{nil}}, nil, nil)
		for _, key := range keys {
			v.Review.Profile.Probes = append(v.Review.Profile.Probes, checks.Probe{Key: key})
			b.events = append(b.events, features.Event{Key: key})
		}
		if reasons, err := b.misspeltKeys(t.Context()); err != nil || len(reasons) > 0 {
			t.Errorf("%q: got %v and %v", keys, reasons, err)
		}
	}
}
