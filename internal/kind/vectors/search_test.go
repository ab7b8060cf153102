package vectors

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/redis/go-redis/v9"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
	"feeder/internal/spec"
	"feeder/internal/store/milvus"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

func TestAPinnedVersionAnswersWithoutRedisUntilItIsDropped(t *testing.T) {
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	client, closed := milvus.New(milvus.Options{Address: stacktest.Address(t, localstack.Milvus)}), redis.NewClient(&redis.Options{Addr: stacktest.Address(t, localstack.Redis)})
	must(closed.Close())
	s := New(client, closed, stacktest.Site(t), "items")
	space := spec.Space{Name: "m1", Dimension: 2, Metric: spec.L2}
	v := &catalog.Version{
		ID: "20260301-020000-abcde", Key: []string{"id"}, Schema: record.Schema{{Name: "v", Type: record.ListOf(record.Float)}},
		Vector: spec.Vector{Column: "v", Space: space, Index: spec.DefaultIndex(spec.Flat)},
	}
	c := s.collection(v)
	must(client.Create(ctx, c))
	t.Cleanup(func() { must(errors.Join(client.Drop(context.Background(), c.Name), client.Close())) })
	batch := milvus.NewBatch(c)
	for i, key := range []string{"a", "b", "c", "d"} {
		batch.Add(record.Row{Key: key, Position: int64(i), Values: []record.Value{record.VectorValue([]float32{float32(i), 1})}})
	}
	must(client.Insert(ctx, batch))
	must(client.Build(ctx, c, nil))

	q := Query{Vector: []float32{3, 1}, Space: space, Limit: 2, Exclude: []string{"c"}}
	if hits, err := s.SearchVersion(ctx, v, q); err != nil || len(hits) != 2 || hits[0].Key != "d" || hits[1].Key != "b" {
		t.Errorf("got %v, %v; want d and b", hits, err)
	}
	other := q
	other.Space.Name = "m2"
	if _, err := s.SearchVersion(ctx, v, other); !errors.Is(err, ErrIncompatible) {
		t.Errorf("another space gave %v", err)
	}
	must(client.Drop(ctx, c.Name))
	if _, err := s.SearchVersion(ctx, v, q); !errors.Is(err, dataset.ErrVersionGone) {
		t.Errorf("a dropped version gave %v", err)
	}
}
