package vectors

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
	"feeder/internal/run/topn"
)

// maxSampleBytes bounds the vectors of one sample, which is read in one reply.
const maxSampleBytes = 32 << 20

// Sample is the part of a version that can be searched without the Database, highest priority first.
type Sample struct {
	Keys    []string
	Vectors [][]float32
}

// sampleSchema is that of a stored sample: the keys, and their vectors end to end.
var sampleSchema = record.Schema{{Name: "keys", Type: record.ListOf(record.String)}, {Name: "vectors", Type: record.ListOf(record.Float)}}

// Sampler chooses a version's Sample. Among equal priorities it goes by a hash of the
// key, so the choice is even and does not change from one version to the next.
type Sampler struct {
	priority int
	best     *topn.Best[sampled]
}

type sampled struct {
	priority float64
	hash     uint64
	key      string
	vector   []float32
}

// NewSampler returns an empty Sampler.
func NewSampler(v *catalog.Version) *Sampler {
	size := min(v.Vector.Emergency.Size, maxSampleBytes/(4*v.Vector.Space.Dimension))
	s := &Sampler{priority: -1, best: topn.New(size, func(a, b sampled) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.hash, b.hash))
	})}
	if column := v.Vector.Emergency.Priority; column != "" {
		s.priority = v.Schema.Index(column)
	}
	return s
}

// Add takes one row of the source, and its vector. A row without a priority comes last.
func (s *Sampler) Add(row record.Row, vector []float32) {
	item := sampled{priority: math.Inf(-1), hash: xxh3.HashString(row.Key)}
	if s.priority >= 0 && !row.Values[s.priority].IsNull() {
		item.priority = row.Values[s.priority].Float()
	}
	if s.best.Admits(item) {
		item.key, item.vector = strings.Clone(row.Key), slices.Clone(vector)
		s.best.Add(item)
	}
}

// SaveSample stores what the sampler has chosen.
func (s *Store) SaveSample(ctx context.Context, version string, sampler *Sampler) error {
	var (
		keys []record.Value
		flat []float32
	)
	for _, item := range sampler.best.Sorted() {
		keys, flat = append(keys, record.StringValue(item.key)), append(flat, item.vector...)
	}
	packed := record.AppendPacked(nil, []record.Value{record.ListValue(record.String, keys), record.VectorValue(flat)})
	return s.PutSample(ctx, version, packed)
}

// Emergency returns a version's sample, or dataset.ErrVersionGone. It needs only the CatalogStore.
func (s *Store) Emergency(ctx context.Context, version string) (Sample, error) {
	packed, err := s.GetSample(ctx, version)
	if err != nil {
		return Sample{}, err
	}
	values, err := record.Unpack(packed, sampleSchema)
	if err != nil {
		return Sample{}, fault.Corrupt.Errorf("the emergency sample of version %s: %w", version, err)
	}
	var sample Sample
	for key := range values[0].Elements() {
		sample.Keys = append(sample.Keys, strings.Clone(key.Text()))
	}
	if len(sample.Keys) > 0 {
		flat := values[1].AppendVector(nil)
		sample.Vectors = slices.Collect(slices.Chunk(flat, len(flat)/len(sample.Keys)))
	}
	return sample, nil
}

// HasSample fails with dataset.ErrVersionGone if the CatalogStore has lost a checked version's sample.
func (s *Store) HasSample(ctx context.Context, version string) error {
	versions, err := s.ListSamples(ctx)
	if err == nil && !slices.Contains(versions, version) {
		return dataset.ErrVersionGone
	}
	return err
}
