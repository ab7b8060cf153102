package milvus

import (
	"cmp"
	"context"

	"feeder/internal/kind/vectors"
	"feeder/internal/run/catalog"
)

// CountMatching implements vectors.Searcher.
func (s *Store) CountMatching(ctx context.Context, v *catalog.Version, q vectors.Request) (n int64, err error) {
	defer s.explain(&err, "count", s.CollectionName(v.ID))
	_, filter, err := s.filterFor(ctx, v, q)
	if err != nil {
		return 0, err
	}
	return s.count(ctx, s.CollectionName(v.ID), filter, bounded)
}

// ReadMatching implements vectors.Searcher. The rows come in one reply.
func (s *Store) ReadMatching(ctx context.Context, v *catalog.Version, q vectors.Request, yield func(string, []float32)) (err error) {
	defer s.explain(&err, "read", s.CollectionName(v.ID))
	l, filter, err := s.filterFor(ctx, v, q)
	if err != nil {
		return err
	}
	// Milvus refuses a query that has neither a filter nor a limit.
	answer, err := s.query(ctx, l.Name, cmp.Or(filter, l.keyField+` != ""`), bounded, l.keyField, l.vectorField())
	if err != nil {
		return err
	}
	keys, dim := answer.texts(l.keyField), l.dimension()
	numbers := answer.field(l.vectorField()).GetVectors().GetFloatVector().GetData()
	if len(numbers) != dim*len(keys) {
		return errMalformed
	}
	for i, key := range keys {
		yield(key, numbers[i*dim:(i+1)*dim])
	}
	return nil
}

func (s *Store) filterFor(ctx context.Context, v *catalog.Version, q vectors.Request) (l layout, filter string, err error) {
	if l, err = s.layout(v); err != nil {
		return l, "", err
	}
	lite, err := s.isLite(ctx)
	if err != nil {
		return l, "", err
	}
	filter, err = l.filter(q, lite)
	return l, filter, err
}
