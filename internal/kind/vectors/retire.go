package vectors

import (
	"context"
	"errors"
	"fmt"
	"time"

	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
)

// Retire implements dataset.Store. It also repairs the alias, drops collections that the
// catalog does not name, and frees the memory of those that only a named rollback could want.
func (s *Store) Retire(ctx context.Context, retention time.Duration) error {
	// A live collection that is gone cannot be aliased, and must not stop the run that replaces it.
	if err := s.Align(ctx); err != nil && !errors.Is(err, dataset.ErrVersionGone) {
		return err
	}
	// A version enters the catalog before anything else, so in this order a new one is never taken for an orphan.
	versions, err := s.db.Versions(ctx)
	if err != nil {
		return err
	}
	samples, err := s.ListSamples(ctx)
	if err != nil {
		return err
	}
	target, c, err := s.aliasAndCatalog(ctx)
	if err != nil {
		return err
	}
	// One collection that cannot be dropped, as when someone has an alias of their own on it, stops no other.
	var errs []error
	stays := map[string]bool{target.Version: true}
	for _, id := range versions {
		if id == target.Version {
			continue
		}
		if err := s.tidy(ctx, c, id, retention); err != nil {
			errs = append(errs, fmt.Errorf("retire collection %s: %w", s.CollectionName(id), err))
			stays[id] = true
		}
	}
	for _, id := range samples {
		if unwanted(c, id, retention) {
			errs = append(errs, s.DropSample(ctx, id))
		}
	}
	for _, v := range c.Versions {
		if v.Expired(retention) && !stays[v.ID] {
			errs = append(errs, s.Forget(ctx, v.ID))
		}
	}
	return errors.Join(errs...)
}

// unwanted reports whether a version's data may go. One that the catalog does not name may be
// what was live before the catalog was lost, so it stays until there is a newer one to roll back to.
func unwanted(c *catalog.Catalog, id string, retention time.Duration) bool {
	if v := c.Find(id); v != nil {
		return v.Expired(retention)
	}
	previous := c.Previous()
	return previous != nil && id < previous.ID
}

func (s *Store) tidy(ctx context.Context, c *catalog.Catalog, id string, retention time.Duration) error {
	switch v := c.Find(id); {
	case unwanted(c, id, retention):
		return s.db.Drop(ctx, id)
	case v != nil && v.State != catalog.Live && v != c.Previous() && !v.LeftAt.IsZero() && time.Since(v.LeftAt) >= retention:
		return s.db.Release(ctx, id)
	}
	return nil
}
