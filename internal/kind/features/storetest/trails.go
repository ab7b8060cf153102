package storetest

import (
	"fmt"
	"maps"
	"slices"

	"feeder/internal/kind/features"
)

func (s scenario) trails() {
	s.release(s.bounded("v1", summing(hour(0))))
	open := func(want int64) *features.Trail {
		s.T.Helper()
		trail := features.NewTrail("events/0")
		mark, err := s.OpenTrail(s.ctx, trail)
		s.Must(err)
		if mark.Offsets["n"] != want {
			s.T.Errorf("the common mark is %+v, want the offset %d", mark, want)
		}
		return &trail
	}
	add := func(trail *features.Trail, key string, count int) {
		s.T.Helper()
		events := make([]features.Event, count)
		for i := range events {
			events[i] = increment(key, fmt.Sprint(trail.ID, trail.Calls, i), 1, hour(1), hour(1))
		}
		_, err := s.Append(s.ctx, trail, events)
		s.Must(err)
	}
	mark := func(trail *features.Trail, offset int64, want bool) {
		s.T.Helper()
		whole, err := s.Checkpoint(s.ctx, *trail, features.Mark{Epoch: "e", Offsets: map[string]int64{"n": offset}})
		s.Must(err)
		if whole != want {
			s.T.Errorf("the checkpoint at %d reports %t", offset, whole)
		}
	}

	first := open(0)
	add(first, "a", 450)
	add(first, "b", 1)
	mark(first, 1<<53+1, true)
	second := open(1<<53 + 1)
	mark(first, 7, false)
	mark(second, 10, true)

	// The trail goes on from a step that the store does not have. Only the shards that lack nothing move on.
	add(second, "a", 1)
	second.Last[slices.Index(second.Last, slices.Max(second.Last))]++
	add(second, "a", 450)
	mark(second, 20, false)
	open(10)
	s.want("a", `{"n":901}`)

	other := features.Mark{Offsets: map[string]int64{"a": 2, "b": 4, "d": 1}}
	common := features.Mark{Offsets: map[string]int64{"a": 1, "b": 5, "c": 1}}.Common(other)
	if !maps.Equal(common.Offsets, map[string]int64{"a": 1, "b": 4}) {
		s.T.Errorf("two marks have %v in common", common.Offsets)
	}
}
