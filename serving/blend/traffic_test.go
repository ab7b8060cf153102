package blend_test

import (
	"math"
	"math/rand/v2"
	"slices"

	"feeder/internal/spec"
	"feeder/serving/blend"
)

const documentary = "Documentary"

// A ranker turns how far down an item belongs, from 0 to 1, into a score. All of them give the same order.
type ranker func(depth float64) float64

func probability(depth float64) float64    { return 1 / (1 + 20*depth) }
func reciprocalRank(depth float64) float64 { return 1 / (60 + math.Ceil(500*depth)) }
func playCount(depth float64) float64      { return math.Floor(100 / math.Pow(depth, 1.5)) }
func uniform(depth float64) float64        { return -1e6 * depth }

// traffic makes requests of users whose tastes differ.
type traffic struct {
	random *rand.Rand
	ranker ranker
	count  int
	// rate is the documentaries' part of the candidates, and about their share with no bonus.
	rate   float64
	ranked []blend.Candidate
}

func newTraffic(seed uint64, r ranker, count int, rate float64) *traffic {
	return &traffic{random: rand.New(rand.NewPCG(seed, 0)), ranker: r, count: count, rate: rate, ranked: make([]blend.Candidate, 500)}
}

var inside, outside = []string{documentary}, []string{"Drama"}

func (tr *traffic) request() blend.Input {
	taste := 0.9 + 0.2*tr.random.Float64()
	for i := range tr.ranked {
		depth, categories := 1-tr.random.Float64(), outside
		if tr.random.Float64() < tr.rate {
			depth, categories = math.Pow(depth, taste), inside
		}
		tr.ranked[i] = blend.Candidate{Score: tr.ranker(depth), Categories: categories}
	}
	return blend.Input{Ranked: tr.ranked, Count: tr.count}
}

// serve returns the documentaries' share of so many pages.
func (tr *traffic) serve(b *blend.Blender, pages int) float64 {
	var sum float64
	for range pages {
		sum += shareOf(b.Page(tr.request()).Items, documentary)
	}
	return sum / float64(pages)
}

func shareOf(items []blend.Candidate, category string) float64 {
	var hits float64
	for _, item := range items {
		if slices.Contains(item.Categories, category) {
			hits++
		}
	}
	return hits / float64(len(items))
}

func sceneOf(target float64, gains spec.Control) spec.Scene {
	return spec.Scene{Shares: map[string]float64{documentary: target}, Control: gains}
}

func holding(target float64) *blend.Blender { return blend.New(sceneOf(target, spec.DefaultControl())) }

func bonusOf(b *blend.Blender) float64 { return b.Shares()[0].Bonus }
