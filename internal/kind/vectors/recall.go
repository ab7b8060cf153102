package vectors

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/topn"
	"feeder/internal/spec"
)

const (
	recallDepth = 10
	// recallQueries is how many sampled items recall is measured by.
	recallQueries = 100
	// tieMargin lets an answer count that differs from the tenth nearest only by rounding.
	tieMargin = 1e-6
)

// Sampled is an item that recall may be measured by.
type Sampled struct {
	Key    string
	Vector []float32
}

// ChooseQueries takes each vector only once, if enough of them differ. Copies of
// one vector find each other even in an index in which they hide everything else.
func ChooseQueries(items []Sampled) []Sampled {
	distinct := slices.Clone(items)
	slices.SortStableFunc(distinct, func(a, b Sampled) int { return slices.Compare(a.Vector, b.Vector) })
	distinct = slices.CompactFunc(distinct, func(a, b Sampled) bool { return slices.Equal(a.Vector, b.Vector) })
	if len(distinct) >= recallQueries {
		items = distinct
	}
	return checks.Spread(items, recallQueries)
}

// ExactScan finds the true neighbours of some items among the rows of a source. An item is no neighbour of itself.
type ExactScan struct {
	gauge   gauge
	queries []exactQuery
	scratch []float32
}

type exactQuery struct {
	key     string
	vector  []float32
	nearest *topn.Best[Hit]
}

// NewExactScan returns a scan with no queries.
func NewExactScan(metric spec.Metric) *ExactScan { return &ExactScan{gauge: gauge{metric}} }

// Ask adds a query, and keeps its vector. All must come before the first row.
func (e *ExactScan) Ask(key string, vector []float32) {
	nearest := topn.New(recallDepth, func(a, b Hit) int { return cmp.Compare(b.Score, a.Score) })
	e.queries = append(e.queries, exactQuery{key: key, vector: e.gauge.prepare(vector), nearest: nearest})
}

// Add takes one row of the source.
func (e *ExactScan) Add(key string, vector []float32) {
	e.scratch = e.gauge.prepare(append(e.scratch[:0], vector...))
	for _, q := range e.queries {
		found := Hit{Score: e.gauge.score(q.vector, e.scratch)}
		if q.nearest.Admits(found) && key != q.key {
			found.Key = strings.Clone(key)
			q.nearest.Add(found)
		}
	}
}

// Nearest returns what was found for each query.
func (e *ExactScan) Nearest() []checks.Nearest {
	all := make([]checks.Nearest, len(e.queries))
	for i, q := range e.queries {
		all[i].Key = q.key
		for _, found := range q.nearest.Sorted() {
			all[i].Neighbours = append(all[i].Neighbours, found.Key)
			all[i].Farthest = math.Float32bits(found.Score)
		}
	}
	return all
}

// A gauge scores pairs of vectors that it has prepared.
type gauge struct{ metric spec.Metric }

// prepare may change the vector in place.
func (g gauge) prepare(vector []float32) []float32 {
	if g.metric == spec.Cosine {
		normalise(vector)
	}
	return vector
}

func (g gauge) score(a, b []float32) float32 {
	if g.metric == spec.Cosine {
		return Nearness(spec.InnerProduct, a, b)
	}
	return Nearness(g.metric, a, b)
}

// Recall reports the share of the true neighbours that a loaded version's index finds.
func (s *Store) Recall(ctx context.Context, v *catalog.Version, truth []checks.Nearest, least *spec.Share) (checks.Finding, error) {
	if len(truth) == 0 {
		return checks.Recall(0, 0, 0, least), nil
	}
	keys := make([]string, len(truth))
	for i, nearest := range truth {
		keys[i] = nearest.Key
	}
	read := func(keys []string) ([][]float32, error) { return s.vectorsOf(ctx, v, keys) }
	queries, err := read(keys)
	if err != nil {
		return checks.Finding{}, err
	}
	answers, err := s.search(ctx, v, Request{Vectors: queries, Limit: recallDepth + 1, Strong: true})
	if err != nil {
		return checks.Finding{}, err
	}
	var found, all int64
	for i, nearest := range truth {
		right, err := gauge{v.Vector.Space.Metric}.countRight(nearest, queries[i], answers[i], read)
		if err != nil {
			return checks.Finding{}, err
		}
		found += right
		all += int64(len(nearest.Neighbours))
	}
	return checks.Recall(found, all, len(truth), least), nil
}

// countRight counts the answers that are true neighbours. It reads the vectors of the others, as one that is equally near is as good.
func (g gauge) countRight(truth checks.Nearest, query []float32, hits []Hit, read func([]string) ([][]float32, error)) (int64, error) {
	var answered, others []string
	for _, hit := range hits {
		if hit.Key == truth.Key || len(answered) == recallDepth || slices.Contains(answered, hit.Key) {
			continue
		}
		answered = append(answered, hit.Key)
		if !slices.Contains(truth.Neighbours, hit.Key) {
			others = append(others, hit.Key)
		}
	}
	right := int64(len(answered) - len(others))
	if len(others) == 0 || len(truth.Neighbours) == 0 {
		return right, nil
	}
	vectors, err := read(others)
	query = g.prepare(query)
	farthest := math.Float32frombits(truth.Farthest)
	for _, vector := range vectors {
		if g.score(query, g.prepare(vector)) >= farthest-margin(farthest) {
			right++
		}
	}
	return right, err
}

func margin(score float32) float32 { return max(score, -score)*tieMargin + math.SmallestNonzeroFloat32 }
