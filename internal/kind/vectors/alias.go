package vectors

import (
	"context"
	"fmt"

	"feeder/internal/run/catalog"
)

// Exposed returns the collection that other clients find under the alias.
func (s *Store) Exposed(ctx context.Context) (Target, error) { return s.db.Exposed(ctx) }

// Stray returns the collection that the alias names, if it is this pipeline's but is newer than
// the catalog knows. That means that the catalog was lost, or has gone back in time.
func (s *Store) Stray(ctx context.Context) (string, error) {
	target, c, err := s.aliasAndCatalog(ctx)
	if err != nil || !target.isStray(c) {
		return "", err
	}
	return target.Collection, nil
}

// aliasAndCatalog reads the alias first, so that the catalog is at least as new.
func (s *Store) aliasAndCatalog(ctx context.Context) (Target, *catalog.Catalog, error) {
	target, err := s.Exposed(ctx)
	if err != nil {
		return Target{}, nil, err
	}
	c, err := s.Catalog(ctx)
	return target, &c, err
}

func (t Target) isStray(c *catalog.Catalog) bool {
	live := c.Newest(catalog.Live)
	return t.Version != "" && c.Find(t.Version) == nil && (live == nil || t.Version > live.ID)
}

// Align points the alias at the live collection, unless it names a Stray.
// Having moved the alias, it reads both again, as a switch may have come between.
func (s *Store) Align(ctx context.Context) error {
	if s.behind != nil {
		if behind, err := s.behind(ctx); behind || err != nil {
			return err
		}
	}
	for {
		target, c, err := s.aliasAndCatalog(ctx)
		if err != nil || target.isStray(c) {
			return err
		}
		switch live := c.Newest(catalog.Live); {
		case live != nil && target.Collection != s.CollectionName(live.ID):
			err = s.db.Expose(ctx, live.ID)
		case live == nil && c.Find(target.Version) != nil:
			err = s.db.Withdraw(ctx) // a first publish was switched back
		default:
			return nil
		}
		if err != nil {
			return fmt.Errorf("move the alias %s: %w", s.Alias(), gone(err))
		}
	}
}

// Served returns the collection that answers a search through the alias, or "" if none does.
// The alias can name one collection and still serve another, so the answer itself is asked.
func (s *Store) Served(ctx context.Context, live *catalog.Version) (string, error) {
	target, err := s.Exposed(ctx)
	if err != nil || target.Collection != s.CollectionName(live.ID) || live.Review.Keys == 0 {
		return target.Collection, err
	}
	version, err := s.answering(ctx, live)
	switch {
	case err != nil:
		return "", fmt.Errorf("search through the alias %s: %w", s.Alias(), err)
	case version == "":
		return "a collection that is no longer kept", nil
	}
	return s.CollectionName(version), nil
}

func (s *Store) answering(ctx context.Context, live *catalog.Version) (version string, _ error) {
	keys, queries, err := s.probes(ctx, live, 1)
	if err != nil {
		return "", err
	}
	c, err := s.Catalog(ctx)
	if err != nil {
		return "", err
	}
	item := Sampled{Key: keys[0], Vector: queries[0]}
	return loaded(ctx, s, live, func() (string, error) { return s.db.Answering(ctx, live, item, c.Versions) })
}
