package rule

import (
	"iter"
	"slices"
	"sort"
	"time"
)

// calendar is the union of many scopes: for each scene, times that do not overlap, in order.
type calendar map[string][]scope

func newCalendar(scopes iter.Seq[scope]) calendar {
	c := calendar{}
	for _, s := range slices.SortedFunc(scopes, func(a, b scope) int { return a.starts.Compare(b.starts) }) {
		spans := c[s.scene]
		switch last := len(spans) - 1; {
		case !s.covers(s.starts, s.scene): // It ends before it starts.
		case last < 0 || !spans[last].covers(s.starts, s.scene):
			c[s.scene] = append(spans, s)
		case s.ends.IsZero() || !spans[last].ends.IsZero() && s.ends.After(spans[last].ends):
			spans[last].ends = s.ends
		}
	}
	return c
}

func (c calendar) covers(t time.Time, scene string) bool {
	for _, spans := range [...][]scope{c[""], c[scene]} {
		next := sort.Search(len(spans), func(i int) bool { return spans[i].starts.After(t) })
		if next > 0 && spans[next-1].covers(t, scene) {
			return true
		}
	}
	return false
}
