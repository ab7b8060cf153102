package blend

import (
	"cmp"
	"math"
	"slices"
)

// entry is a ranked candidate in the running. Its score includes its bonus and its boost.
type entry struct {
	score, bonus, boost float64
	index               int
}

// byScore puts the best first.
func byScore(a, b entry) int {
	switch {
	case a.score > b.score:
		return -1
	case a.score < b.score:
		return 1
	default:
		return cmp.Compare(a.index, b.index)
	}
}

// newEntries leaves out the held ids. A score that is not finite becomes the lowest or highest that is.
func newEntries(ranked []Candidate, held map[string]bool) []entry {
	entries := make([]entry, 0, len(ranked))
	odd := false
	for i := range ranked {
		if len(held) == 0 || !held[ranked[i].ID] {
			entries = append(entries, entry{score: ranked[i].Score, index: i})
			odd = odd || !isFinite(ranked[i].Score)
		}
	}
	if odd {
		low, high := extremes(entries)
		for i, e := range entries {
			entries[i].score = clamp(e.score, low, high)
			if math.IsNaN(e.score) {
				entries[i].score = low
			}
		}
	}
	return entries
}

// extremes returns the lowest and the highest finite score, or zeros.
func extremes(entries []entry) (low, high float64) {
	low, high = math.Inf(1), math.Inf(-1)
	for i := range entries {
		if score := entries[i].score; isFinite(score) {
			low, high = min(low, score), max(high, score)
		}
	}
	if low > high {
		return 0, 0
	}
	return low, high
}

func spread(low, high float64) float64 {
	if low == high {
		return 1
	}
	return bounded(high - low)
}

// addBoosts comes after addBonuses, so that a boost of 1 reaches the top whatever the shares did.
func addBoosts(entries []entry, ranked []Candidate, boosts map[string]float64) {
	if len(boosts) == 0 {
		return
	}
	low, high := extremes(entries)
	for i := range entries {
		e := &entries[i]
		boost := boosts[ranked[e.index].ID]
		if boost == 0 || math.IsNaN(boost) {
			continue
		}
		e.boost = bounded(boost * spread(low, high))
		score := e.score + e.boost
		// A whole spread only draws level with the other end, or misses it by a rounding.
		if boost >= 1 {
			score = max(score, math.Nextafter(high, math.Inf(1)))
		} else if boost <= -1 {
			score = min(score, math.Nextafter(low, math.Inf(-1)))
		}
		e.score = bounded(score)
	}
}

func addBonuses(entries []entry, ranked []Candidate, lifts []lift, count int) {
	if len(lifts) == 0 || len(entries) == 0 {
		return
	}
	scores := make(ladder, len(entries))
	for i := range entries {
		scores[i] = entries[i].score
	}
	slices.Sort(scores)
	for j := range lifts {
		l := &lifts[j]
		var bonus float64
		bonus, l.spent = scores.bonus(l.doublings, count)
		for i := range entries {
			if e := &entries[i]; slices.Contains(ranked[e.index].Categories, l.category) {
				e.score, e.bonus = bounded(e.score+bonus), bounded(e.bonus+bonus)
				l.candidates++
			}
		}
	}
}

// ladder is a request's scores in rising order.
type ladder []float64

// tieBreak is the part of the spread that a doubling adds even where scores are level.
const tieBreak = 1e-9

// bonus turns doublings of rank into score: the gap between so many doublings above and below the
// page's last place. Any fixed unit, such as the spread, would move a share by very different
// amounts under different rankers, and need gains for each. Spent says that the gap can grow no more.
func (l ladder) bonus(doublings float64, count int) (bonus float64, spent bool) {
	last := float64(len(l))
	edge, factor := min(float64(count), last), math.Exp2(math.Abs(doublings))
	above, below := max(edge/factor, 1), min(edge*factor, last)
	gap := l.at(above) - l.at(below) + tieBreak*math.Abs(doublings)*spread(l[0], l[len(l)-1])
	return math.Copysign(bounded(gap), doublings), above == 1 && below == last
}

// at returns the score at a rank from 1, interpolated so that the bonus has no steps.
func (l ladder) at(rank float64) float64 {
	whole, part := math.Modf(rank)
	i := len(l) - int(whole)
	if part == 0 {
		return l[i]
	}
	return bounded(l[i]*(1-part) + l[i-1]*part)
}

func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

func bounded(f float64) float64 { return clamp(f, -math.MaxFloat64, math.MaxFloat64) }

func clamp(f, low, high float64) float64 { return max(low, min(f, high)) }
