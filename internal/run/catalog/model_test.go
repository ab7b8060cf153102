package catalog_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"feeder/internal/run/catalog"
)

// A call is a change with what its caller knew. Any call may come again at any later time.
type call struct {
	verb, id   string
	turn       catalog.FencingToken
	generation int64
	do         change
}

// world interleaves runs and operators, each a queue of calls.
type world struct {
	*rand.Rand
	catalog *catalog.Catalog
	keep    int
	turn    catalog.FencingToken
	actors  [][]call
	made    []call
	// unsettled counts the commits since the last one that was confirmed.
	unsettled int
}

func (w *world) newActor() (calls []call) {
	w.turn++
	c, turn := w.catalog, w.turn
	id := fmt.Sprintf("%c%d", 'a'+w.IntN(3), turn)
	add := func(verb string, do change) { calls = append(calls, call{verb, id, turn, c.Generation, do}) }
	switch kind := w.IntN(6); {
	case kind == 0 && len(c.Versions) > 0:
		id = c.Versions[w.IntN(len(c.Versions))].ID
		add("rollback", rollback(id, c.Generation, fmt.Sprint("request", turn)))
		return calls
	case kind <= 2 && c.Newest(catalog.Held) != nil:
		id = c.Newest(catalog.Held).ID
		add("approve", approve(id, turn))
	default:
		if unfinished := c.Newest(catalog.Loading); unfinished != nil && w.IntN(2) == 0 {
			id = unfinished.ID
		}
		add("begin", beginAt(id, turn, c.Generation))
		if w.IntN(3) == 0 {
			add("record", hold(id, turn))
		} else {
			add("record", pass(id, turn))
		}
		add("commit", commit(id, turn))
	}
	switch w.IntN(8) {
	case 0: // the run dies
		return calls[:1+w.IntN(len(calls))]
	case 1, 2:
		calls = calls[:1+w.IntN(len(calls))]
		add("discard", discard(id, turn))
	default:
		add("settle", settle(id, w.keep))
	}
	return calls
}

func (w *world) next() call {
	if len(w.made) > 0 && w.IntN(5) == 0 {
		return w.made[len(w.made)-1-w.IntN(min(len(w.made), 12))]
	}
	if len(w.actors) == 0 || w.IntN(8) == 0 {
		w.actors = append(w.actors, w.newActor())
	}
	i := w.IntN(len(w.actors))
	next := w.actors[i][0]
	if w.actors[i] = w.actors[i][1:]; len(w.actors[i]) == 0 {
		w.actors = slices.Delete(w.actors, i, i+1)
	}
	w.made = append(w.made, next)
	return next
}

func count(c *catalog.Catalog, states ...catalog.State) (n int) {
	for _, v := range c.Versions {
		if slices.Contains(states, v.State) {
			n++
		}
	}
	return n
}

func content(v *catalog.Version) string {
	if v == nil {
		return ""
	}
	return v.Origin.Content
}

// step makes a call and returns whether it switched, and the invariants that it broke.
func (w *world) step(k call) (switched bool, broken []string) {
	before, after := clone(w.catalog), w.catalog
	err := k.do(after)
	retried := clone(after)
	retryErr := k.do(retried)

	was, live := before.Newest(catalog.Live), after.Newest(catalog.Live)
	switched = idOf(was) != idOf(live)
	publishing := switched && (k.verb == "commit" || k.verb == "approve")
	if publishing {
		w.unsettled++
	} else if k.verb == "settle" && before.Pending != nil && err == nil {
		w.unsettled = 0
	}
	require := func(holds bool, invariant string) {
		if !holds {
			broken = append(broken, invariant)
		}
	}
	require(count(after, catalog.Live) <= 1 && count(after, catalog.Held) <= 1, "at most one is live, and one held")
	require(switched == (after.Generation != before.Generation) && after.Generation >= before.Generation, "the generation rises with each switch, and only then")
	require(after.Turn >= before.Turn, "turns never go back")
	require(err == nil || reflect.DeepEqual(before, after), "a failed change leaves the catalog as it was")
	require((err == nil) == (retryErr == nil) && reflect.DeepEqual(after, retried), "a retry has the same result")
	require(!switched || k.verb == "rollback" || k.turn >= before.Turn, "a stale turn never switches")
	require(!switched || k.verb == "discard" || k.generation == before.Generation, "a stale generation never switches")
	if publishing {
		state := before.Find(k.id).State
		require(state == catalog.Ready && !before.Paused || state != catalog.Loading && k.verb == "approve", "only checks or approval publish")
	}
	require(!before.Paused || after.Paused || k.verb == "approve" && switched, "a pause holds until approval")
	require(k.verb != "rollback" || !switched || after.Paused && live.ID == k.id, "a rollback pauses on its target")
	if k.verb != "rollback" && content(was) == content(live) {
		require(content(before.Previous()) == content(after.Previous()), "repeats and failures keep the rollback target")
	}
	if k.verb == "discard" && switched {
		require(idOf(live) == before.Pending.From, "switching back restores what was live")
	}
	require(count(after, catalog.Live, catalog.Standby, catalog.Withdrawn) <= 1+w.keep+w.unsettled, "kept versions are bounded")
	require(count(after, catalog.Loading, catalog.Ready) <= 2, "candidates are bounded")
	return switched, broken
}

func TestInvariantsHoldUnderAnyInterleaving(t *testing.T) {
	switches := map[string]int{}
	for seed := range uint64(200) {
		w := world{Rand: rand.New(rand.NewPCG(seed, 0)), catalog: new(catalog.Catalog), keep: 1 + int(seed%3)}
		var trace []string
		for range 150 {
			k := w.next()
			switched, broken := w.step(k)
			trace = append(trace, fmt.Sprintf("%s %s, turn %d: %s", k.verb, k.id, k.turn, describe(w.catalog)))
			if broken != nil {
				t.Fatalf("seed %d breaks %q after:\n%s", seed, broken, strings.Join(trace[max(len(trace)-15, 0):], "\n"))
			}
			if switched {
				switches[k.verb]++
			}
			if retired := w.catalog.Newest(catalog.Retired); retired != nil && w.IntN(2) == 0 {
				w.catalog.Forget(retired.ID)
			}
		}
	}
	for _, verb := range []string{"commit", "approve", "discard", "rollback"} {
		if switches[verb] < 50 {
			t.Errorf("only %d switches by %s: the model no longer reaches it", switches[verb], verb)
		}
	}
}
