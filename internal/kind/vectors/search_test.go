package vectors_test

import (
	"errors"
	"os"
	"testing"

	"github.com/redis/go-redis/v9"

	"feeder/internal/kind/vectors"
	"feeder/internal/kind/vectors/storetest"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/record"
	"feeder/internal/run/dataset"
	"feeder/internal/spec"
	"feeder/internal/store/milvus"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/vectorcatalog"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

func fixture(t *testing.T, address string) storetest.Fixture {
	t.Helper()
	client := milvus.New(milvus.Options{Address: address})
	t.Cleanup(func() { _ = client.Close() })
	return storetest.Fixture{T: t, DB: client.Store(stacktest.Site(t), "items")}
}

func TestAPinnedVersionAnswersWithoutRedisUntilItIsDropped(t *testing.T) {
	ctx, f := t.Context(), fixture(t, stacktest.Address(t, localstack.Milvus))
	closed := redis.NewClient(&redis.Options{Addr: stacktest.Address(t, localstack.Redis)})
	f.Must(closed.Close())
	s := vectors.New(f.DB, vectorcatalog.New(redisclient.Wrap(closed), stacktest.Site(t), "items"))
	space, v := spec.Space{Name: "m1", Dimension: 2, Metric: spec.L2}, storetest.Plain(spec.Flat, spec.L2)
	v.Vector.Space = space
	var rows []record.Row
	for i, key := range []string{"a", "b", "c", "d"} {
		rows = append(rows, record.Row{Key: key, Position: int64(i), Values: []record.Value{record.VectorValue([]float32{float32(i), 1})}})
	}
	f.Create(v)
	f.Must(f.Write(v, false, rows))
	f.Must(f.DB.Build(ctx, v, storetest.Quiet))

	q := vectors.Query{Vector: []float32{3, 1}, Space: space, Limit: 2, Exclude: []string{"c"}}
	if hits, err := s.SearchVersion(ctx, v, q); err != nil || len(hits) != 2 || hits[0].Key != "d" || hits[1].Key != "b" {
		t.Errorf("got %v, %v; want d and b", hits, err)
	}
	other := q
	other.Space.Name = "m2"
	if _, err := s.SearchVersion(ctx, v, other); !errors.Is(err, vectors.ErrIncompatible) {
		t.Errorf("another space gave %v", err)
	}
	f.Must(f.DB.Drop(ctx, v.ID))
	if _, err := s.SearchVersion(ctx, v, q); !errors.Is(err, dataset.ErrVersionGone) {
		t.Errorf("a dropped version gave %v", err)
	}
}
