package httpapi

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"feeder/internal/source"
)

// A roll has the keys that a snapshot has read. An edit can move a record from the pages to come into those already
// read, and a snapshot that lacks it would delete it. So the pages are read a second time, for the keys that are not on the roll.
type roll struct {
	paths []string
	// first has the hashes of the first reading's keys, and opening those of its first page.
	first, opening []uint64
	order          keyOrder
	// second has the hashes that the second reading has added. It is nil until that begins.
	second map[uint64]bool
}

// newRoll returns nil unless records have a key.
func newRoll(q source.Query) *roll {
	switch {
	case len(q.Want.Key) > 0:
		return &roll{paths: q.Want.Key}
	case q.Identity != "":
		return &roll{paths: []string{q.Identity}}
	}
	return nil
}

// keyOf returns false for a record that lacks a part of its key.
func (r *roll) keyOf(item gjson.Result) (parts []string, hash uint64, ok bool) {
	for _, path := range r.paths {
		value := lookup(item, path)
		if value.Type == gjson.Null {
			return nil, 0, false
		}
		part := cmp.Or(text(value), value.Raw)
		parts, hash = append(parts, part), xxh3.HashStringSeed(part, hash)
	}
	return parts, hash, true
}

// call returns those of a page's records that the snapshot is to have, and whether later pages can have any.
func (r *roll) call(items []gjson.Result, isFirstPage bool) (wanted []gjson.Result, more bool) {
	if r.second == nil {
		r.enter(items, isFirstPage)
		return items, true
	}
	var hashes []uint64
	for _, item := range items {
		_, hash, ok := r.keyOf(item)
		if !ok {
			continue
		}
		hashes = append(hashes, hash)
		if _, found := slices.BinarySearch(r.first, hash); !found && !r.second[hash] {
			r.second[hash] = true
			wanted = append(wanted, item)
		}
	}
	// No edit moves a record that is sorted by its key. The first page tells that order from one that only agreed with it so far.
	settled := isFirstPage && r.order.holds() && slices.Equal(hashes, r.opening)
	return wanted, !settled
}

func (r *roll) enter(items []gjson.Result, isFirstPage bool) {
	for _, item := range items {
		if parts, hash, ok := r.keyOf(item); ok {
			r.first = append(r.first, hash)
			r.order.follow(parts)
		}
	}
	if isFirstPage {
		r.opening = slices.Clone(r.first)
	}
}

// turn begins the second reading, unless that has begun.
func (r *roll) turn() bool {
	if r.second != nil {
		return false
	}
	slices.Sort(r.first)
	r.second = map[uint64]bool{}
	return true
}

// keyOrder finds out whether keys only rise or only fall, as text or as whole numbers.
type keyOrder struct {
	last             []string
	asText, asNumber trend
}

type trend struct{ rose, fell bool }

func (t *trend) note(order int) {
	t.rose = t.rose || order < 0
	t.fell = t.fell || order > 0
}

func (t trend) steady() bool { return !t.rose || !t.fell }

func (o *keyOrder) follow(key []string) {
	if o.last != nil {
		o.asText.note(slices.Compare(o.last, key))
		o.asNumber.note(slices.CompareFunc(o.last, key, compareNumerals))
	}
	o.last = key
}

func (o *keyOrder) holds() bool { return o.asText.steady() || o.asNumber.steady() }

func compareNumerals(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }
