package milvus

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/milvus-io/milvus-proto/go-api/v2/milvuspb"

	"feeder/internal/kind/vectors"
	"feeder/internal/run/catalog"
)

// maxListedKeys bounds the keys that are listed at once.
const maxListedKeys = 8192

// Deduplicate implements vectors.Builder. The full server counts duplicate rows but hides them from queries,
// so it finds the ranges of positions that count more rows than they list, and upserts those.
// It then indexes them, and releases and loads the collection.
func (s *Store) Deduplicate(ctx context.Context, v *catalog.Version, lastPosition int64, progress vectors.Progress) (err error) {
	defer s.explain(&err, "remove repeated rows from", s.CollectionName(v.ID))
	l, err := s.layout(v)
	if err != nil {
		return err
	}
	if err := s.loaded(ctx, l.Name); err != nil {
		return err
	}
	if lite, err := s.isLite(ctx); lite || err != nil {
		return err
	}
	all := span{first: 0, last: lastPosition}
	// This waits for the earlier writes, so the reads after it need not.
	if all.rows, err = s.count(ctx, l.Name, all.filter(), strong); err != nil {
		return err
	}
	m := mender{client: s.Client, layout: l, batch: &batch{client: s.Client, layout: l}, progress: progress, total: all.rows}
	if err := m.mend(ctx, all); err != nil {
		return err
	}
	return s.settle(ctx, l, progress)
}

// settle brings the rows that were written since Build under the collection's index. Until then
// the server searches them with a rough index of its own, which misses many.
func (c *Client) settle(ctx context.Context, l layout, progress vectors.Progress) error {
	if err := c.flush(ctx, l.Name, progress); err != nil {
		return err
	}
	nonePending := func(index *milvuspb.IndexDescription) bool { return index.GetPendingIndexRows() == 0 }
	if err := c.awaitIndex(ctx, l, progress, nonePending); err != nil {
		return err
	}
	// Nothing tells when a loaded collection has changed over.
	if _, err := call(ctx, c, c.service.ReleaseCollection, &milvuspb.ReleaseCollectionRequest{CollectionName: l.Name}); err != nil {
		return err
	}
	return c.load(ctx, l.Name, progress)
}

// span is a range of positions, and what count(*) says of it.
type span struct{ first, last, rows int64 }

func (s span) filter() string {
	return fmt.Sprintf("%s >= %d and %[1]s <= %[3]d", positionField, s.first, s.last)
}

type mender struct {
	client         *Client
	layout         layout
	batch          *batch
	progress       vectors.Progress
	checked, total int64
}

func (m *mender) mend(ctx context.Context, s span) error {
	m.progress(fmt.Sprintf("removing repeated rows, %s of %s checked", humanize.Comma(m.checked), humanize.Comma(m.total)))
	clean, err := m.isClean(ctx, s)
	if err != nil {
		return err
	}
	if clean {
		m.checked += s.rows
		return nil
	}
	if s.rows <= int64(m.layout.rowsPerCall()) || s.first == s.last {
		m.checked += s.rows
		return m.rewrite(ctx, s)
	}
	low := span{first: s.first, last: s.first + (s.last-s.first)/2}
	if low.rows, err = m.client.count(ctx, m.layout.Name, low.filter(), bounded); err != nil {
		return err
	}
	if err := m.mend(ctx, low); err != nil {
		return err
	}
	return m.mend(ctx, span{first: low.last + 1, last: s.last, rows: s.rows - low.rows})
}

// isClean reports whether a span is known to have no duplicate rows. One that is too large to list is not.
func (m *mender) isClean(ctx context.Context, s span) (bool, error) {
	if s.rows < 2 || s.rows > maxListedKeys {
		return s.rows < 2, nil
	}
	answer, err := m.client.query(ctx, m.layout.Name, s.filter(), bounded, m.layout.keyField)
	return int64(len(storable(answer.texts(m.layout.keyField)))) == s.rows, err
}

func (m *mender) rewrite(ctx context.Context, s span) error {
	rows, err := m.client.rows(ctx, m.layout, s.filter(), bounded)
	if err != nil {
		return err
	}
	m.batch.reset()
	added := make(map[string]bool, len(rows))
	for _, row := range rows {
		if !added[row.Key] {
			added[row.Key] = true
			m.batch.Add(row)
		}
	}
	return m.batch.upsert(ctx)
}
