package rulestore_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"feeder/internal/kind/rule"
	"feeder/internal/kind/rule/ruleinput"
)

// oracle is the rules of docs/reference/rules.md, for stamps that all differ and snapshots that state their time.
type oracle struct {
	rules   map[string]rule.Rule
	removed map[string]bool
	floor   time.Time
}

func (o *oracle) change(r rule.Rule) {
	if r.UpdatedAt.After(o.rules[r.ID].UpdatedAt) {
		o.rules[r.ID], o.removed[r.ID] = r, false
	}
}

func (o *oracle) reconcile(snap ruleinput.Snapshot) {
	if snap.AsOf.Before(o.floor) {
		return
	}
	o.floor = snap.AsOf
	for id, r := range o.rules {
		if !r.Deleted && r.UpdatedAt.Before(snap.AsOf) {
			o.removed[id] = true
		}
	}
	for r := range snap.Rules.All() {
		o.change(r)
		if o.removed[r.ID] {
			o.rules[r.ID], o.removed[r.ID] = r, false
		}
	}
}

func (o *oracle) items() string {
	var items []string
	for id, r := range o.rules {
		if !r.Deleted && !o.removed[id] {
			items = append(items, r.Item)
		}
	}
	slices.Sort(items)
	return strings.Join(items, " ")
}

// reconcileAndApprove agrees to lift the blocks that only the stream has listed.
func (f *fixture) reconcileAndApprove(snap ruleinput.Snapshot) {
	f.t.Helper()
	if report := f.reconcile(snap); report.OnlyLiftsHeld {
		_, err := f.Approve(f.t.Context(), report.HeldID, 0, nil)
		f.must(err)
	}
}

func TestStoreAndReaderMatchAnOracleUnderLossRepeatsAndStaleSnapshots(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			f, random := open(t).lenient(), rand.New(rand.NewPCG(seed, 1))
			w, truth := f.watch(time.Hour), map[string]rule.Rule{}
			model := oracle{rules: map[string]rule.Rule{}, removed: map[string]bool{}}
			var log []rule.Change
			var taken []ruleinput.Snapshot
			recent := func(n, span int) int { return max(0, n-1-random.IntN(span)) }
			for tick := 1; tick <= 120; tick++ {
				id := fmt.Sprint("r", random.IntN(8))
				r := []rule.Rule{block(id, tick), in(fmt.Sprint(tick%2), 0, pin(id, tick)), gone(id, tick)}[random.IntN(3)]
				truth[id] = r
				if r.Deleted {
					delete(truth, id)
				}
				log = append(log, rule.Change{Rule: r, Offset: int64(tick)})
				taken = append(taken, snapshot(tick+1, slices.Collect(maps.Values(truth))...))
				if random.IntN(5) == 0 {
					snap := taken[recent(tick, 15)]
					f.reconcileAndApprove(snap)
					model.reconcile(snap)
				} else {
					batch := []rule.Change{log[recent(tick, 4)], log[recent(tick, 40)]}
					f.apply(batch...)
					model.change(batch[0].Rule)
					model.change(batch[1].Rule)
				}
				f.has(model.items())
				sees(t, w, model.items())
			}
			f.reconcileAndApprove(taken[len(taken)-1])
			sees(t, w, (&oracle{rules: truth}).items())
		})
	}
}
