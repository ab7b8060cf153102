package data

import (
	"context"
	"math"
	"slices"

	"feeder/internal/kind/lists"
)

// MaxDepth is the most candidates that one source is asked for.
const MaxDepth = 10_000

// Lists returns the named lists, of which an unknown one is empty. The caller must not change them.
func (r *Reader) Lists(ctx context.Context, v *Version, names []string) ([][]Hit, error) {
	return r.lists.GetAll(ctx, keysIn(v.shared, names), func(ctx context.Context, missing []key) ([][]Hit, error) {
		var read []lists.List
		err := r.call(ctx, v.of, len(missing), func(ctx context.Context) (err error) {
			read, err = lists.Read(ctx, v.of.store.Features, v.ID, namesOf(missing))
			return err
		})
		entries := make([][]Hit, len(read))
		for i, list := range read {
			entries[i] = list.Entries
		}
		return entries, err
	})
}

// Overall returns what is popular with everyone: the list `all` or, for lack of one, the best of the others.
func (r *Reader) Overall(ctx context.Context, v *Version) ([]Hit, error) {
	if known := v.overall.Load(); known != nil {
		return *known, nil
	}
	read, err := r.Lists(ctx, v, []string{lists.All})
	if err != nil {
		return nil, err
	}
	if len(read[0]) > 0 {
		return read[0], nil
	}
	if read, err = r.Lists(ctx, v, lists.Names(v.Catalog)); err != nil {
		return nil, err
	}
	merged := Merge(read, nil, MaxDepth)
	v.overall.Store(&merged)
	return merged, nil
}

// Popular returns up to limit items: the best of the named lists, and then of the overall one.
func (r *Reader) Popular(ctx context.Context, v *Version, names []string, limit int) ([]Hit, error) {
	own, err := r.Lists(ctx, v, names)
	if err != nil {
		return nil, err
	}
	if hits := Merge(own, nil, limit); len(hits) == limit {
		return hits, nil
	}
	overall, err := r.Overall(ctx, v)
	return Merge(own, overall, limit), err
}

// Recall is Popular for a source of candidates. Cut says that the version has more, which a higher limit
// would not give. If only the named lists matter to the caller, what the others have does not count.
func (r *Reader) Recall(ctx context.Context, v *Version, names []string, onlyNamed bool, limit int) (hits []Hit, cut bool, err error) {
	if hits, err = r.Popular(ctx, v, names, limit); err != nil {
		return nil, false, err
	}
	switch atMaxDepth := len(hits) == MaxDepth; {
	case onlyNamed && atMaxDepth:
		own, err := r.Lists(ctx, v, names)
		return hits, len(Merge(own, nil, MaxDepth)) == MaxDepth, err
	case onlyNamed:
		return hits, false, nil
	default:
		// Of very many lists, Overall reads only a sample.
		profile := v.Catalog.Review.Profile
		return hits, atMaxDepth || len(hits) < limit && profile.Lists > int64(len(profile.Probes)), nil
	}
}

// Merge returns up to limit distinct items, best first: those of the lists, and then those of tail,
// whose scores are lowered where they would rise. The result may share the memory of an input.
func Merge(of [][]Hit, tail []Hit, limit int) []Hit {
	of = slices.DeleteFunc(slices.Clone(of), func(list []Hit) bool { return len(list) == 0 })
	switch {
	case len(of) == 0:
		return tail[:min(limit, len(tail))]
	case len(of) == 1 && (len(tail) == 0 || len(of[0]) >= limit):
		return of[0][:min(limit, len(of[0]))]
	}
	var merged []Hit
	taken, ceiling := make(map[string]bool, min(limit, 1024)), math.Inf(1)
	take := func(hit Hit) {
		if !taken[hit.ID] {
			ceiling = min(ceiling, hit.Score)
			merged, taken[hit.ID] = append(merged, Hit{ID: hit.ID, Score: ceiling}), true
		}
	}
	for len(of) > 0 && len(merged) < limit {
		best := 0
		for i, list := range of {
			if top := of[best][0]; list[0].Score > top.Score || list[0].Score == top.Score && list[0].ID < top.ID {
				best = i
			}
		}
		take(of[best][0])
		if of[best] = of[best][1:]; len(of[best]) == 0 {
			of = slices.Delete(of, best, best+1)
		}
	}
	for ; len(tail) > 0 && len(merged) < limit; tail = tail[1:] {
		take(tail[0])
	}
	return merged
}
