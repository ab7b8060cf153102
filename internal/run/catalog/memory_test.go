package catalog_test

import (
	"slices"
	"testing"
	"time"

	"feeder/internal/run/catalog"
)

// A remembered catalog is changed as its store does, under a clock that only ever goes back.
type remembered struct {
	catalog.Catalog
	t      *testing.T
	memory *catalog.Memory
	turn   catalog.FencingToken
	clock  time.Time
}

func newRemembered(t *testing.T) *remembered {
	t.Helper()
	return &remembered{t: t, clock: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)}
}

func (r *remembered) switches(change func() error) {
	r.t.Helper()
	was := r.live()
	if err := change(); err != nil {
		r.t.Fatal(err)
	}
	if left := r.Find(was); left != nil && r.live() != was {
		left.LeftAt = r.SwitchTime(r.clock)
	}
	r.clock = r.clock.Add(-time.Second)
}

func (r *remembered) live() string {
	if v := r.Newest(catalog.Live); v != nil {
		return v.ID
	}
	return ""
}

func (r *remembered) commit(id string) {
	r.t.Helper()
	r.turn++
	r.switches(func() error {
		return r.Begin(catalog.Version{ID: id, Turn: r.turn, Base: r.Generation, Origin: catalog.Origin{Content: id}})
	})
	r.switches(func() error { return r.Record(id, r.turn, catalog.Review{}) })
	r.switches(func() error {
		return r.Commit(catalog.Commit{Version: id, Turn: r.turn, Approved: true, By: catalog.Author{Run: id}}, r.SwitchTime(r.clock))
	})
}

func (r *remembered) publish(id string) {
	r.t.Helper()
	r.commit(id)
	r.switches(func() error { return r.Settle(id, 2) })
}

func (r *remembered) switchBack(turn catalog.FencingToken) {
	r.t.Helper()
	r.switches(func() error { r.Discard(r.live(), turn); return nil })
}

func (r *remembered) rollBack(to string) {
	r.t.Helper()
	r.switches(func() error {
		return r.Rollback(catalog.Rollback{To: to, Generation: r.Generation, Request: r.clock.String()})
	})
}

func (r *remembered) dump() catalog.Catalog {
	c := r.Catalog
	c.Versions = slices.Clone(c.Versions)
	return c
}

func (r *remembered) expect(live string, behind bool) {
	r.t.Helper()
	if r.live() != live || r.Behind(r.memory) != behind {
		r.t.Fatalf("%q is live and behind is %v, want %q and %v", r.live(), r.Behind(r.memory), live, behind)
	}
}

func TestOnlyACatalogThatLostASwitchIsBehind(t *testing.T) {
	r := newRemembered(t)
	var (
		dumps    []catalog.Catalog
		memories []*catalog.Memory
	)
	for _, step := range []func(){
		func() {},
		func() { r.publish("a") },
		func() { r.publish("b") },
		func() { r.rollBack("a") },
		func() { r.publish("c") },
		func() { r.publish("d") },
	} {
		step()
		r.memory = r.Memory(r.memory)
		dumps, memories = append(dumps, r.dump()), append(memories, r.memory)
	}
	for i, dump := range dumps {
		for j, memory := range memories {
			if got := dump.Behind(memory); got != (i < j) {
				t.Errorf("the catalog after step %d, beside the memory after step %d: behind is %v", i, j, got)
			}
		}
	}
}

func TestRestoreOutlastsAnApprovalThatIsSwitchedBack(t *testing.T) {
	r := newRemembered(t)
	r.publish("a")
	r.publish("b")
	dump := r.dump()
	r.rollBack("a")
	r.memory = r.Memory(nil)
	r.Catalog, r.clock = dump, r.clock.Add(time.Hour)
	r.expect("b", true)

	r.commit("c")
	r.memory = r.Memory(r.memory)
	r.expect("c", false)
	r.switchBack(r.turn)
	r.memory = r.Memory(r.memory)
	r.expect("b", true)
}

func TestLaterTurnSwitchesBackToTheLastConfirmedVersion(t *testing.T) {
	r := newRemembered(t)
	r.publish("a")
	r.commit("b")
	r.commit("c")
	r.commit("d")
	r.switchBack(r.turn - 1)
	r.expect("d", false)
	r.switchBack(r.turn + 1)
	r.expect("a", false)

	r.commit("e")
	r.Unconfirmed = nil // as in a catalog that names no authors
	r.switchBack(r.turn + 1)
	r.expect("e", false)
}
