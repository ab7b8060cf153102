package vectors

import (
	"context"
	"fmt"

	"feeder/internal/run/catalog"
	"feeder/internal/store/milvus"
)

// AliasTarget returns the collection that the alias names, or "".
func (s *Store) AliasTarget(ctx context.Context) (string, error) {
	return s.milvus.AliasTarget(ctx, s.alias)
}

// Stray returns the collection that the alias names, if it is this pipeline's but is newer than
// the catalog knows. That means that Redis has lost the catalog, or has gone back in time.
func (s *Store) Stray(ctx context.Context) (string, error) {
	target, c, err := s.look(ctx)
	if err != nil || !s.isStray(target, c) {
		return "", err
	}
	return target, nil
}

// look reads the alias first, so that the catalog is at least as new.
func (s *Store) look(ctx context.Context) (target string, _ *catalog.Catalog, err error) {
	if target, err = s.AliasTarget(ctx); err != nil {
		return "", nil, err
	}
	c, err := s.Catalog(ctx)
	return target, &c, err
}

func (s *Store) isStray(target string, c *catalog.Catalog) bool {
	id, live := s.versionOf(target), c.Newest(catalog.Live)
	return id != "" && c.Find(id) == nil && (live == nil || id > live.ID)
}

// Align points the alias at the live collection, unless it names a Stray. Having moved it, it looks again, as a switch may have come between.
func (s *Store) Align(ctx context.Context) error {
	if s.behind != nil && s.behind(ctx) {
		return nil
	}
	for {
		target, c, err := s.look(ctx)
		if err != nil || s.isStray(target, c) {
			return err
		}
		switch live := c.Newest(catalog.Live); {
		case live != nil && target != s.CollectionName(live.ID):
			err = s.milvus.SetAlias(ctx, s.alias, s.CollectionName(live.ID))
		case live == nil && c.Find(s.versionOf(target)) != nil:
			err = s.milvus.DropAlias(ctx, s.alias) // a first publish was switched back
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

// Searchable fails unless a version answers a search.
func (s *Store) Searchable(ctx context.Context, v *catalog.Version) error {
	if v.Review.Keys == 0 {
		return nil
	}
	_, err := s.probe(ctx, v, 1, "")
	return err
}
