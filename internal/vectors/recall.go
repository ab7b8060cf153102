package vectors

import (
	"cmp"
	"context"
	"math"

	"feeder/internal/catalog"
	"feeder/internal/checks"
	"feeder/internal/milvus"
	"feeder/internal/spec"
	"feeder/internal/topn"
)

const (
	recallDepth   = 10
	recallQueries = 100
	// tieMargin lets an answer count that differs from the tenth nearest only by rounding.
	tieMargin = 1e-6
)

// Recall compares an index's answers with an exact scan of the source. Its queries are the
// vectors of sampled items, and an item is no neighbour of itself. Answers are judged by their
// distance as the scan finds it, so one of several equal vectors is as good as another.
type Recall struct {
	metric  spec.Metric
	unit    bool
	queries []recallQuery
	scratch []float32
}

type recallQuery struct {
	key    string
	vector []float32
	// answered has the index's answers, each with its true score once the scan has passed it.
	answered map[string]float32
	nearest  *topn.Best[float32]
}

// NewRecall puts queries, chosen among the probes, to a loaded version. Then Add must see each of its rows.
func (s *Store) NewRecall(ctx context.Context, v *catalog.Version, probes []checks.Probe) (*Recall, error) {
	keys := checks.Keys(checks.Spread(probes, recallQueries))
	if len(keys) == 0 {
		return &Recall{}, nil
	}
	queries, err := s.vectorsOf(ctx, v, keys)
	if err != nil {
		return nil, err
	}
	answers, err := s.search(ctx, v, milvus.Query{Vectors: queries, Limit: recallDepth + 1, Strong: true})
	if err != nil {
		return nil, err
	}
	return newRecall(v.Vector.Space.Metric, keys, queries, answers), nil
}

func newRecall(metric spec.Metric, keys []string, queries [][]float32, answers [][]milvus.Hit) *Recall {
	r := &Recall{metric: metric}
	if metric == spec.Cosine {
		r.metric, r.unit = spec.InnerProduct, true
	}
	for i, key := range keys {
		q := recallQuery{key: key, vector: queries[i], answered: map[string]float32{}}
		q.nearest = topn.New(recallDepth, func(a, b float32) int { return cmp.Compare(b, a) })
		if r.unit {
			normalise(q.vector)
		}
		for _, hit := range answers[i] {
			if hit.Key != key && len(q.answered) < recallDepth {
				q.answered[hit.Key] = float32(math.Inf(-1))
			}
		}
		r.queries = append(r.queries, q)
	}
	return r
}

// Add takes one row of the source.
func (r *Recall) Add(key string, vector []float32) {
	if r.unit {
		r.scratch = append(r.scratch[:0], vector...)
		vector = r.scratch
		normalise(vector)
	}
	for _, q := range r.queries {
		score := Nearness(r.metric, q.vector, vector)
		// What is too far to be admitted even with the margin cannot count, so most rows need no lookup.
		if !q.nearest.Admits(score+2*margin(score)) || key == q.key {
			continue
		}
		q.nearest.Add(score)
		if _, ok := q.answered[key]; ok {
			q.answered[key] = score
		}
	}
}

func margin(score float32) float32 { return max(score, -score)*tieMargin + math.SmallestNonzeroFloat32 }

// Finding reports the share of the true neighbours that the index found.
func (r *Recall) Finding(least *spec.Share) checks.Finding {
	var found, all int64
	for _, q := range r.queries {
		nearest := q.nearest.Sorted()
		all += int64(len(nearest))
		for _, score := range q.answered {
			if last := len(nearest) - 1; last >= 0 && score >= nearest[last]-margin(nearest[last]) {
				found++
			}
		}
	}
	return checks.Recall(found, all, len(r.queries), least)
}
