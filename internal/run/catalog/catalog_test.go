package catalog_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"feeder/internal/fault"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
)

var (
	noon   = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	failed = catalog.Review{Failed: checks.Findings{{Check: "row_count.min", Failed: true}}}
)

// A change acts on a catalog. A version's content is its id's first letter, so b2 repeats b1.
// What follows a dash in the id is the name of its embedding space.
type change func(*catalog.Catalog) error

func beginAt(id string, turn catalog.FencingToken, base int64) change {
	return func(c *catalog.Catalog) error {
		v := catalog.Version{ID: id, Turn: turn, Base: base, Origin: catalog.Origin{Content: id[:1]}}
		_, v.Vector.Space.Name, _ = strings.Cut(id, "-")
		return c.Begin(v)
	}
}

func begin(id string, turn catalog.FencingToken) change {
	return func(c *catalog.Catalog) error { return beginAt(id, turn, c.Generation)(c) }
}

func pass(id string, turn catalog.FencingToken) change {
	return func(c *catalog.Catalog) error { return c.Record(id, turn, catalog.Review{}) }
}

func hold(id string, turn catalog.FencingToken) change {
	return func(c *catalog.Catalog) error { return c.Record(id, turn, failed) }
}

func commit(id string, turn catalog.FencingToken) change {
	return func(c *catalog.Catalog) error { return c.Commit(catalog.Commit{Version: id, Turn: turn}, noon) }
}

func approve(id string, turn catalog.FencingToken) change {
	return func(c *catalog.Catalog) error {
		return c.Commit(catalog.Commit{Version: id, Turn: turn, Approved: true}, noon)
	}
}

func discard(id string, turn catalog.FencingToken) change {
	return func(c *catalog.Catalog) error {
		c.Discard(id, turn)
		return nil
	}
}

func settle(id string, keep int) change {
	return func(c *catalog.Catalog) error { return c.Settle(id, keep) }
}

func rollback(to string, generation int64, request string) change {
	return func(c *catalog.Catalog) error {
		return c.Rollback(catalog.Rollback{To: to, Generation: generation, Request: request})
	}
}

func forget(id string) change {
	return func(c *catalog.Catalog) error {
		c.Forget(id)
		return nil
	}
}

func all(changes ...change) change {
	return func(c *catalog.Catalog) error {
		for _, next := range changes {
			if err := next(c); err != nil {
				return err
			}
		}
		return nil
	}
}

func ready(id string, turn catalog.FencingToken) change { return all(begin(id, turn), pass(id, turn)) }
func held(id string, turn catalog.FencingToken) change  { return all(begin(id, turn), hold(id, turn)) }

func unconfirmed(id string, turn catalog.FencingToken) change {
	return all(ready(id, turn), commit(id, turn))
}

// published takes each id through a whole run, with turns from 1 up.
func published(keep int, ids ...string) change {
	var runs []change
	for i, id := range ids {
		runs = append(runs, unconfirmed(id, catalog.FencingToken(i+1)), settle(id, keep))
	}
	return all(runs...)
}

func clone(c *catalog.Catalog) *catalog.Catalog {
	copied := *c
	copied.Versions = slices.Clone(c.Versions)
	if c.Pending != nil {
		copied.Pending = new(*c.Pending)
	}
	return &copied
}

func idOf(v *catalog.Version) string {
	if v == nil {
		return ""
	}
	return v.ID
}

func describe(c *catalog.Catalog) string {
	var words []string
	for _, v := range slices.Backward(c.Versions) {
		words = append(words, v.ID+":"+string(v.State))
	}
	if c.Paused {
		words = append(words, "paused")
	}
	return strings.Join(words, " ")
}

func given(t *testing.T, history change) *catalog.Catalog {
	t.Helper()
	c := new(catalog.Catalog)
	if err := history(c); err != nil {
		t.Fatal(err)
	}
	return c
}

var rolledBack = all(published(2, "a", "b"), rollback("a", 2, "r1"))

func TestChangesAndTheirRetries(t *testing.T) {
	for name, tt := range map[string]struct {
		given, change change
		want          string
		generation    int64
		previous      string
	}{
		"the first commit goes live":            {ready("a", 1), commit("a", 1), "a:live", 1, ""},
		"a commit keeps the old one on standby": {all(published(1, "a"), ready("b", 2)), commit("b", 2), "a:standby b:live", 2, "a"},
		"a failed check holds":                  {all(published(1, "a"), begin("b", 2)), hold("b", 2), "a:live b:held", 1, ""},
		"approval publishes what is held":       {held("a", 1), approve("a", 2), "a:live", 1, ""},
		"a new load leaves a held one alone":    {held("a", 1), begin("b", 2), "a:held b:loading", 0, ""},
		"a checked load replaces a held one":    {all(held("a", 1), begin("b", 2)), hold("b", 2), "a:retired b:held", 0, ""},
		"a new load retires an abandoned one":   {ready("a", 1), begin("b", 2), "a:retired b:loading", 0, ""},
		"a later turn resumes a load":           {begin("a", 1), begin("a", 2), "a:loading", 0, ""},
		"a switch voids the other candidates":   {all(held("a", 1), begin("b", 2)), approve("a", 3), "a:live b:retired", 1, ""},

		"discarding retires a candidate":          {begin("a", 1), discard("a", 1), "a:retired", 0, ""},
		"a late discard spares a resumed load":    {all(begin("a", 1), begin("a", 2)), discard("a", 1), "a:loading", 0, ""},
		"an unconfirmed commit is switched back":  {all(published(1, "a", "b"), unconfirmed("c", 3)), discard("c", 3), "a:standby b:live c:retired", 4, "a"},
		"an unconfirmed first commit leaves none": {unconfirmed("a", 1), discard("a", 1), "a:retired", 2, ""},
		"a confirmed commit is final":             {published(1, "a", "b"), discard("b", 2), "a:standby b:live", 2, "a"},
		"no switching back under a later run":     {all(unconfirmed("a", 1), begin("b", 2)), discard("a", 1), "a:live b:loading", 1, ""},

		"settling keeps the newest few":       {all(published(2, "a", "b", "c"), unconfirmed("d", 4)), settle("d", 2), "a:retired b:standby c:standby d:live", 4, "c"},
		"a repeat is no rollback target":      {all(published(1, "a", "b1"), ready("b2", 3)), commit("b2", 3), "a:standby b1:standby b2:live", 3, "a"},
		"another space is no repeat":          {all(published(1, "a", "b-x"), unconfirmed("b-y", 3)), settle("b-y", 1), "a:retired b-x:standby b-y:live", 3, "b-x"},
		"a repeat evicts only its twin":       {all(published(1, "a", "b1"), unconfirmed("b2", 3)), settle("b2", 1), "a:standby b1:retired b2:live", 3, "a"},
		"only a retired version is forgotten": {published(1, "a", "b", "c"), all(forget("a"), forget("b"), forget("c")), "b:standby c:live", 3, "b"},
		"the good version outlives a bad one, its repeat and a failure": {
			all(published(1, "a", "b1", "b2"), begin("c", 4), discard("c", 4)), rollback("a", 3, "r1"),
			"a:live b1:retired b2:withdrawn c:retired paused", 4, "",
		},

		"a rollback withdraws all it passes":   {published(2, "a", "b", "c"), rollback("a", 3, "r1"), "a:live b:withdrawn c:withdrawn paused", 4, ""},
		"a rollback voids a run in flight":     {all(published(1, "a", "b"), ready("c", 3)), rollback("a", 2, "r1"), "a:live b:withdrawn c:retired paused", 3, ""},
		"a rollback can be undone":             {rolledBack, rollback("b", 3, "r2"), "a:standby b:live paused", 4, "a"},
		"approval ends the pause":              {all(rolledBack, held("c", 3)), all(approve("c", 4), settle("c", 2)), "a:standby b:retired c:live", 4, "a"},
		"a failed approval restores the pause": {all(rolledBack, held("c", 3), approve("c", 4)), discard("c", 4), "a:live b:withdrawn c:retired paused", 5, ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := given(t, tt.given)
			for try := 1; try <= 2; try++ {
				if err := tt.change(c); err != nil {
					t.Fatalf("try %d: %v", try, err)
				}
				if got, previous := describe(c), idOf(c.Previous()); got != tt.want || c.Generation != tt.generation || previous != tt.previous {
					t.Errorf("try %d: got %q, generation %d, previous %q; want %q, %d, %q", try, got, c.Generation, previous, tt.want, tt.generation, tt.previous)
				}
			}
		})
	}
}

func TestRefusalsChangeNothing(t *testing.T) {
	for name, tt := range map[string]struct {
		given, change change
		want          fault.Kind
	}{
		"beginning on an old generation":    {published(1, "a"), beginAt("b", 2, 0), fault.Superseded},
		"beginning after a rollback":        {rolledBack, beginAt("c", 3, 2), fault.Superseded},
		"beginning on an old turn":          {begin("a", 2), begin("b", 1), fault.Superseded},
		"loading a live version again":      {published(1, "a"), begin("a", 2), fault.Superseded},
		"checking a load that was resumed":  {all(begin("a", 1), begin("a", 2)), pass("a", 1), fault.Superseded},
		"committing an unknown version":     {published(1, "a"), commit("b", 2), fault.Superseded},
		"committing before the checks":      {begin("a", 1), commit("a", 1), fault.Refused},
		"approving before the checks":       {begin("a", 1), approve("a", 1), fault.Refused},
		"committing what is held":           {held("a", 1), commit("a", 1), fault.Refused},
		"committing while paused":           {all(rolledBack, ready("c", 3)), commit("c", 3), fault.Refused},
		"approving on an old turn":          {all(held("a", 1), begin("b", 3)), approve("a", 2), fault.Superseded},
		"approving across a rollback":       {all(published(1, "a", "b"), held("c", 3), rollback("a", 2, "r1")), approve("c", 4), fault.Superseded},
		"repeating a rolled-back commit":    {rolledBack, commit("b", 2), fault.Superseded},
		"repeating a switched-back commit":  {all(unconfirmed("a", 1), discard("a", 1)), commit("a", 1), fault.Superseded},
		"settling a rolled-back version":    {rolledBack, settle("b", 1), fault.Superseded},
		"rolling back on an old generation": {published(2, "a", "b", "c"), rollback("a", 2, "r1"), fault.Superseded},
		"rolling back to the live version":  {published(1, "a"), rollback("a", 1, "r1"), fault.Refused},
		"rolling back to a held version":    {all(published(1, "a"), held("b", 2)), rollback("b", 1, "r1"), fault.Refused},
		"rolling back to a retired version": {published(1, "a", "b", "c"), rollback("a", 3, "r1"), fault.Refused},
	} {
		t.Run(name, func(t *testing.T) {
			c := given(t, tt.given)
			before := clone(c)
			if err := tt.change(c); fault.KindOf(err) != tt.want {
				t.Errorf("got %v, want a %s error", err, tt.want)
			}
			if diff := cmp.Diff(before, c); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestNewIDIsUniqueAndInUTC(t *testing.T) {
	now := noon.In(time.FixedZone("east", 8*3600))
	a, b := catalog.NewID(now), catalog.NewID(now)
	if a == b || !regexp.MustCompile(`^20260301-120000-[a-z0-9]{5}$`).MatchString(a) {
		t.Errorf("got %q and %q", a, b)
	}
}

func TestUnconfirmedVersionNeverEvictsTheLastGoodOne(t *testing.T) {
	c := given(t, all(published(1, "a"), unconfirmed("b", 2), unconfirmed("c", 3), settle("c", 1)))
	if got := idOf(c.Previous()); got != "a" {
		t.Errorf("a rollback goes to %q: %s", got, describe(c))
	}
}

func TestRollbackWithoutARequestIsNoSilentSuccess(t *testing.T) {
	c := given(t, published(1, "a", "b"))
	if err := rollback("a", 2, "")(c); err == nil && !c.Paused {
		t.Errorf("no error, and no rollback: %s", describe(c))
	}
}

func TestOldRollbackDoesNotActAgainWhenARestoreRepeatsItsGeneration(t *testing.T) {
	// The request saw b live. A restore has lost b, and c has been published in the same generation.
	c := given(t, published(2, "a", "c"))
	req := catalog.Rollback{To: "a", Generation: c.Generation, From: "b", Request: "old"}
	if err := c.Rollback(req); fault.KindOf(err) != fault.Superseded || idOf(c.Newest(catalog.Live)) != "c" {
		t.Fatalf("the old request gave %v, and left %s", err, describe(c))
	}
	req.From = "c"
	if err := c.Rollback(req); err != nil || idOf(c.Newest(catalog.Live)) != "a" {
		t.Fatalf("a current request gave %v, and left %s", err, describe(c))
	}
}
