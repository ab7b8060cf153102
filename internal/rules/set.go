package rules

import (
	"iter"
	"slices"
	"time"
)

// Set is the rules in force at one moment, in or out of their times. It never changes.
// The members of a group that is short of its size are not in it.
type Set struct {
	// Revision is the store's, and ConfirmedAt the time, when the set was last known to match it.
	Revision    int64
	ConfirmedAt time.Time
	// Reconciled says that a whole snapshot has gone into the set. Without one, rules may be missing.
	Reconciled bool

	rules          table[*Rule]
	items, authors table[[]ban]
}

// ban counts the takedowns of one target that have the same scope.
type ban struct {
	scope
	rules int
}

// Len returns the number of rules.
func (s *Set) Len() int { return s.rules.size }

// Get returns the rule with an id.
func (s *Set) Get(id string) (Rule, bool) {
	if r, found := s.rules.get(id); found {
		return *r, true
	}
	return Rule{}, false
}

// All yields the rules in no set order.
func (s *Set) All() iter.Seq[Rule] {
	return func(yield func(Rule) bool) {
		if s.Len() == 0 {
			return
		}
		for _, shard := range s.rules.shards {
			for _, r := range shard {
				if !yield(*r) {
					return
				}
			}
		}
	}
}

// Blocks reports whether an active rule blocks the item or its author, which is empty if unknown.
func (s *Set) Blocks(item, author, scene string, now time.Time) bool {
	active := func(b ban) bool { return b.covers(now, scene) }
	byItem, _ := s.items.get(item)
	byAuthor, _ := s.authors.get(author)
	return slices.ContainsFunc(byItem, active) || slices.ContainsFunc(byAuthor, active)
}

// HasAuthorBlocks reports whether any rule blocks an author, in any scene and at any time.
func (s *Set) HasAuthorBlocks() bool { return s.authors.size > 0 }

// builder makes each Set from the last, in time that depends on what changed.
type builder struct {
	rules          draft[*Rule]
	items, authors draft[[]ban]
	groups         map[string]*group
	// touched has the groups that have changed since the last Set.
	touched map[string]*group
}

type group struct {
	members map[string]*Rule
	// sizes counts the members that state each size.
	sizes map[int]int
	shown bool
	// joined has the members that are new since the last Set.
	joined []string
}

// replace takes a rule's old state and its new one. Either is nil for none.
func (b *builder) replace(old, next *Rule) {
	if old != nil {
		b.hide(old.ID)
		if old.Group != "" {
			g := b.touch(old.Group)
			delete(g.members, old.ID)
			if g.sizes[old.GroupSize]--; g.sizes[old.GroupSize] == 0 {
				delete(g.sizes, old.GroupSize)
			}
		}
	}
	switch {
	case next == nil:
	case next.Group == "":
		b.show(next)
	default:
		g := b.touch(next.Group)
		g.members[next.ID], g.joined = next, append(g.joined, next.ID)
		g.sizes[next.GroupSize]++
	}
}

func (b *builder) touch(name string) *group {
	if b.groups == nil {
		b.groups = map[string]*group{}
	}
	if b.touched == nil {
		b.touched = map[string]*group{}
	}
	if b.groups[name] == nil {
		b.groups[name] = &group{members: map[string]*Rule{}, sizes: map[int]int{}}
	}
	b.touched[name] = b.groups[name]
	return b.groups[name]
}

func (b *builder) build() Set {
	for name, g := range b.touched {
		if b.settle(g); len(g.members) == 0 {
			delete(b.groups, name)
		}
	}
	b.touched = nil
	return Set{rules: b.rules.freeze(), items: b.items.freeze(), authors: b.authors.freeze()}
}

// settle shows a group if it has as many members as any of them states, and otherwise hides it.
func (b *builder) settle(g *group) {
	complete := true
	for size := range g.sizes {
		complete = complete && len(g.members) >= size
	}
	switch {
	case complete && g.shown:
		for _, id := range g.joined {
			if r := g.members[id]; r != nil {
				b.show(r)
			}
		}
	case complete:
		for _, r := range g.members {
			b.show(r)
		}
	case g.shown:
		for id := range g.members {
			b.hide(id)
		}
	}
	g.shown, g.joined = complete, nil
}

func (b *builder) show(r *Rule) {
	b.hide(r.ID)
	b.rules.set(r.ID, r)
	b.index(r, 1)
}

func (b *builder) hide(id string) {
	if r, shown := b.rules.get(id); shown {
		b.rules.unset(id)
		b.index(r, -1)
	}
}

func (b *builder) index(r *Rule, by int) {
	if !r.IsTakedown() {
		return
	}
	index, target := &b.items, r.Item
	if r.Action == BlockAuthor {
		index, target = &b.authors, r.Author
	}
	bans, _ := index.get(target)
	bans = slices.Clone(bans)
	switch i := slices.IndexFunc(bans, func(other ban) bool { return other.scope == r.scope() }); {
	case i < 0:
		bans = append(bans, ban{r.scope(), by})
	case bans[i].rules+by == 0:
		bans = slices.Delete(bans, i, i+1)
	default:
		bans[i].rules += by
	}
	if len(bans) == 0 {
		index.unset(target)
	} else {
		index.set(target, bans)
	}
}
