package blend

import (
	"container/heap"
	"slices"

	"feeder/internal/spec"
)

// selection is the ranked part of a page.
type selection struct {
	// entries are best first, and index ranked.
	entries  []entry
	ranked   []Candidate
	tooAlike []string
	// categoryLimit is the limit that held on this page, or 0.
	categoryLimit int
}

// pick fills the free places in score order, within the limits as far as it can. It reorders entries.
func pick(entries []entry, ranked []Candidate, page places, limits spec.Diversity) selection {
	want := min(page.free, len(entries))
	s := selection{entries: make([]entry, 0, want), ranked: ranked, categoryLimit: limits.Category}
	counts := newTally(limits, page)

	// How far down diversity will reach is not known beforehand, hence a heap and not a top n.
	rest := queue(entries)
	heap.Init(&rest)
	var skipped []entry
	for len(s.entries) < want && len(rest) > 0 {
		if e := rest.next(); counts.admit(&ranked[e.index], limits) {
			s.entries = append(s.entries, e)
		} else {
			skipped = append(skipped, e)
		}
	}
	if len(skipped) == 0 {
		return s
	}

	// One limit is dropped at a time, so that a request for one category still gets several authors.
	for _, relaxed := range []spec.Diversity{{Author: limits.Author}, {Category: limits.Category}, {}} {
		if len(s.entries) == want {
			break
		}
		s.categoryLimit = 0
		left := skipped[:0]
		for _, e := range skipped {
			if len(s.entries) < want && counts.admit(&ranked[e.index], relaxed) {
				s.entries = append(s.entries, e)
			} else {
				left = append(left, e)
			}
		}
		skipped = left
	}
	slices.SortFunc(s.entries, byScore)
	for _, e := range skipped {
		if byScore(e, s.entries[want-1]) < 0 {
			s.tooAlike = append(s.tooAlike, ranked[e.index].ID)
		}
	}
	return s
}

func (s selection) candidates() []Candidate {
	items := make([]Candidate, len(s.entries))
	for i, e := range s.entries {
		items[i] = s.ranked[e.index]
		items[i].Score, items[i].Boost, items[i].Bonus = e.score, e.boost, e.bonus
	}
	return items
}

// queue is a heap with the best entry on top.
type queue []entry

func (q *queue) Len() int           { return len(*q) }
func (q *queue) Less(i, j int) bool { return byScore((*q)[i], (*q)[j]) < 0 }
func (q *queue) Swap(i, j int)      { (*q)[i], (*q)[j] = (*q)[j], (*q)[i] }
func (q *queue) Push(e any)         { *q = append(*q, e.(entry)) }

// Pop returns nothing, because boxing the entry would allocate. Use next.
func (q *queue) Pop() any {
	*q = (*q)[:len(*q)-1]
	return nil
}

func (q *queue) next() entry {
	best := (*q)[0]
	heap.Pop(q)
	return best
}

// tally counts a page's items by category and by author. A map is nil where there is no limit.
type tally struct {
	categories, authors map[string]int
}

// newTally starts with the placed items, which count towards the limits but are not bound by them.
func newTally(limits spec.Diversity, page places) tally {
	var t tally
	if limits.Category > 0 {
		t.categories = make(map[string]int, len(page.slots))
	}
	if limits.Author > 0 {
		t.authors = make(map[string]int, len(page.slots))
	}
	for _, placed := range page.slots {
		if placed != nil {
			t.admit(&placed.Candidate, spec.Diversity{})
		}
	}
	return t
}

// admit counts c, unless that would break a limit.
func (t tally) admit(c *Candidate, limits spec.Diversity) bool {
	if limits.Author > 0 && t.authors[c.Author] >= limits.Author {
		return false
	}
	if limits.Category > 0 && slices.ContainsFunc(c.Categories, func(name string) bool { return t.categories[name] >= limits.Category }) {
		return false
	}
	if t.authors != nil && c.Author != "" {
		t.authors[c.Author]++
	}
	if t.categories != nil {
		for i, name := range c.Categories {
			if name != "" && !slices.Contains(c.Categories[:i], name) {
				t.categories[name]++
			}
		}
	}
	return true
}
