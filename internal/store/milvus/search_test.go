package milvus_test

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/spec"
	"feeder/internal/store/milvus"
)

func exactScore(metric spec.Metric, a, b []float32) float64 {
	var ab, aa, bb float64
	for i := range a {
		x, y := float64(a[i]), float64(b[i])
		ab, aa, bb = ab+x*y, aa+x*x, bb+y*y
	}
	return map[spec.Metric]float64{spec.InnerProduct: ab, spec.Cosine: ab / math.Sqrt(aa*bb), spec.L2: 2*ab - aa - bb}[metric]
}

func TestEveryIndexAndMetricScoresAsAnExactScanDoes(t *testing.T) {
	onBothEditions(t, func(t *testing.T, e edition) {
		t.Helper()
		// Enough rows for the full server to index them.
		rows := numbered(1500)
		kinds := map[spec.IndexType]spec.Metric{spec.HNSW: spec.Cosine, spec.IVFFlat: spec.L2, spec.Flat: spec.InnerProduct}
		for index, metric := range kinds {
			t.Run(string(index), func(t *testing.T) {
				t.Parallel()
				c := plain(t, index, metric)
				e.create(t, c)
				var writers sync.WaitGroup
				for part := range slices.Chunk(rows, 100) {
					writers.Go(func() {
						if err := e.Insert(t.Context(), batchOf(c, part)); err != nil {
							t.Error(err)
						}
					})
				}
				writers.Wait()

				var said []string
				progress := func(doing string) { said = append(said, doing) }
				for range 2 {
					check(t, e.Build(t.Context(), c, progress))
					check(t, e.Load(t.Context(), c.Name, progress))
				}
				for _, want := range []string{"flushing", "indexing, 1,500 of 1,500 rows"} {
					if !slices.Contains(said, want) {
						t.Errorf("progress lacks %q: %q", want, slices.Compact(slices.Clone(said)))
					}
				}
				e.wantCount(t, c, len(rows))
				wantExactScores(t, e, c, len(rows))
				wantRows(t, e, c, rows)
			})
		}
	})
}

func wantExactScores(t *testing.T, e edition, c milvus.Collection, rows int) {
	t.Helper()
	// The limit is above the index's ef.
	q := milvus.Query{Vectors: [][]float32{vectorOf(-1), vectorOf(-2), vectorOf(3)}, Limit: 200}
	answers, err := e.Search(t.Context(), c, q)
	check(t, err)
	for i, vector := range q.Vectors {
		exact, best := map[string]float64{}, "0"
		for n := range rows {
			key := strconv.Itoa(n)
			if exact[key] = exactScore(c.Vector.Space.Metric, vector, vectorOf(n)); exact[key] > exact[best] {
				best = key
			}
		}
		hits := answers[i]
		if len(hits) != q.Limit || hits[0].Key != best || !slices.IsSortedFunc(hits, func(a, b milvus.Hit) int { return cmp.Compare(b.Score, a.Score) }) {
			t.Fatalf("got %d hits, want %d in order from key %s: %v", len(hits), q.Limit, best, hits)
		}
		for _, hit := range hits {
			if math.Abs(float64(hit.Score)-exact[hit.Key]) > 1e-3 || hit.Stamp != 0 {
				t.Fatalf("got %+v, want the score %v", hit, exact[hit.Key])
			}
		}
	}
}

func TestBadParametersAreFinal(t *testing.T) {
	onBothEditions(t, func(t *testing.T, e edition) {
		t.Helper()
		ctx, c := t.Context(), plain(t, spec.HNSW, spec.L2)
		wantKind(t, e.Create(ctx, plain(t, spec.HNSW, "hamming")), fault.Config, "not a metric")
		e.create(t, c)
		// Lite takes any parameters.
		c.Vector.Index.M = 100_000
		if e.full {
			wantKind(t, e.Build(ctx, c, nil), fault.Config, c.Name)
		}
		wantKind(t, e.SetAlias(ctx, "with-hyphen", c.Name), fault.Config, "underscores")
		wantKind(t, second(e.Search(ctx, c, milvus.Query{Vectors: [][]float32{{1}}, Limit: 1})), fault.Config, "has 1 numbers")
		wantKind(t, second(e.Search(ctx, c, milvus.Query{Limit: milvus.MaxLimit + 1})), fault.Config, "limit")
		c.Vector.Space.Dimension++
		wantKind(t, e.Create(ctx, c), fault.Refused, "embedding(8)")
		wantKind(t, e.Insert(ctx, batchOf(c, numbered(1))), fault.BadInput, "has 8 numbers")
		c.Name = strings.Repeat("x", 300)
		wantKind(t, e.Create(ctx, c), fault.Config, "create")
		elsewhere := connect(t, milvus.Options{Address: e.address, Database: "absent"})
		wantKind(t, elsewhere.Create(ctx, plain(t, spec.Flat, spec.L2)), fault.Config, "absent")
	})
}
