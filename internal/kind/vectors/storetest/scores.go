package storetest

import (
	"cmp"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"feeder/internal/kind/vectors"
	"feeder/internal/spec"
)

func exactScore(metric spec.Metric, a, b []float32) float64 {
	var ab, aa, bb float64
	for i := range a {
		x, y := float64(a[i]), float64(b[i])
		ab, aa, bb = ab+x*y, aa+x*x, bb+y*y
	}
	return map[spec.Metric]float64{spec.InnerProduct: ab, spec.Cosine: ab / math.Sqrt(aa*bb), spec.L2: 2*ab - aa - bb}[metric]
}

func (f Fixture) scores(index spec.IndexType, metric spec.Metric) {
	// Enough rows for a server to index them.
	ctx, v, rows := f.T.Context(), Plain(index, metric), Numbered(1500)
	f.Create(v)
	var writers errgroup.Group
	for part := range slices.Chunk(rows, 100) {
		writers.Go(func() error { return f.Write(v, false, part) })
	}
	f.Must(writers.Wait())
	f.Open(v)
	f.Open(v)
	f.WantCount(v, len(rows))
	f.WantRows(v, rows)

	// The limit is above the index's ef.
	q := vectors.Request{Vectors: [][]float32{Vector(-1), Vector(-2), Vector(3)}, Limit: 200}
	answers, err := f.DB.Search(ctx, v, q)
	f.Must(err)
	for i, vector := range q.Vectors {
		exact, best := map[string]float64{}, "0"
		for n, row := range rows {
			exact[row.Key] = exactScore(metric, vector, Vector(n))
			if exact[row.Key] > exact[best] {
				best = row.Key
			}
		}
		hits := answers[i]
		inOrder := slices.IsSortedFunc(hits, func(a, b vectors.Hit) int { return cmp.Compare(b.Score, a.Score) })
		if len(hits) != q.Limit || hits[0].Key != best || !inOrder {
			f.T.Fatalf("got %d hits, want %d in order from key %s: %v", len(hits), q.Limit, best, hits)
		}
		for _, hit := range hits {
			if math.Abs(float64(hit.Score)-exact[hit.Key]) > 1e-3 {
				f.T.Fatalf("got %+v, want the score %v", hit, exact[hit.Key])
			}
		}
	}
}
