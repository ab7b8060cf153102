package fallbackcache

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"feeder/internal/kind/vectors"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/topn"
	"feeder/internal/spec"
	"feeder/serving/data"
	"feeder/serving/fallback"
)

// Snapshot is what the blender can answer from with every store down. It never changes. The zero Snapshot is empty.
type Snapshot struct {
	// Lists is nil until there are any.
	Lists *fallback.Lists

	items    map[string]fallback.Item
	deleted  map[string]bool
	popular  []data.Hit
	segments map[string][]data.Hit
	samples  map[string]sample
}

type sample struct {
	version *catalog.Version
	vectors.Sample
}

func snapshotOf(lists *fallback.Lists) *Snapshot {
	s := &Snapshot{Lists: lists, items: map[string]fallback.Item{}, segments: map[string][]data.Hit{}}
	index := func(items []fallback.Item) []data.Hit {
		hits := make([]data.Hit, len(items))
		for i, item := range items {
			s.items[item.ID], hits[i] = item, data.Hit{ID: item.ID, Score: item.Score}
		}
		return hits
	}
	s.popular = index(lists.Popular)
	index(lists.Picks)
	for name, items := range lists.Segments {
		s.segments[name] = index(items)
	}
	maps.Copy(s.items, lists.Known)
	s.deleted = map[string]bool{}
	for _, id := range lists.Deleted {
		s.deleted[id] = true
	}
	return s
}

// authorsIn returns none if the column is -1.
func authorsIn(row []record.Value, column int) (first string, others []string) {
	if column < 0 || row == nil {
		return "", nil
	}
	if authors := data.Authors(row[column]); len(authors) > 0 {
		return authors[0], authors[1:]
	}
	return "", nil
}

// under returns the snapshot with the authors that settings name, which need not be those that it was loaded with.
func (s *Snapshot) under(settings spec.Item) *Snapshot {
	if s.Lists == nil {
		return s
	}
	column := -1
	if s.Lists.Versions[settings.Features] != "" {
		column = s.Lists.Schema.Index(settings.Author)
	}
	next, lists := *s, *s.Lists
	list := func(items []fallback.Item) []fallback.Item {
		items = slices.Clone(items)
		for i := range items {
			items[i].Author, items[i].Others = authorsIn(items[i].Values, column)
		}
		return items
	}
	table := func(items map[string]fallback.Item) map[string]fallback.Item {
		items = maps.Clone(items)
		for id, item := range items {
			item.Author, item.Others = authorsIn(item.Values, column)
			items[id] = item
		}
		return items
	}
	lists.HasAuthors, lists.Popular, lists.Picks = settings.Author != "", list(lists.Popular), list(lists.Picks)
	lists.Known, lists.Segments = table(lists.Known), maps.Clone(lists.Segments)
	for name, items := range lists.Segments {
		lists.Segments[name] = list(items)
	}
	next.Lists, next.items = &lists, table(s.items)
	return &next
}

// Item returns an item's author and attributes, as they were when the snapshot was loaded.
func (s *Snapshot) Item(id string) fallback.Item { return s.items[id] }

// Deleted reports whether the content index had deleted an item, as far as the snapshot has asked.
func (s *Snapshot) Deleted(id string) bool { return s.deleted[id] }

// Popular returns up to limit items: the best of the segments' lists, and then of the overall one.
func (s *Snapshot) Popular(segments []string, limit int) []data.Hit {
	own := make([][]data.Hit, len(segments))
	for i, name := range segments {
		own[i] = s.segments[name]
	}
	return data.Merge(own, s.popular, limit)
}

// Nearest searches a pipeline's emergency sample, if the query fits it, and returns the sample's version.
func (s *Snapshot) Nearest(pipeline string, q vectors.Query) (hits []data.Hit, version string) {
	held, ok := s.samples[pipeline]
	if !ok || q.Fits(held.version) != nil {
		return nil, ""
	}
	best := topn.New(q.Limit, func(a, b data.Hit) int {
		if a.Score != b.Score {
			return cmp.Compare(b.Score, a.Score)
		}
		return cmp.Compare(a.ID, b.ID)
	})
	for i, vector := range held.Vectors {
		if score := float64(vectors.Nearness(held.version.Vector.Space.Metric, q.Vector, vector)); !math.IsNaN(score) && !math.IsInf(score, 0) {
			best.Add(data.Hit{ID: held.Keys[i], Score: score})
		}
	}
	return best.Sorted(), held.version.ID
}
