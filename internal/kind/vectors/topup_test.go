package vectors

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"feeder/internal/kind/filter"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
	"feeder/internal/store/milvus"
	"feeder/internal/store/milvus/milvustest"
)

const (
	spreadRows      = 5000
	spreadDimension = 8
)

func spreadVector(n int) []float32 {
	random, vector := rand.New(rand.NewPCG(uint64(n), 1)), make([]float32, spreadDimension)
	for i := range vector {
		vector[i] = float32(random.NormFloat64())
	}
	return vector
}

// spread loads a version whose row n has n modulo 100 in its column "bucket".
func spread(t *testing.T, address string, index spec.IndexType, metric spec.Metric) (*Store, *catalog.Version) {
	t.Helper()
	ctx, client := t.Context(), milvus.New(milvus.Options{Address: address})
	s := New(client, nil, stacktest.Site(t), "items")
	v := &catalog.Version{
		ID: "20260301-020000-abcde", Key: []string{"id"}, Review: catalog.Review{Keys: spreadRows},
		Schema: record.Schema{{Name: "v", Type: record.ListOf(record.Float)}, {Name: "bucket", Type: record.Int64}},
		Vector: spec.Vector{Column: "v", Space: spec.Space{Dimension: spreadDimension, Metric: metric}, Index: spec.DefaultIndex(index)},
	}
	c := s.collection(v)
	batch := milvus.NewBatch(c)
	for n := range spreadRows {
		values := []record.Value{record.VectorValue(spreadVector(n)), record.IntValue(int64(n % 100))}
		batch.Add(record.Row{Key: strconv.Itoa(n), Position: int64(n), Values: values})
	}
	t.Cleanup(func() {
		if err := errors.Join(client.Drop(context.Background(), c.Name), client.Close()); err != nil {
			t.Error(err)
		}
	})
	if err := errors.Join(client.Create(ctx, c), client.Insert(ctx, batch), client.Build(ctx, c, nil), client.Load(ctx, c.Name, nil)); err != nil {
		t.Fatal(err)
	}
	return s, v
}

func within(percent, limit int) Query {
	q := Query{Vector: spreadVector(-1), Limit: limit}
	if percent < 100 {
		q.Where = []filter.Condition{{Column: "bucket", Op: filter.Less, Values: []record.Value{record.IntValue(int64(percent))}}}
	}
	return q
}

func TestASearchGivesAsManyAsMatch(t *testing.T) {
	for _, service := range []localstack.Service{localstack.Milvus, stacktest.MilvusFull} {
		for index, metric := range map[spec.IndexType]spec.Metric{spec.HNSW: spec.Cosine, spec.IVFFlat: spec.L2} {
			t.Run(string(service)+"/"+string(index), func(t *testing.T) {
				t.Parallel()
				proxy := milvustest.Proxy(t, stacktest.Address(t, service))
				s, v := spread(t, proxy.Address(), index, metric)
				cases := []struct{ percent, limit, want int }{{8, 100, 100}, {1, 100, 50}, {0, 100, 0}, {30, 1000, 1000}, {100, 6000, spreadRows}}
				for _, c := range cases {
					q := within(c.percent, c.limit)
					hits, err := s.SearchVersion(t.Context(), v, q)
					if err != nil || len(hits) != c.want {
						t.Fatalf("%+v: got %d hits, %v", c, len(hits), err)
					}
					wantMatches(t, hits, q, metric, c.percent)
				}

				proxy.Inject(func(method string, forward func() error) error {
					if method == "Query" {
						return errors.New("no queries today")
					}
					return forward()
				})
				if hits, err := s.SearchVersion(t.Context(), v, within(8, 1000)); !errors.Is(err, ErrShort) || len(hits) == 0 {
					t.Errorf("a search that cannot be topped up gave %d hits, %v", len(hits), err)
				}
			})
		}
	}
}

func wantMatches(t *testing.T, hits []milvus.Hit, q Query, metric spec.Metric, percent int) {
	t.Helper()
	seen := map[string]bool{}
	for i, hit := range hits {
		n, _ := strconv.Atoi(hit.Key)
		misscored := math.Abs(float64(hit.Score-Nearness(metric, q.Vector, spreadVector(n)))) > 1e-3
		if seen[hit.Key] || n%100 >= percent || misscored || i > 0 && hit.Score > hits[i-1].Score {
			t.Fatalf("at %d%%, hit %d is %+v", percent, i, hit)
		}
		seen[hit.Key] = true
	}
}
