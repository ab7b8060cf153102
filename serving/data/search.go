package data

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"

	"feeder/internal/fault"
	"feeder/internal/kind/filter"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/kind/vectors"
	"feeder/internal/record"
	"feeder/internal/spec"
)

// Query asks a tags or a vectors pipeline for candidates.
type Query struct {
	Limit int
	// Tags and OrderBy are for a tags pipeline.
	Tags    []string
	OrderBy string
	// Vector, which is in Space, is for a vectors pipeline.
	Vector []float32
	Space  spec.Space
	// Where may name only columns that the version's Schema has.
	Where   []filter.Condition
	Exclude []string
}

// searched keeps its query so that it can be put to the next version.
type searched struct {
	query Query
	hits  []Hit
}

// shortError carries the hits of a search that could not be completed. As an error they stay out of the cache.
type shortError struct{ hits []Hit }

func (shortError) Error() string { return vectors.ErrShort.Error() }

// Search returns up to q.Limit hits, best first. The caller must not change them.
// Cut says that the version has more, which a higher limit would not give.
func (r *Reader) Search(ctx context.Context, v *Version, q Query) (hits []Hit, cut bool, err error) {
	limit := q.Limit
	q.Limit = min(roundUp(limit), MaxDepth)
	found, err := r.searches.Get(ctx, key{v.shared, q.digest()}, func(ctx context.Context) (searched, error) { return r.search(ctx, v, q) })
	if short, ok := errors.AsType[shortError](err); ok {
		found.hits, cut, err = short.hits, len(short.hits) < limit, nil
	}
	hits = found.hits[:min(limit, len(found.hits))]
	return hits, cut || len(hits) == MaxDepth, err
}

func (r *Reader) search(ctx context.Context, v *Version, q Query) (searched, error) {
	if v.of.kind.search == nil {
		return searched{}, fault.Config.Errorf("%s: a %s pipeline cannot be searched", v.Pipeline, v.of.Kind)
	}
	found, short := searched{query: q}, false
	err := r.call(ctx, v.of, 1, func(ctx context.Context) (err error) {
		found.hits, err = v.of.kind.search(ctx, v, q)
		if short = errors.Is(err, vectors.ErrShort); short {
			v.of.complaints.Do(func() { r.log.WarnContext(ctx, "a search was short", "pipeline", v.Pipeline, "error", err) })
			return nil
		}
		return err
	})
	if err == nil && short {
		err = shortError{found.hits}
	}
	return found, err
}

// roundUp adds at most a quarter, so that a limit which moves with the drop rate keeps its cache entry.
func roundUp(limit int) int {
	step := 1 << max(bits.Len(uint(limit))-3, 0)
	return (limit + step - 1) / step * step
}

// withListedTexts keeps a store, which compares whole texts, from leaving out a text such as a|b that lists a wanted value.
func withListedTexts(where []filter.Condition, schema record.Schema) []filter.Condition {
	where = slices.Clone(where)
	for n, c := range where {
		if i := schema.Index(c.Column); i >= 0 && schema[i].Type == record.String && c.Op == filter.In {
			where[n].Op = filter.InOrListed
		}
	}
	return where
}

func searchTags(ctx context.Context, v *Version, q Query) ([]Hit, error) {
	query := docstore.Query{Columns: v.of.Sync.Tags, Tags: q.Tags, OrderBy: q.OrderBy, Limit: q.Limit, Exclude: q.Exclude}
	query.Where = withListedTexts(q.Where, v.Schema)
	found, err := v.of.store.Index.Search(ctx, v.Index, query)
	hits := make([]Hit, len(found))
	for i, hit := range found {
		hits[i] = Hit{ID: hit.Key, Score: hit.Score}
	}
	return hits, err
}

func searchVectors(ctx context.Context, v *Version, q Query) ([]Hit, error) {
	query := vectors.Query{Vector: q.Vector, Space: q.Space, Limit: q.Limit, Exclude: q.Exclude}
	for _, c := range withListedTexts(q.Where, v.Schema) {
		if i := v.Schema.Index(c.Column); i >= 0 && v.Schema[i].Type.IsList() {
			if c.Op != filter.In {
				continue
			}
			c.Op = filter.ContainsAny
		}
		query.Where = append(query.Where, c)
	}
	found, err := v.of.store.Vectors.SearchVersion(ctx, v.Catalog, query)
	// Milvus cannot spell every value. The caller filters what comes back in any case.
	if fault.KindOf(err) == fault.Config && !errors.Is(err, vectors.ErrShort) && len(query.Where) > 0 {
		query.Where = nil
		found, err = v.of.store.Vectors.SearchVersion(ctx, v.Catalog, query)
	}
	hits := make([]Hit, len(found))
	for i, hit := range found {
		hits[i] = Hit{ID: hit.Key, Score: float64(hit.Score)}
	}
	return hits, err
}

// digest differs for any two queries that could have different answers.
func (q Query) digest() string {
	b := binary.AppendUvarint(make([]byte, 0, q.size()), uint64(q.Limit))
	texts := func(texts ...string) {
		b = binary.AppendUvarint(b, uint64(len(texts)))
		for _, text := range texts {
			b = append(binary.AppendUvarint(b, uint64(len(text))), text...)
		}
	}
	texts(q.Tags...)
	texts(q.Exclude...)
	texts(q.OrderBy, q.Space.Name, q.Space.Model, q.Space.Preprocessing, string(q.Space.Metric))
	texts(q.Space.Compatible...)
	b = binary.AppendUvarint(b, uint64(len(q.Vector)))
	for _, x := range q.Vector {
		b = binary.LittleEndian.AppendUint32(b, math.Float32bits(x))
	}
	for _, c := range q.Where {
		values := []string{c.Column, string(c.Op)}
		for _, v := range c.Values {
			values = append(values, string(v.AppendTyped(nil)))
		}
		texts(values...)
	}
	sum := sha256.Sum256(b)
	return string(sum[:])
}

func (q Query) size() int {
	size := 256 + 4*len(q.Vector)
	for _, texts := range [][]string{q.Tags, q.Exclude} {
		for _, text := range texts {
			size += 16 + len(text)
		}
	}
	for _, c := range q.Where {
		for _, v := range c.Values {
			size += valueBytes + v.Size()
		}
	}
	return size
}

// Sample returns the vectors that a version keeps for emergencies.
func (r *Reader) Sample(ctx context.Context, v *Version) (sample vectors.Sample, err error) {
	err = r.guarded(ctx, v.of, v.of.pinGuard, 1, func(ctx context.Context) (err error) {
		sample, err = v.of.store.Vectors.Emergency(ctx, v.ID)
		return err
	})
	return sample, err
}
