package checks

import (
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/zeebo/xxh3"

	"feeder/internal/record"
)

const (
	quantiles = 10
	// A text value gets a bin of its own from this share up. Rarer ones share a bin.
	minCategoryShare = 0.01
	// emptyBinShare stands in for zero, whose logarithm would make the index infinite.
	emptyBinShare = 0.0001
)

// Histogram is how a column's sampled values spread over bins. Text is binned by
// value, numbers and times by decile, and lists by the deciles of their length.
type Histogram struct {
	// Edges are the inclusive upper ends of all bins but the last.
	Edges []float64 `json:"edges,omitempty"`
	// Categories are the sorted hashes of the common texts. The last bin has the others.
	Categories []uint32  `json:"categories,omitempty"`
	Shares     []float64 `json:"shares,omitempty"`
}

// HistogramOf describes a column of some rows.
func HistogramOf(rows [][]record.Value, column int) Histogram {
	return pointsOf(rows, column).histogram()
}

// Drift returns the population stability index of a column of some rows against h, if both have values.
func (h Histogram) Drift(rows [][]record.Value, column int) (index float64, ok bool) {
	return h.psi(pointsOf(rows, column))
}

// points are a column's values, less the nulls, in the form that bins compare.
type points struct {
	numbers []float64
	texts   []uint32
}

func pointsOf(rows [][]record.Value, column int) points {
	var p points
	for _, row := range rows {
		switch v := row[column]; v.Type() {
		case record.Unknown:
		case record.String:
			p.texts = append(p.texts, uint32(xxh3.HashString(v.Text())))
		case record.Int64, record.Float:
			if f := v.Float(); math.Abs(f) < math.MaxFloat64 {
				p.numbers = append(p.numbers, f)
			}
		case record.Bool:
			p.numbers = append(p.numbers, float64(v.Int()))
		case record.Timestamp:
			p.numbers = append(p.numbers, float64(v.Time().Unix()))
		default:
			p.numbers = append(p.numbers, float64(v.Len()))
		}
	}
	return p
}

func (p points) histogram() Histogram {
	var h Histogram
	if sorted := slices.Sorted(slices.Values(p.numbers)); len(sorted) > 0 {
		// A bin below the least value lets a constant column show a fall.
		h.Edges = []float64{math.Nextafter(sorted[0], math.Inf(-1))}
		for q := 1; q <= quantiles; q++ {
			h.Edges = append(h.Edges, sorted[(len(sorted)-1)*q/quantiles])
		}
		h.Edges = slices.Compact(h.Edges)
	}
	counts := map[uint32]int{}
	for _, text := range p.texts {
		counts[text]++
	}
	maps.DeleteFunc(counts, func(_ uint32, n int) bool {
		return n < 2 || float64(n) < minCategoryShare*float64(len(p.texts))
	})
	h.Categories = slices.Sorted(maps.Keys(counts))
	h.Shares = h.spread(p)
	return h
}

// spread returns the share of p in each of h's bins, or nil if p is empty.
func (h Histogram) spread(p points) []float64 {
	total := len(p.numbers) + len(p.texts)
	if total == 0 {
		return nil
	}
	shares := make([]float64, len(h.Edges)+len(h.Categories)+1)
	for _, number := range p.numbers {
		shares[sort.SearchFloat64s(h.Edges, number)]++
	}
	for _, text := range p.texts {
		bin, common := slices.BinarySearch(h.Categories, text)
		if !common {
			bin = len(shares) - 1
		}
		shares[bin]++
	}
	for i := range shares {
		shares[i] = math.Round(shares[i]/float64(total)*1e5) / 1e5
	}
	return shares
}

// psi returns the population stability index of p against h, if both have values.
func (h Histogram) psi(p points) (index float64, ok bool) {
	now := h.spread(p)
	if now == nil || h.Shares == nil {
		return 0, false
	}
	for i, before := range h.Shares {
		a, b := max(now[i], emptyBinShare), max(before, emptyBinShare)
		index += (a - b) * math.Log(a/b)
	}
	return index, true
}
