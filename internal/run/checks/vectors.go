package checks

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"feeder/internal/spec"
)

const (
	// leastRecall is the default limit. An index below it misses nine tenths of what it should find.
	leastRecall spec.Share = 0.1
	// By default the median norm may not change by normFactor, unless the index of drift is within normOverlap.
	// The median alone also leaps when a group with tiny norms, such as users without history, passes half.
	normFactor, normOverlap = 10, 1
	// unitMargin allows for vectors that were normalised in 16 bits.
	unitMargin = 0.02
)

// Norms describes the lengths of the sampled vectors.
type Norms struct {
	Median    float64   `json:"median"`
	Histogram Histogram `json:"histogram"`
	// Unit says that there were enough to tell that they are normalised.
	Unit bool `json:"unit,omitempty"`
}

// unitShare returns the share of ones among the norms that are not zero, and how many of those there are.
func unitShare(norms []float64) (share spec.Share, of int64) {
	var ones int64
	for _, norm := range norms {
		if norm != 0 {
			of++
		}
		if math.Abs(norm-1) <= unitMargin {
			ones++
		}
	}
	return spec.ShareOf(ones, of), of
}

// norms profiles the load's vectors, and compares them with live ones of the same space.
func (e *evaluation) norms() Norms {
	column := e.load.Schema.Index(e.load.Vector.Column)
	if e.load.Vector.Column == "" || column < 0 {
		return Norms{}
	}
	var (
		sample points
		given  int64
	)
	for _, row := range e.load.Sample {
		var squared float64
		for _, x := range row[column].AppendVector(nil) {
			squared += float64(x) * float64(x)
		}
		// Three digits, so that the rounding noise in normalised vectors is no drift.
		norm, _ := strconv.ParseFloat(strconv.FormatFloat(math.Sqrt(squared), 'g', 3, 64), 64)
		if n := row[column].Len(); n > 0 {
			given++
			if n == e.load.Vector.Space.Dimension && norm < math.MaxFloat64 {
				sample.numbers = append(sample.numbers, norm)
			}
		}
	}
	// An index has no such rows. Among user vectors they are published with the user's other features.
	if unusable := given - int64(len(sample.numbers)); unusable > 0 {
		e.add(Finding{
			Check: "dimension", Column: e.load.Vector.Column, Expected: fmt.Sprint(e.load.Vector.Space.Dimension, " finite numbers in most vectors"),
			Found: fmt.Sprintf("%d of %d sampled vectors that no search can use", unusable, given), Failed: 2*unusable > given,
		})
	}
	if len(sample.numbers) == 0 {
		return Norms{}
	}
	now := Norms{Median: slices.Sorted(slices.Values(sample.numbers))[len(sample.numbers)/2], Histogram: sample.histogram()}
	unit, nonZero := unitShare(sample.numbers)
	now.Unit = nonZero >= minJudgedRows && unit == 1
	if e.live == nil || e.live.Space.Mismatch(e.load.Vector.Space) != "" {
		return now
	}
	before := e.live.Profile.Norms
	if index, ok := before.Histogram.psi(sample); ok {
		f := Finding{Check: "norm_drift"}
		f.Found = fmt.Sprintf("PSI %.3f (median %s live, %s now)", index, number(before.Median), number(now.Median))
		switch limit := e.limits.NormDrift; {
		case limit != nil:
			f.Expected, f.Failed = "PSI at most "+number(*limit), index > *limit
		case e.load.Vector.Space.Metric == spec.Cosine:
			// No search depends on the norms.
		case nonZero < minJudgedRows || e.live.Profile.Rows < minJudgedRows:
			// There are too few to tell.
		case before.Unit:
			f.Expected, f.Failed = "most vectors of length 1, as all live ones are", unit < 0.5
		case before.Median > 0 && now.Median > 0:
			f.Expected = fmt.Sprintf("a median within a factor of %d of the live one", normFactor)
			f.Failed = max(now.Median/before.Median, before.Median/now.Median) >= normFactor && index > normOverlap
		}
		e.add(f)
	}
	return now
}

// Space checks that an index stays in its pipeline's space: the one that the config states, or else
// the live version's. A change of the config is taken as meant. Live is zero if no vector is live.
func Space(stated, live, now spec.Space) Findings {
	name, dimension := stated.Name, stated.Dimension
	if name == "" {
		name = live.Name
	}
	if dimension == 0 && (stated.Name == "" || stated.Name == live.Name) {
		dimension = live.Dimension
	}
	space := Finding{Check: "space", Expected: name, Found: now.String(), Failed: name != "" && name != now.Name}
	size := Finding{Check: "dimension", Found: strconv.Itoa(now.Dimension)}
	if dimension != 0 {
		size.Expected, size.Failed = strconv.Itoa(dimension), dimension != now.Dimension
	}
	return Findings{space, size}
}

// Recall reports how many of the queries' true neighbours an index found.
func Recall(found, all int64, queries int, least *spec.Share) Finding {
	recall := spec.Share(1)
	if all > 0 {
		recall = spec.ShareOf(found, all)
	}
	f := Finding{Check: "recall", Found: fmt.Sprintf("recall@10 %.3f over %d queries", float64(recall), queries)}
	if least == nil && queries >= minJudgedRows {
		least = new(leastRecall)
	}
	if least != nil {
		f.Expected, f.Failed = "at least "+number(float64(*least)), recall < *least*(1-1e-12)
	}
	return f
}

// Nearest is what an exact scan has found for one sampled vector.
type Nearest struct {
	Key string `json:"key"`
	// Neighbours are the keys of the nearest other vectors, nearest first.
	Neighbours []string `json:"neighbours,omitempty"`
	// Farthest has the bits of the last one's score, a float32 that need not be finite.
	Farthest uint32 `json:"farthest,omitempty"`
}
