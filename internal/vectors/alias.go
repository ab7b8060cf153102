package vectors

import (
	"context"
	"fmt"

	"feeder/internal/catalog"
	"feeder/internal/milvus"
)

// AliasTarget returns the collection that the alias names, or "".
func (s *Store) AliasTarget(ctx context.Context) (string, error) {
	return s.milvus.AliasTarget(ctx, s.alias)
}

// Align points the alias at the live collection. Having moved it, it looks again, as a switch may have come between.
func (s *Store) Align(ctx context.Context) error {
	for {
		target, err := s.AliasTarget(ctx)
		if err != nil {
			return err
		}
		c, err := s.Catalog(ctx)
		if err != nil {
			return err
		}
		switch live := c.Newest(catalog.Live); {
		case live != nil && target != s.CollectionName(live.ID):
			err = s.milvus.SetAlias(ctx, s.alias, s.CollectionName(live.ID))
		case live == nil && c.Find(s.versionOf(target)) != nil:
			// A first publish was switched back. A target that the catalog does not know stays: the catalog may have been lost.
			err = s.milvus.DropAlias(ctx, s.alias)
		default:
			return nil
		}
		if err != nil {
			return fmt.Errorf("move the alias %s: %w", s.alias, gone(err))
		}
	}
}

// Served returns the collection that answers a search through the alias, or "" if none does.
// The alias can name one collection and still serve another, so the answer itself is asked.
func (s *Store) Served(ctx context.Context, live *catalog.Version) (string, error) {
	target, err := s.AliasTarget(ctx)
	if err != nil || target != s.CollectionName(live.ID) || live.Review.Keys == 0 {
		return target, err
	}
	answers, err := s.probe(ctx, live, 1, s.alias)
	if err != nil {
		return "", fmt.Errorf("search through the alias %s: %w", s.alias, err)
	}
	c, err := s.Catalog(ctx)
	for _, v := range c.Versions {
		if stampOf(v.ID) == answers[0][0].Stamp {
			return s.CollectionName(v.ID), nil
		}
	}
	return "a collection that is no longer kept", err
}

// warmProbes is how many searches a version has answered before any reader's.
const warmProbes = 32

// Warm loads a checked version, and fails unless it answers searches.
func (s *Store) Warm(ctx context.Context, v *catalog.Version, progress milvus.Progress) error {
	if err := s.Load(ctx, v, progress); err != nil || v.Review.Keys == 0 {
		return err
	}
	progress("searching")
	_, err := s.probe(ctx, v, warmProbes, "")
	return err
}
