package vectors

import (
	"context"
	"errors"
	"math"
	"time"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
	"feeder/internal/store/milvus"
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
	// Asking Milvus first leaves no candidate behind when it is down.
	if _, err := s.AliasTarget(ctx); err != nil {
		return err
	}
	// The catalog comes next, so that no crash leaves a collection that it does not name.
	if err := s.Update(ctx, func(c *catalog.Catalog) error { return c.Begin(v) }); err != nil {
		return err
	}
	_ = s.Retire(ctx, math.MaxInt64) // this only frees room early; the run's last step does it again, and reports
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

// Filled is what a version was sent.
type Filled struct {
	Rows, LastPosition int64
	// Repeat says that an earlier Build may have been cut short.
	Repeat bool
}

// Build flushes a filled version, indexes it and loads it. An insert that was given up
// can land after its retry, so it then mends a count that is too high.
func (s *Store) Build(ctx context.Context, v *catalog.Version, filled Filled, progress milvus.Progress) (err error) {
	defer func() { err = s.explainGone(ctx, v.ID, err) }()
	if err := s.milvus.Build(ctx, s.collection(v), progress); err != nil {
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
	return s.milvus.MendTwins(ctx, s.collection(v), filled.LastPosition, progress)
}

// AwaitCount gives a built version a while to show exactly so many rows, and returns its last count.
func (s *Store) AwaitCount(ctx context.Context, version string, rows int64) (dataset.Count, error) {
	for deadline := time.Now().Add(countPatience); ; {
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
