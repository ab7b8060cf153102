package rule

import (
	"maps"
	"slices"
)

// Builder makes each Set from the last, in time that depends on what changed. Its zero value is empty.
type Builder struct {
	rules          draft[*Rule]
	items, authors draft[[]ban]
	groups         map[string]*group
	// touched has the groups that have changed since the last Set.
	touched map[string]*group

	promoted promoter
	// authorScopes counts the author blocks that have each scope.
	authorScopes map[scope]int
	// authorTimes is made from those, and is nil once they have changed.
	authorTimes calendar
	// edition is nil once any rule has changed.
	edition *byte
}

type group struct {
	members map[string]*Rule
	// sizes counts the members that state each size.
	sizes map[int]int
	shown bool
	// joined has the members that are new since the last Set.
	joined []string
}

// Replace takes a rule's old state and its new one. Either is nil for none, and neither may change later.
func (b *Builder) Replace(old, next *Rule) {
	b.edition = nil
	if old != nil {
		b.hide(old.ID)
		if old.Group != "" {
			g := b.touch(old.Group)
			delete(g.members, old.ID)
			g.sizes[old.GroupSize]--
			if g.sizes[old.GroupSize] == 0 {
				delete(g.sizes, old.GroupSize)
			}
		}
	}
	if next == nil {
		return
	}
	if !next.Waits() {
		b.show(next)
	}
	if next.Group != "" {
		g := b.touch(next.Group)
		g.members[next.ID], g.joined = next, append(g.joined, next.ID)
		g.sizes[next.GroupSize]++
	}
}

func (b *Builder) touch(name string) *group {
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

// Build returns the rules as they are. Later changes do not reach the set.
func (b *Builder) Build() *Set {
	for name, g := range b.touched {
		b.settle(g)
		if len(g.members) == 0 {
			delete(b.groups, name)
		}
	}
	b.touched = nil
	if b.authorTimes == nil && len(b.authorScopes) > 0 {
		b.authorTimes = newCalendar(maps.Keys(b.authorScopes))
	}
	if b.edition == nil {
		b.edition = new(byte)
	}
	return &Set{
		rules: b.rules.freeze(), items: b.items.freeze(), authors: b.authors.freeze(),
		promotions: b.promoted.build(b.rules.table), authorTimes: b.authorTimes, edition: b.edition,
	}
}

// settle shows a group if it has as many members as any of them states, and otherwise hides those that wait.
func (b *Builder) settle(g *group) {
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
		for id, r := range g.members {
			if r.Waits() {
				b.hide(id)
			}
		}
	}
	g.shown, g.joined = complete, nil
}

func (b *Builder) show(r *Rule) {
	b.hide(r.ID)
	b.rules.set(r.ID, r)
	b.index(r, 1)
}

func (b *Builder) hide(id string) {
	if r, shown := b.rules.get(id); shown {
		b.rules.unset(id)
		b.index(r, -1)
	}
}

func (b *Builder) index(r *Rule, by int) {
	if !r.IsTakedown() {
		b.promoted.change(r, by > 0)
		return
	}
	index, target := &b.items, r.Item
	if r.Action == BlockAuthor {
		index, target = &b.authors, r.Author
		b.countAuthorScope(r.scope(), by)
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

func (b *Builder) countAuthorScope(s scope, by int) {
	if b.authorScopes == nil {
		b.authorScopes = map[scope]int{}
	}
	before := len(b.authorScopes)
	if b.authorScopes[s] += by; b.authorScopes[s] == 0 {
		delete(b.authorScopes, s)
	}
	if len(b.authorScopes) != before {
		b.authorTimes = nil
	}
}
