package blend

import (
	"math"
	"slices"

	"feeder/internal/spec"
)

const (
	// A controller steps once for each batch of so many items and pages, and never by the clock,
	// so that its gains suit any rate of traffic.
	batchItems = 100
	batchPages = 5
	// minDeviation keeps the gains finite for targets near 0 and 1.
	minDeviation = 0.1
	// observedItems is the memory of the share that is reported.
	observedItems = 2000
)

// lift is a controller's part in one request.
type lift struct {
	category  string
	doublings float64
	// candidates counts the ranked ones in the category.
	candidates int
	// spent says that more doublings would add no more score.
	spent bool
}

// sample is what some pages tell a controller.
type sample struct {
	pages, items, hits int
	// mixed says that there were candidates both in the category and outside it.
	mixed bool
	// canRise and canFall say that another bonus could have changed the hits.
	canRise, canFall bool
}

func (l lift) sample(items []Candidate, picked selection, candidates int) sample {
	s := sample{pages: 1, items: len(items), mixed: l.candidates > 0 && l.candidates < candidates}
	for i := range items {
		if slices.Contains(items[i].Categories, l.category) {
			s.hits++
		}
	}
	inside := 0
	for _, e := range picked.entries {
		if slices.Contains(picked.ranked[e.index].Categories, l.category) {
			inside++
		}
	}
	outside := len(picked.entries) - inside
	limited := picked.categoryLimit > 0 && s.hits >= picked.categoryLimit
	s.canRise = outside > 0 && inside < l.candidates && !limited && (!l.spent || l.doublings <= 0)
	s.canFall = inside > 0 && outside < candidates-l.candidates && (!l.spent || l.doublings >= 0)
	return s
}

// goal is a controller's settings.
type goal struct {
	category string
	target   float64
	gains    spec.Control
}

// controller is the PID controller of one category's share.
type controller struct {
	goal
	bonus, integral float64
	batch           sample
	// lastShare is that of the batch before, if stepped.
	lastShare float64
	stepped   bool
	// These fade by observedItems, and count every page.
	recentHits, recentItems float64
}

func (c *controller) observe(page sample) {
	keep := math.Exp(-float64(page.items) / observedItems)
	c.recentHits = c.recentHits*keep + float64(page.hits)
	c.recentItems = c.recentItems*keep + float64(page.items)

	// No bonus can change a page whose request filtered the category out, or asked only for it.
	// Counting it would make everyone else's pages make up for it.
	if !page.mixed {
		return
	}
	b := &c.batch
	b.pages, b.items, b.hits = b.pages+page.pages, b.items+page.items, b.hits+page.hits
	b.canRise, b.canFall = b.canRise || page.canRise, b.canFall || page.canFall
	if b.items >= batchItems && b.pages >= batchPages {
		c.step(*b)
		*b = sample{}
	}
}

func (c *controller) step(batch sample) {
	share := float64(batch.hits) / float64(batch.items)
	// A small share moves by few points for a doubling, and is measured with little noise.
	// In standard deviations, every target gets about the same noise in its bonus.
	deviation := max(math.Sqrt(c.target*(1-c.target)), minDeviation)
	shortfall := (c.target - share) / deviation
	var rise float64
	if c.stepped {
		rise = (share - c.lastShare) / deviation
	}
	c.lastShare, c.stepped = share, true

	// Against wind-up, the integral is bounded, and stands still while moving it would change no page.
	limit := c.gains.MaxBonus
	if shortfall > 0 && batch.canRise || shortfall < 0 && batch.canFall {
		c.integral = clamp(c.integral+c.gains.I*shortfall, -limit, limit)
	}
	c.bonus = clamp(c.gains.P*shortfall+c.integral-c.gains.D*rise, -limit, limit)
}

func (c *controller) observed() float64 {
	if c.recentItems == 0 {
		return 0
	}
	return c.recentHits / c.recentItems
}
