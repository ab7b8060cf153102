package vectors

import (
	"context"
	"errors"
	"math"
	"time"

	"feeder/internal/catalog"
	"feeder/internal/dataset"
	"feeder/internal/fault"
	"feeder/internal/milvus"
	"feeder/internal/record"
)

const (
	writeRows  = 8192
	writeBytes = 4 << 20

	// countPatience is how long acknowledged rows may take to show in a count.
	countPatience = 10 * time.Second
	countPoll     = 250 * time.Millisecond
)

// BeginBatchUpdate implements dataset.Store.
func (s *Store) BeginBatchUpdate(ctx context.Context, v catalog.Version) error {
	// The catalog comes first, so that a sweep never takes the new collection for an orphan.
	if err := s.Update(ctx, func(c *catalog.Catalog) error { return c.Begin(v) }); err != nil {
		return err
	}
	if err := s.Retire(ctx, math.MaxInt64); err != nil {
		return err
	}
	return s.milvus.Create(ctx, s.collection(&v))
}

// Writer collects rows for one write to a version. Milvus cannot order two rows of one
// key, so the caller must never give it two that differ. A repeat then does no harm.
type Writer struct {
	store   *Store
	version string
	batch   *milvus.Batch
	write   func(context.Context, *milvus.Batch) error
}

// Writer returns an empty Writer. If the rows may have been written before, repeat makes it replace them.
func (s *Store) Writer(v *catalog.Version, repeat bool) *Writer {
	w := &Writer{store: s, version: v.ID, batch: milvus.NewBatch(s.collection(v)), write: s.milvus.Insert}
	if repeat {
		w.write = s.milvus.Upsert
	}
	return w
}

// Add copies a row that has passed its Rule.
func (w *Writer) Add(row record.Row) { w.batch.Add(row) }

// Full reports whether there is enough for an efficient write.
func (w *Writer) Full() bool { return w.batch.Len() >= writeRows || w.batch.Bytes() >= writeBytes }

// Write returns once Milvus has acknowledged every row, and leaves the Writer empty.
func (w *Writer) Write(ctx context.Context) error {
	defer w.batch.Reset()
	if err := w.store.mustBeLoading(ctx, w.version); err != nil {
		return err
	}
	return w.store.explainGone(ctx, w.version, w.write(ctx, w.batch))
}

func (s *Store) mustBeLoading(ctx context.Context, version string) error {
	c, err := s.Catalog(ctx)
	if v := c.Find(version); err == nil && (v == nil || v.State != catalog.Loading) {
		return dataset.Closed(version)
	}
	return err
}

// explainGone tells a candidate that was retired on purpose from one that Milvus has lost.
func (s *Store) explainGone(ctx context.Context, version string, err error) error {
	if !errors.Is(gone(err), dataset.ErrVersionGone) {
		return err
	}
	if err := s.mustBeLoading(ctx, version); err != nil {
		return err
	}
	return fault.Corrupt.Errorf("Milvus lost collection %s while it was being filled", s.CollectionName(version))
}

// Build flushes a filled version, indexes it and loads it.
func (s *Store) Build(ctx context.Context, v *catalog.Version, progress milvus.Progress) error {
	err := s.milvus.Build(ctx, s.collection(v), progress)
	if err == nil {
		err = s.Load(ctx, v, progress)
	}
	return s.explainGone(ctx, v.ID, err)
}

// AwaitCount gives a built version a while to show exactly so many rows, and leaves the verdict to Count.
// An insert that was given up can land after its retry, so it first mends a count that is too high.
func (s *Store) AwaitCount(ctx context.Context, v *catalog.Version, rows, lastPosition int64, progress milvus.Progress) error {
	count, err := s.Count(ctx, v.ID)
	if err == nil && count.Rows > rows && v.State == catalog.Loading {
		err = gone(s.milvus.MendTwins(ctx, s.collection(v), lastPosition, progress))
	}
	for deadline := time.Now().Add(countPatience); err == nil && count.Rows != rows && time.Now().Before(deadline); {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(countPoll):
			count, err = s.Count(ctx, v.ID)
		}
	}
	return err
}
