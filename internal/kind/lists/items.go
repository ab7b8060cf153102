package lists

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"feeder/internal/record"
	"feeder/internal/run/checks"
	"feeder/internal/run/topn"
)

// ItemSample picks the ids in up to checks.MaxItems places of some lists, evenly and whatever their order.
type ItemSample struct {
	best *topn.Best[place]
}

type place struct {
	hash uint64
	id   string
}

// NewItemSample returns an empty sample.
func NewItemSample() ItemSample {
	return ItemSample{topn.New(checks.MaxItems, func(a, b place) int { return cmp.Compare(a.hash, b.hash) })}
}

// Add offers the items of a stored list.
func (s ItemSample) Add(name string, stored []record.Value) {
	seed := xxh3.HashString(name)
	for id := range stored[0].Elements() {
		if p := (place{hash: xxh3.HashStringSeed(id.Text(), seed)}); s.best.Admits(p) {
			p.id = strings.Clone(id.Text())
			s.best.Add(p)
		}
	}
}

// IDs returns the distinct ids that were picked.
func (s ItemSample) IDs() []string {
	var ids []string
	for _, p := range s.best.Sorted() {
		ids = append(ids, p.id)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Scores returns up to count of a stored list's scores, evenly spread over it.
func Scores(stored []record.Value, count int) []record.Value {
	return checks.Spread(slices.Collect(stored[1].Elements()), count)
}
