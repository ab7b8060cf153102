package rule

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sort"
	"time"
)

// promotions finds pins, inserts and boosts without a look at all of them.
type promotions struct {
	// byItem has each item's rules, and placements all pins and inserts, the newest first.
	byItem     table[[]*Rule]
	placements []*Rule
	// pins and inserts are by position, and then the newest first.
	pins, inserts []*Rule
}

func newestFirst(a, b *Rule) int {
	return cmp.Or(b.UpdatedAt.Compare(a.UpdatedAt), cmp.Compare(a.ID, b.ID))
}

// promoter makes each promotions from the last.
type promoter struct {
	last   promotions
	byItem draft[[]*Rule]
	// changed has the items whose rules have changed since last, each with the rules that were added.
	changed map[string][]*Rule
	// placed has the pins and inserts by id, and moved says that they have changed since last.
	placed map[string]*Rule
	moved  bool
}

func (p *promoter) change(r *Rule, added bool) {
	if p.changed == nil {
		p.changed = map[string][]*Rule{}
	}
	if p.placed == nil {
		p.placed = map[string]*Rule{}
	}
	rules := p.changed[r.Item]
	if added {
		rules = append(rules, r)
	}
	p.changed[r.Item] = rules
	if r.Action == Boost {
		return
	}
	p.moved = true
	if added {
		p.placed[r.ID] = r
	} else {
		delete(p.placed, r.ID)
	}
}

// build takes the rules that are in force, by id.
func (p *promoter) build(shown table[*Rule]) promotions {
	gone := func(r *Rule) bool {
		current, _ := shown.get(r.ID)
		return current != r
	}
	for item, added := range p.changed {
		before, _ := p.byItem.get(item)
		rules := slices.DeleteFunc(slices.Concat(before, added), gone)
		slices.SortFunc(rules, newestFirst)
		if len(rules) == 0 {
			p.byItem.unset(item)
		} else {
			p.byItem.set(item, slices.Compact(rules))
		}
	}
	if p.moved {
		all := slices.SortedFunc(maps.Values(p.placed), newestFirst)
		p.last = promotions{placements: all, pins: byPosition(all, Pin), inserts: byPosition(all, Insert)}
	}
	p.last.byItem = p.byItem.freeze()
	p.changed, p.moved = nil, false
	return p.last
}

func byPosition(all []*Rule, action Action) []*Rule {
	rules := slices.DeleteFunc(slices.Clone(all), func(r *Rule) bool { return r.Action != action })
	slices.SortStableFunc(rules, func(a, b *Rule) int { return cmp.Compare(a.Position, b.Position) })
	return rules
}

func active(rules []*Rule, scene string, now time.Time) iter.Seq[*Rule] {
	return func(yield func(*Rule) bool) {
		for _, r := range rules {
			if r.scope().covers(now, scene) && !yield(r) {
				return
			}
		}
	}
}

// Placements yields the active pins and inserts: the newest first, and then by id. The caller must not change them.
func (s *Set) Placements(scene string, now time.Time) iter.Seq[*Rule] {
	return active(s.promotions.placements, scene, now)
}

// Promoting yields an item's active pins, inserts and boosts, in the same order. The caller must not change them.
func (s *Set) Promoting(item, scene string, now time.Time) iter.Seq[*Rule] {
	rules, _ := s.promotions.byItem.get(item)
	return active(rules, scene, now)
}

// Page is Count places of a feed, after the first Offset.
type Page struct{ Offset, Count int }

// Wants reports whether a rule asks for a place on the page. A pin does so also once the feed has passed its position.
func (p Page) Wants(r *Rule) bool {
	return r.Position <= p.Offset+p.Count && (r.Action == Pin || r.Action == Insert && r.Position > p.Offset)
}

// OnPage returns the active rules that a page Wants: pins and then inserts, each by position and then the newest first.
// The caller must not change them.
func (s *Set) OnPage(page Page, scene string, now time.Time) []*Rule {
	upTo := func(rules []*Rule, position int) int {
		return sort.Search(len(rules), func(i int) bool { return rules[i].Position > position })
	}
	pins, inserts, end := s.promotions.pins, s.promotions.inserts, page.Offset+page.Count
	wanted := slices.Collect(active(pins[:upTo(pins, end)], scene, now))
	return slices.AppendSeq(wanted, active(inserts[upTo(inserts, page.Offset):upTo(inserts, end)], scene, now))
}
