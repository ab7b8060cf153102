package rule

import (
	"iter"
	"slices"
	"time"
)

// Set is the rules in force at one moment, in or out of their times. It never changes.
// Of a group that is short of its size, only the takedowns are in it.
type Set struct {
	// Revision is the store's, and ConfirmedAt the time, when the set was last known to match it.
	Revision    int64
	ConfirmedAt time.Time
	// Lag is how long before ConfirmedAt the store was last known to have all of its topic. It is 0 without a topic.
	Lag time.Duration
	// Covers is the time up to which the last applied snapshot has its source's rules. It is zero with a topic.
	Covers time.Time
	// Reconciled says that a whole snapshot has gone into the set. Without one, rules may be missing.
	Reconciled bool

	rules          table[*Rule]
	items, authors table[[]ban]
	promotions     promotions
	authorTimes    calendar
	// edition is shared by the sets that a Builder makes with no change in between.
	edition *byte
}

// CurrentAt returns the time up to which the set is known to have every change. The rules' age counts from it.
func (s *Set) CurrentAt() time.Time {
	if !s.Covers.IsZero() && s.Covers.Before(s.SyncedAt()) {
		return s.Covers
	}
	return s.SyncedAt()
}

// SyncedAt is CurrentAt for the changes that should arrive within seconds: those in the store, and in its topic.
func (s *Set) SyncedAt() time.Time { return s.ConfirmedAt.Add(-s.Lag) }

// SameRules reports whether two sets are sure to hold the same rules. Equal revisions do not
// tell that, because a store that has lost its last writes uses their revisions again.
func (s *Set) SameRules(other *Set) bool { return s.edition != nil && s.edition == other.edition }

// NewSet returns the set of some rules. Of those that share an id, the last counts.
func NewSet(rules []Rule) *Set {
	var b Builder
	latest := make(map[string]*Rule, len(rules))
	for _, r := range rules {
		next := &r
		if r.Deleted {
			next = nil
		}
		b.Replace(latest[r.ID], next)
		latest[r.ID] = next
	}
	return b.Build()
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
	applies := func(b ban) bool { return b.covers(now, scene) }
	byItem, _ := s.items.get(item)
	byAuthor, _ := s.authors.get(author)
	return slices.ContainsFunc(byItem, applies) || slices.ContainsFunc(byAuthor, applies)
}

// BlocksAuthors reports whether any rule that blocks an author is active.
func (s *Set) BlocksAuthors(scene string, now time.Time) bool {
	return s.authorTimes.covers(now, scene)
}
