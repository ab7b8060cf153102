package storetest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/kind/vectors"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
)

const dimension = 8

// Fixture fills and reads a database, and fails its test on any error.
type Fixture struct {
	T  *testing.T
	DB vectors.Database
}

var indexes = map[spec.IndexType]spec.Index{
	spec.HNSW:    {Type: spec.HNSW, M: 16, EfConstruction: 200, Ef: 128},
	spec.IVFFlat: {Type: spec.IVFFlat, NList: 128, NProbe: 32},
	spec.Flat:    {Type: spec.Flat},
}

// Plain describes a new version that has no scalar fields.
func Plain(index spec.IndexType, metric spec.Metric) *catalog.Version {
	return &catalog.Version{
		ID: fmt.Sprintf("20260301-020000-%05x", rand.N(1<<20)), Key: []string{"id"},
		Schema: record.Schema{{Name: "embedding", Type: record.ListOf(record.Float)}},
		Vector: spec.Vector{Column: "embedding", Space: spec.Space{Dimension: dimension, Metric: metric}, Index: indexes[index]},
	}
}

// Vector gives the same vector for the same number.
func Vector(n int) []float32 {
	random := rand.New(rand.NewPCG(uint64(n), 1))
	vector := make([]float32, dimension)
	for i := range vector {
		vector[i] = float32(random.NormFloat64())
	}
	return vector
}

// Numbered returns rows for a Plain version, with positions as far apart as those of different files.
func Numbered(n int) []record.Row {
	rows := make([]record.Row, n)
	for i := range rows {
		position := int64(i/4000)<<40 | int64(i%4000)
		rows[i] = record.Row{Key: strconv.Itoa(i), Position: position, Values: []record.Value{record.VectorValue(Vector(i))}}
	}
	return rows
}

// Quiet is a vectors.Progress that does nothing.
func Quiet(string) {}

// Must fails the test on an error.
func (f Fixture) Must(err error) {
	f.T.Helper()
	if err != nil {
		f.T.Fatal(err)
	}
}

// Create makes a collection that lasts as long as the test.
func (f Fixture) Create(v *catalog.Version) {
	f.T.Helper()
	f.Must(f.DB.Create(f.T.Context(), v))
	f.T.Cleanup(func() { f.Must(f.DB.Drop(context.Background(), v.ID)) })
}

// Write writes rows in one batch.
func (f Fixture) Write(v *catalog.Version, replace bool, rows []record.Row) error {
	batch := f.DB.NewBatch(v, replace, Quiet)
	for _, row := range rows {
		batch.Add(row)
	}
	return batch.Write(f.T.Context())
}

// Open builds and loads a collection.
func (f Fixture) Open(v *catalog.Version) {
	f.T.Helper()
	f.Must(f.DB.Build(f.T.Context(), v, Quiet))
	f.Must(f.DB.Load(f.T.Context(), v.ID, Quiet))
}

// Publish creates, fills and opens a collection.
func (f Fixture) Publish(v *catalog.Version, rows []record.Row) {
	f.T.Helper()
	f.Create(v)
	f.Must(f.Write(v, false, rows))
	f.Open(v)
}

// Search returns the keys that a request finds. Without a vector it asks for Vector(0).
func (f Fixture) Search(v *catalog.Version, q vectors.Request) (keys []string) {
	f.T.Helper()
	if q.Vectors == nil {
		q.Vectors = [][]float32{Vector(0)}
	}
	hits, err := f.DB.Search(f.T.Context(), v, q)
	f.Must(err)
	for _, hit := range hits[0] {
		keys = append(keys, hit.Key)
	}
	return keys
}

// Reads makes the calls that need a loaded collection, and returns their errors by name.
func (f Fixture) Reads(v *catalog.Version) map[string]error {
	ctx, errs := f.T.Context(), map[string]error{}
	_, errs["Count"] = f.DB.Count(ctx, v)
	_, errs["Read"] = f.DB.Read(ctx, v, []string{"1"})
	_, errs["Search"] = f.DB.Search(ctx, v, vectors.Request{Vectors: [][]float32{Vector(0)}, Limit: 1})
	errs["Deduplicate"] = f.DB.Deduplicate(ctx, v, 10, Quiet)
	return errs
}

// WantCount fails the test unless a collection has so many rows.
func (f Fixture) WantCount(v *catalog.Version, want int) {
	f.T.Helper()
	if n, err := f.DB.Count(f.T.Context(), v); err != nil || n != int64(want) {
		f.T.Fatalf("counted %d rows, %v; want %d", n, err, want)
	}
}

// WantRows reads the rows back, among keys that are not there.
func (f Fixture) WantRows(v *catalog.Version, rows []record.Row) {
	f.T.Helper()
	absent := []string{"", "absent", "\xff", strings.Repeat("k", record.MaxKeyBytes+1)}
	keys := slices.Clone(absent)
	for _, row := range rows {
		keys = append(keys, row.Key)
	}
	entities, err := f.DB.Read(f.T.Context(), v, append(keys, rows[0].Key))
	f.Must(err)
	for i, key := range absent {
		if entities[i].Found {
			f.T.Errorf("found the key %q", key)
		}
	}
	for i, row := range append(slices.Clone(rows), rows[0]) {
		if got := entities[len(absent)+i]; !got.Found || got.Position != row.Position || !slices.Equal(got.Values, row.Values) {
			f.T.Errorf("key %q: got %.500s, want %.500s", row.Key, fmt.Sprint(got), fmt.Sprint(row))
		}
	}
}

// WantIs fails the test unless each call gave want, as an error that is worth a retry.
func (f Fixture) WantIs(want error, calls map[string]error) {
	f.T.Helper()
	for call, err := range calls {
		if !errors.Is(err, want) || fault.KindOf(err) != "" {
			f.T.Errorf("%s gave %v of kind %q, want %v", call, err, fault.KindOf(err), want)
		}
	}
}

// WantKind fails the test unless err is of a kind and has some words.
func (f Fixture) WantKind(err error, kind fault.Kind, words string) {
	f.T.Helper()
	if err == nil || fault.KindOf(err) != kind || !strings.Contains(err.Error(), words) {
		f.T.Errorf("got %v of kind %q, want kind %q and %q", err, fault.KindOf(err), kind, words)
	}
}
