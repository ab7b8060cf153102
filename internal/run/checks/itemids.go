package checks

import (
	"fmt"
	"slices"
	"strings"
)

// MaxItems is how many item ids a version of lists keeps, to know their form by.
const MaxItems = 100

// shortList is the number of ids below which one sort of item may leave a list overnight.
const shortList = 50

// distinguished returns the first of ids with a trait that most of them have, and none of others.
func distinguished(ids, others []string) (id string, found bool) {
	own, theirs := formOf(ids).traits, formOf(others).traits
	for _, id := range ids {
		for _, trait := range traits(id) {
			if 2*own[trait] > len(ids) && theirs[trait] == 0 {
				return id, true
			}
		}
	}
	return "", false
}

// respelt reports whether most live ids have given way to one that contains them, or that they contain, in any case.
func respelt(live, now []string) bool {
	var count int
	for _, id := range live {
		related := func(other string) bool {
			a, b := strings.ToLower(id), strings.ToLower(other)
			return strings.Contains(a, b) || strings.Contains(b, a)
		}
		if !slices.Contains(now, id) && slices.ContainsFunc(now, related) {
			count++
		}
	}
	return 2*count > len(live)
}

// changeOfForm describes how a sample of ids is written differently from one of the live ids, or returns "".
// Other ids of the same form are no change: a list of trending items may well be all new.
func changeOfForm(live, now []string) string {
	if len(live) == 0 || len(now) == 0 {
		return ""
	}
	was, lost := distinguished(live, now)
	is, gained := distinguished(now, live)
	// A few names can differ in a trait by chance.
	ids := min(len(live), len(now))
	few := ids < fewRows
	// So can a short list of several sorts of item. An id that has stayed shows that its form has.
	stayed := slices.ContainsFunc(live, func(id string) bool { return slices.Contains(now, id) })
	mayBeChance := few || ids < shortList && stayed
	if !lost && !gained || mayBeChance && !respelt(live, now) {
		return ""
	}
	if !lost {
		was = live[0]
	}
	if !gained {
		is = now[0]
	}
	return fmt.Sprintf("ids such as %.60q, where live ones are such as %.60q", is, was)
}

// itemForm checks that the items of lists are still named as their readers know them.
func (e *evaluation) itemForm() {
	live, now := e.live.Profile.Items, e.load.Items
	if len(live) == 0 || len(now) == 0 {
		return
	}
	f := Finding{Check: "id_form", Expected: "item ids in the live form", Found: "item ids in the live form"}
	if change := changeOfForm(live, now); change != "" {
		f.Found, f.Failed = change, true
	}
	e.add(f)
}
