package vectors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"feeder/internal/run/catalog"
	"feeder/internal/run/topn"
	"feeder/internal/spec"
)

// ErrShort comes with the hits of a search that found fewer than its limit, although more rows may match.
var ErrShort = errors.New("the search found fewer items than match it")

const (
	// Up to fewRows, scoring every match costs less than searching again.
	fewRows = 1000
	// A scan reads at most maxScanRows and maxScanBytes.
	maxScanRows  = 16384
	maxScanBytes = 16 << 20
	// spareBreadth is how many times more rows a second search looks at than would hold enough matches if those were spread evenly.
	spareBreadth = 4
)

// topUp completes the hits of a search. An index looks only at the rows around the query, of which a
// filter may leave too few, so a short answer does not show that there are no more.
func (s *Store) topUp(ctx context.Context, v *catalog.Version, q Request, hits []Hit) ([]Hit, error) {
	if len(hits) >= q.Limit || int64(len(hits)) == v.Review.Keys || v.Vector.Index.Type == spec.Flat {
		return hits, nil
	}
	// The hits in hand must still reach the caller in time.
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)*3/4)
		defer cancel()
	}
	matching, err := s.db.CountMatching(ctx, v, q)
	if err != nil {
		return hits, fmt.Errorf("%w: %w", ErrShort, err)
	}
	want := min(matching, int64(q.Limit))
	scannable := matching <= maxScanRows && matching*int64(4*v.Vector.Space.Dimension) <= maxScanBytes
	if int64(len(hits)) < want && (matching > fewRows || !scannable) {
		q.Breadth = int(spareBreadth * want * v.Review.Keys / matching)
		wider, err := s.search(ctx, v, q)
		if err != nil {
			return hits, fmt.Errorf("%w: %w", ErrShort, err)
		}
		hits = wider[0]
	}
	if int64(len(hits)) >= want {
		return hits, nil
	}
	if !scannable {
		return hits, ErrShort
	}
	exact, err := s.scan(ctx, v, q)
	if err != nil {
		return hits, fmt.Errorf("%w: %w", ErrShort, err)
	}
	return exact, nil
}

// scan scores every row that matches.
func (s *Store) scan(ctx context.Context, v *catalog.Version, q Request) ([]Hit, error) {
	nearest := topn.New(q.Limit, func(a, b Hit) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), strings.Compare(a.Key, b.Key))
	})
	err := s.db.ReadMatching(ctx, v, q, func(key string, vector []float32) {
		nearest.Add(Hit{Key: key, Score: Nearness(v.Vector.Space.Metric, q.Vectors[0], vector)})
	})
	return nearest.Sorted(), err
}
