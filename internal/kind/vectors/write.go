package vectors

import (
	"context"
	"errors"
	"math"
	"time"

	"feeder/internal/fault"
	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
)

const (
	// countTimeout is how long acknowledged rows may take to show in a count.
	countTimeout = 10 * time.Second
	countPoll    = 250 * time.Millisecond
)

// BeginBatchUpdate implements dataset.Store.
func (s *Store) BeginBatchUpdate(ctx context.Context, v catalog.Version) error {
	// Asking the database first leaves no candidate behind when it is down.
	if _, err := s.Exposed(ctx); err != nil {
		return err
	}
	// The catalog comes next, so that no crash leaves a collection that it does not name.
	if err := s.Update(ctx, func(c *catalog.Catalog) error { return c.Begin(v) }); err != nil {
		return err
	}
	_ = s.Retire(ctx, math.MaxInt64) // this only frees room early; the run's last step does it again, and reports
	return s.db.Create(ctx, &v)
}

// NewBatch returns an empty batch. If its rows may have been written before, repeat makes it replace them. A Database
// cannot order two rows of one key, so the caller must never give it two that differ. A repeat then does no harm.
func (s *Store) NewBatch(v *catalog.Version, repeat bool, waiting Progress) Batch {
	return fencedBatch{Batch: s.db.NewBatch(v, repeat, waiting), store: s, version: v.ID}
}

// A fencedBatch is written only while its version is loading.
type fencedBatch struct {
	Batch
	store   *Store
	version string
}

func (b fencedBatch) Write(ctx context.Context) error {
	if err := b.store.mustBeLoading(ctx, b.version); err != nil {
		return err
	}
	return b.store.explainGone(ctx, b.version, b.Batch.Write(ctx))
}

func (s *Store) mustBeLoading(ctx context.Context, version string) error {
	c, err := s.Catalog(ctx)
	if v := c.Find(version); err == nil && (v == nil || v.State != catalog.Loading) {
		return dataset.Closed(version)
	}
	return err
}

// explainGone tells a candidate that was retired on purpose from one that the database has lost.
func (s *Store) explainGone(ctx context.Context, version string, err error) error {
	if !errors.Is(gone(err), dataset.ErrVersionGone) {
		return err
	}
	if err := s.mustBeLoading(ctx, version); err != nil {
		return err
	}
	return fault.Corrupt.Errorf("%s lost collection %s while it was being filled", s.Product(), s.CollectionName(version))
}

// Filled is what a version was sent.
type Filled struct {
	Rows, LastPosition int64
	// Repeat says that an earlier Build may have been cut short.
	Repeat bool
}

// Build indexes a filled version and loads it. An insert that was given up
// can land after its retry, so it then mends a count that is too high.
func (s *Store) Build(ctx context.Context, v *catalog.Version, filled Filled, progress Progress) (err error) {
	defer func() { err = s.explainGone(ctx, v.ID, err) }()
	if err := s.db.Build(ctx, v, progress); err != nil {
		return err
	}
	if err := s.Load(ctx, v, progress); err != nil {
		return err
	}
	count, err := s.Count(ctx, v.ID)
	if err != nil || count.Rows <= filled.Rows && !filled.Repeat {
		return err
	}
	if err := s.mustBeLoading(ctx, v.ID); err != nil {
		return err
	}
	return s.db.Deduplicate(ctx, v, filled.LastPosition, progress)
}

// AwaitCount gives a built version a while to show exactly so many rows, and returns its last count.
func (s *Store) AwaitCount(ctx context.Context, version string, rows int64) (dataset.Count, error) {
	for deadline := time.Now().Add(countTimeout); ; {
		count, err := s.Count(ctx, version)
		if err != nil || count.Rows == rows || time.Now().After(deadline) {
			return count, err
		}
		select {
		case <-ctx.Done():
			return count, ctx.Err()
		case <-time.After(countPoll):
		}
	}
}
