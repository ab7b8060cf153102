package vectors

import (
	"context"
	"errors"
	"fmt"

	"feeder/internal/kind/filter"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/dataset"
	"feeder/internal/spec"
)

// ErrIncompatible means that no live index is in a space that the query's vector may be paired with.
var ErrIncompatible = errors.New("the query and the index are in incompatible spaces")

// Query asks for the items nearest to a vector.
type Query struct {
	Vector []float32
	// Space is that of the version which Vector was read from.
	Space   spec.Space
	Limit   int
	Where   []filter.Condition
	Exclude []string
}

// Fits fails with ErrIncompatible unless the query may be put to a version.
func (q Query) Fits(v *catalog.Version) error {
	q.Space.Dimension = len(q.Vector)
	mismatch := q.Space.Mismatch(v.Vector.Space)
	if len(q.Vector) == 0 {
		mismatch = "the query has no vector"
	}
	if mismatch != "" {
		return fmt.Errorf("%w: %s", ErrIncompatible, mismatch)
	}
	return nil
}

// SearchVersion asks a version that the caller has pinned, live or not, and needs no catalog to succeed.
// It fails with ErrIncompatible, before any call, or with dataset.ErrVersionGone if another should be asked.
// With ErrShort it returns the hits that it has.
func (s *Store) SearchVersion(ctx context.Context, v *catalog.Version, q Query) ([]Hit, error) {
	if err := q.Fits(v); err != nil {
		return nil, err
	}
	query := Request{Vectors: [][]float32{q.Vector}, Limit: q.Limit, Where: q.Where, Exclude: q.Exclude}
	answers, err := s.search(ctx, v, query)
	if err == nil {
		return s.topUp(ctx, v, query, answers[0])
	}
	// A collection that is being dropped fails in many ways.
	if live, _ := s.Live(ctx); live != nil && live.ID != v.ID {
		return nil, dataset.ErrVersionGone
	}
	return nil, err
}

func (s *Store) search(ctx context.Context, v *catalog.Version, q Request) ([][]Hit, error) {
	return loaded(ctx, s, v, func() ([][]Hit, error) { return s.db.Search(ctx, v, q) })
}

// warmProbes is how many searches a version has answered before any reader's.
const warmProbes = 32

// Warm loads a checked version, and fails unless it answers searches.
func (s *Store) Warm(ctx context.Context, v *catalog.Version, progress Progress) error {
	if err := s.Load(ctx, v, progress); err != nil || v.Review.Keys == 0 {
		return err
	}
	progress("searching")
	return s.probe(ctx, v, warmProbes)
}

// Searchable fails unless a version answers a search.
func (s *Store) Searchable(ctx context.Context, v *catalog.Version) error {
	if v.Review.Keys == 0 {
		return nil
	}
	return s.probe(ctx, v, 1)
}

// probe searches for up to count of a version's own vectors, and fails unless each gets an answer.
func (s *Store) probe(ctx context.Context, v *catalog.Version, count int) error {
	keys, queries, err := s.probes(ctx, v, count)
	if err != nil {
		return err
	}
	answers, err := s.search(ctx, v, Request{Vectors: queries, Limit: recallDepth})
	for i, hits := range answers {
		if len(hits) == 0 {
			return fmt.Errorf("a search for the vector of %q found nothing", keys[i])
		}
	}
	return err
}

// probes returns up to count of a version's own keys, and their vectors.
func (s *Store) probes(ctx context.Context, v *catalog.Version, count int) ([]string, [][]float32, error) {
	keys := checks.Keys(checks.Spread(v.Review.Profile.Probes, count))
	queries, err := s.vectorsOf(ctx, v, keys)
	return keys, queries, err
}

func (s *Store) vectorsOf(ctx context.Context, v *catalog.Version, keys []string) ([][]float32, error) {
	entities, err := s.Read(ctx, v.ID, keys)
	if err != nil {
		return nil, err
	}
	vectors, column := make([][]float32, len(keys)), v.Schema.Index(v.Vector.Column)
	for i, entity := range entities {
		if !entity.Found {
			return nil, fmt.Errorf("key %q is missing: %w", keys[i], dataset.ErrVersionGone)
		}
		vectors[i] = entity.Values[column].AppendVector(nil)
	}
	return vectors, nil
}
