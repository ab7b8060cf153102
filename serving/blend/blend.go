// Package blend makes a page of ranked candidates: shares, boosts, diversity, pins and inserts.
// It links no store client.
package blend

import (
	"maps"
	"slices"
	"sync"

	"feeder/internal/spec"
)

// Candidate is an item that may be shown.
type Candidate struct {
	ID, Source string
	Score      float64
	// An empty Author or category is not limited by diversity.
	Author     string
	Categories []string
	// Boost and Bonus are set by Page: they are what it added to Score.
	Boost, Bonus float64
}

// Placed is a pin or an insert that has passed the filters. Its Source is api.SourcePin or api.SourceInsert.
type Placed struct {
	Candidate
	// Position counts from 1 through the whole feed. It is 0 for a pin that has none.
	Position int
}

// Input is what one page is made of. Page changes none of it.
type Input struct {
	// Ranked has each id once, in any order. Of equal scores, the earlier wins.
	Ranked []Candidate
	// Boosts are by id, in units of the spread of the scores.
	Boosts map[string]float64
	// Placed is in order of precedence.
	Placed []Placed
	// Offset is how many items were on earlier pages.
	Count, Offset int
	// Light skips diversity and shares, and does not feed the controllers.
	Light bool
}

// Output is a page. Its scores are finite and never rise.
type Output struct {
	Items []Candidate
	// TooAlike has the ids that diversity kept off the page, although they outscore an item on it.
	TooAlike []string
}

// Share is the state of one category's controller.
type Share struct {
	Category string
	// Observed is the category's part of about the last 2,000 items shown, and zero before any.
	Target, Observed float64
	// Bonus is in the unit of spec.Control.
	Bonus float64
}

// Blender makes the pages of one scene. It is safe for concurrent use.
type Blender struct {
	diversity spec.Diversity

	mu sync.Mutex
	// controllers are sorted by category.
	controllers []controller
}

// New returns a Blender whose bonuses are zero. A scene with no Control gets the default.
func New(scene spec.Scene) *Blender {
	if scene.Control == (spec.Control{}) {
		scene.Control = spec.DefaultControl()
	}
	b := &Blender{diversity: scene.Diversity}
	for _, category := range slices.Sorted(maps.Keys(scene.Shares)) {
		b.controllers = append(b.controllers, controller{goal: goal{category, scene.Shares[category], scene.Control}})
	}
	return b
}

// Page returns in.Count items, or all that there are, and counts them as shown.
func (b *Blender) Page(in Input) Output {
	if in.Count <= 0 {
		return Output{}
	}
	var limits spec.Diversity
	var lifts []lift
	if !in.Light {
		limits, lifts = b.diversity, b.lifts()
	}

	places := place(in)
	entries := newEntries(in.Ranked, places.held)
	addBonuses(entries, in.Ranked, lifts, in.Count)
	addBoosts(entries, in.Ranked, in.Boosts)
	picked := pick(entries, in.Ranked, places, limits)
	items := places.fill(picked.candidates())

	if len(lifts) > 0 && len(items) > 0 {
		b.observe(lifts, items, picked, len(entries))
	}
	return Output{Items: items, TooAlike: picked.tooAlike}
}

// Shares returns the controllers' states, sorted by category.
func (b *Blender) Shares() []Share {
	b.mu.Lock()
	defer b.mu.Unlock()
	shares := make([]Share, len(b.controllers))
	for i, c := range b.controllers {
		shares[i] = Share{Category: c.category, Target: c.target, Observed: c.observed(), Bonus: c.bonus}
	}
	return shares
}

// Inherit copies the state of old's categories whose target and gains are unchanged.
func (b *Blender) Inherit(old *Blender) {
	old.mu.Lock()
	before := slices.Clone(old.controllers)
	old.mu.Unlock()

	b.mu.Lock()
	defer b.mu.Unlock()
	for i, c := range b.controllers {
		if j := slices.IndexFunc(before, func(o controller) bool { return o.goal == c.goal }); j >= 0 {
			b.controllers[i] = before[j]
		}
	}
}

func (b *Blender) lifts() []lift {
	if len(b.controllers) == 0 {
		return nil
	}
	lifts := make([]lift, len(b.controllers))
	b.mu.Lock()
	defer b.mu.Unlock()
	for i := range b.controllers {
		lifts[i] = lift{category: b.controllers[i].category, doublings: b.controllers[i].bonus}
	}
	return lifts
}

func (b *Blender) observe(lifts []lift, items []Candidate, picked selection, candidates int) {
	samples := make([]sample, len(lifts))
	for i, l := range lifts {
		samples[i] = l.sample(items, picked, candidates)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for i, s := range samples {
		b.controllers[i].observe(s)
	}
}
