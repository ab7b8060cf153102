package blend

import (
	"cmp"
	"slices"

	"feeder/serving/api"
)

// places is a page with only its pins and inserts.
type places struct {
	// slots follows the page, and is nil where a ranked item goes. There are free of those.
	slots []*Placed
	free  int
	// held has the ids that are placed on this page or a later one, and so are not ranked here.
	held map[string]bool
}

func isPin(p *Placed) bool { return p.Source != api.SourceInsert }

func place(in Input) places {
	page := places{slots: make([]*Placed, in.Count), free: in.Count}
	if len(in.Placed) == 0 {
		return page
	}
	page.held = make(map[string]bool, len(in.Placed))
	var later []string
	for _, p := range byPrecedence(in.Placed) {
		passed := p.Position <= in.Offset
		if page.held[p.ID] || passed && !isPin(p) {
			continue
		}
		slot := 0
		if !passed {
			slot = p.Position - in.Offset - 1
		}
		onLaterPage := slot >= in.Count
		for slot < in.Count && page.slots[slot] != nil {
			slot++
		}
		switch {
		case slot < in.Count:
			page.slots[slot], page.held[p.ID] = p, true
			page.free--
		// A pin that is crowded off this page leads the next. An insert has lost its place for good.
		case onLaterPage || isPin(p):
			later = append(later, p.ID)
		}
	}
	for _, id := range later {
		page.held[id] = true
	}
	return page
}

// Room returns how many places pins and inserts leave on a page, and the ids that cannot be ranked
// into them, as they are placed on this page or a later one. It does not read in.Ranked.
func Room(in Input) (free int, held map[string]bool) {
	page := place(in)
	return page.free, page.held
}

// byPrecedence puts pins before inserts, and each by position.
func byPrecedence(placed []Placed) []*Placed {
	order := make([]*Placed, len(placed))
	for i := range placed {
		order[i] = &placed[i]
	}
	slices.SortStableFunc(order, func(a, b *Placed) int {
		switch {
		case isPin(a) == isPin(b):
			return cmp.Compare(a.Position, b.Position)
		case isPin(a):
			return -1
		default:
			return 1
		}
	})
	return order
}

// fill puts ranked items, best first, in the free slots, and closes the gaps if they run out.
// A placed item takes the score above it, or at the top the first score below.
func (p places) fill(ranked []Candidate) []Candidate {
	if p.free == len(p.slots) {
		return ranked
	}
	items := make([]Candidate, 0, len(p.slots)-p.free+len(ranked))
	var score float64
	if len(ranked) > 0 {
		score = ranked[0].Score
	}
	for _, placed := range p.slots {
		switch {
		case placed != nil:
			item := placed.Candidate
			item.Score, item.Boost, item.Bonus = score, 0, 0
			items = append(items, item)
		case len(ranked) > 0:
			items, score, ranked = append(items, ranked[0]), ranked[0].Score, ranked[1:]
		}
	}
	return items
}
