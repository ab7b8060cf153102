package funnel

import (
	"math"

	"feeder/internal/record"
	"feeder/serving/api"
)

// candidate is an item that a source, a rule or a why_not has brought up.
type candidate struct {
	id string
	// scores follows the scene's sources, and is NaN for one that did not recall it.
	scores   []float64
	recalled bool
	// drop is empty while no filter has dropped it. seen is kept apart, as a pin overrides it.
	drop api.Drop
	seen bool
	// checked says that it has been through the filters that need a store.
	checked bool
	// row is nil if its features are unknown or could not be read.
	row []record.Value

	// source placed it highest, with the part best of its recall score. It is nil unless the candidate is within a quota.
	source       *fetch
	best         float64
	recall, rank float64
}

// verdict returns the filter that keeps it from being ranked, if any.
func (c *candidate) verdict() api.Drop {
	if c.seen && c.drop != api.Blocked && c.drop != api.Excluded {
		return api.Seen
	}
	return c.drop
}

// pool has one candidate for each id.
type pool struct {
	byID    map[string]*candidate
	sources int
	// Candidates and their scores are cut from slabs.
	slab   []candidate
	scores []float64
}

const slabSize = 128

func (p *pool) add(id string) *candidate {
	if len(p.slab) == 0 {
		p.slab, p.scores = make([]candidate, slabSize), make([]float64, slabSize*p.sources)
		for i := range p.scores {
			p.scores[i] = math.NaN()
		}
	}
	c := &p.slab[0]
	c.id, c.scores = id, p.scores[:p.sources:p.sources]
	p.slab, p.scores, p.byID[id] = p.slab[1:], p.scores[p.sources:], c
	return c
}
