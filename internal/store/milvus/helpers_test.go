package milvus_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/record"
	"feeder/internal/spec"
	"feeder/internal/store/milvus"
	"feeder/internal/store/milvus/milvustest"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

const dimension = 8

// edition is one of the two servers, with a client for it.
type edition struct {
	*milvus.Client
	address string
	full    bool
}

func onBothEditions(t *testing.T, test func(*testing.T, edition)) {
	t.Helper()
	t.Parallel()
	for _, service := range []localstack.Service{localstack.Milvus, stacktest.MilvusFull} {
		t.Run(string(service), func(t *testing.T) {
			t.Parallel()
			address := stacktest.Address(t, service)
			test(t, edition{Client: connect(t, milvus.Options{Address: address}), address: address, full: service == stacktest.MilvusFull})
		})
	}
}

func connect(t *testing.T, options milvus.Options) *milvus.Client {
	t.Helper()
	client := milvus.New(options)
	t.Cleanup(func() { check(t, client.Close()) })
	return client
}

func (e edition) outsider(t *testing.T) *milvustest.Outsider {
	t.Helper()
	return milvustest.Connect(t, e.address)
}

func newName(t *testing.T) string {
	t.Helper()
	return strings.ReplaceAll(stacktest.Site(t), "-", "_")
}

// plain describes a collection that carries nothing.
func plain(t *testing.T, index spec.IndexType, metric spec.Metric) milvus.Collection {
	t.Helper()
	return milvus.Collection{
		Name: newName(t), Stamp: rand.Int64(), Key: "id",
		Schema: record.Schema{{Name: "embedding", Type: record.ListOf(record.Float)}},
		Vector: spec.Vector{Column: "embedding", Space: spec.Space{Dimension: dimension, Metric: metric}, Index: spec.DefaultIndex(index)},
	}
}

// vectorOf gives the same vector for the same number.
func vectorOf(n int) []float32 {
	random := rand.New(rand.NewPCG(uint64(n), 1))
	vector := make([]float32, dimension)
	for i := range vector {
		vector[i] = float32(random.NormFloat64())
	}
	return vector
}

// numbered returns rows for a plain collection, with positions as far apart as those of different files.
func numbered(n int) []record.Row {
	rows := make([]record.Row, n)
	for i := range rows {
		rows[i] = record.Row{Key: strconv.Itoa(i), Position: int64(i/4000)<<40 | int64(i%4000), Values: []record.Value{record.VectorValue(vectorOf(i))}}
	}
	return rows
}

func batchOf(c milvus.Collection, rows []record.Row) *milvus.Batch {
	batch := milvus.NewBatch(c)
	for _, row := range rows {
		batch.Add(row)
	}
	return batch
}

func (e edition) create(t *testing.T, c milvus.Collection) {
	t.Helper()
	check(t, e.Create(t.Context(), c))
	t.Cleanup(func() { check(t, e.Drop(context.Background(), c.Name)) })
}

func (e edition) open(t *testing.T, c milvus.Collection) {
	t.Helper()
	check(t, e.Build(t.Context(), c, nil))
	check(t, e.Load(t.Context(), c.Name, nil))
}

func (e edition) publish(t *testing.T, c milvus.Collection, rows []record.Row) {
	t.Helper()
	e.create(t, c)
	check(t, e.Insert(t.Context(), batchOf(c, rows)))
	e.open(t, c)
}

func (e edition) wantCount(t *testing.T, c milvus.Collection, want int) {
	t.Helper()
	if n, err := e.Count(t.Context(), c); err != nil || n != int64(want) {
		t.Fatalf("counted %d rows, %v; want %d", n, err, want)
	}
}

func (e edition) search(t *testing.T, c milvus.Collection, q milvus.Query) []milvus.Hit {
	t.Helper()
	if q.Vectors == nil {
		q.Vectors = [][]float32{vectorOf(0)}
	}
	hits, err := e.Search(t.Context(), c, q)
	check(t, err)
	return hits[0]
}

func keysOf(hits []milvus.Hit) []string {
	var keys []string
	for _, hit := range hits {
		keys = append(keys, hit.Key)
	}
	return keys
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantIs(t *testing.T, call string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) || fault.KindOf(err) != "" {
		t.Errorf("%s gave %v of kind %q, want %v", call, err, fault.KindOf(err), want)
	}
}

func wantKind(t *testing.T, err error, kind fault.Kind, words string) {
	t.Helper()
	if err == nil || fault.KindOf(err) != kind || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v of kind %q, want kind %q and %q", err, fault.KindOf(err), kind, words)
	}
}

func second[T any](_ T, err error) error { return err }
