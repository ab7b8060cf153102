package vectors_test

import (
	"errors"
	"math"
	"strconv"
	"testing"

	"feeder/internal/kind/filter"
	"feeder/internal/kind/vectors"
	"feeder/internal/kind/vectors/storetest"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
	"feeder/internal/store/milvus/milvustest"
)

const spreadRows = 5000

// spread loads a version whose row n has n modulo 100 in its column "bucket".
func spread(t *testing.T, address string, index spec.IndexType, metric spec.Metric) (*vectors.Store, *catalog.Version) {
	t.Helper()
	f, v, rows := fixture(t, address), storetest.Plain(index, metric), storetest.Numbered(spreadRows)
	v.Review.Keys = spreadRows
	v.Schema = append(v.Schema, record.Column{Name: "bucket", Type: record.Int64})
	for n := range rows {
		rows[n].Values = append(rows[n].Values, record.IntValue(int64(n%100)))
	}
	f.Publish(v, rows)
	return vectors.New(f.DB, nil), v
}

func within(percent, limit int) vectors.Query {
	q := vectors.Query{Vector: storetest.Vector(-1), Limit: limit}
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
				if hits, err := s.SearchVersion(t.Context(), v, within(8, 1000)); !errors.Is(err, vectors.ErrShort) || len(hits) == 0 {
					t.Errorf("a search that cannot be topped up gave %d hits, %v", len(hits), err)
				}
			})
		}
	}
}

func wantMatches(t *testing.T, hits []vectors.Hit, q vectors.Query, metric spec.Metric, percent int) {
	t.Helper()
	seen := map[string]bool{}
	for i, hit := range hits {
		n, _ := strconv.Atoi(hit.Key)
		misscored := math.Abs(float64(hit.Score-vectors.Nearness(metric, q.Vector, storetest.Vector(n)))) > 1e-3
		if seen[hit.Key] || n%100 >= percent || misscored || i > 0 && hit.Score > hits[i-1].Score {
			t.Fatalf("at %d%%, hit %d is %+v", percent, i, hit)
		}
		seen[hit.Key] = true
	}
}
