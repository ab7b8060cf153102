// Package snapshot makes a feed loadable as a whole version. It reads the feed once into a
// spool, which gives the exact counts, stable positions and repeatable shards that a feed lacks.
package snapshot

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"feeder/internal/source"
)

// Source is a feed as a source.Source. Digest and Plan share one scan if they are called on the same value.
type Source struct {
	feed  source.Feed
	want  source.Want
	zone  *time.Location
	spool Spool

	mu   sync.Mutex
	last *capture
}

var _ source.Source = (*Source)(nil)

// New returns a source that scans feed with want. Zone is that of times which state none.
// Opener uses only the zone and the spool, and fails if that is nil.
func New(feed source.Feed, want source.Want, zone *time.Location, spool Spool) *Source {
	return &Source{feed: feed, want: want, zone: zone, spool: spool}
}

// Find returns a new input on every call. Its Stamp is the id of its blocks in the spool.
func (s *Source) Find(ctx context.Context, due time.Time) (source.Input, error) {
	now := time.Now().UTC()
	head, err := s.feed.Head(ctx, source.HeadRequest{Now: now, Due: due})
	if err != nil {
		return source.Input{}, err
	}
	// The head travels with the input, as the scan may be made by another process.
	path, err := json.Marshal(head)
	if err != nil {
		return source.Input{}, fmt.Errorf("encode the head of %s: %w", head.Name, err)
	}
	in := source.Input{Name: head.Name, Path: string(path), Stamp: rand.Text(), ReadyAt: now}
	// A version that claimed to cover the future would make every later one look older.
	if in.Covers, _ = head.Watermark.Time(); in.Covers.After(now) {
		in.Covers = now
	}
	return in, nil
}

// FindPartition fails, as a feed that is read whole has none.
func (*Source) FindPartition(context.Context, string) (source.Input, error) {
	return source.Input{}, source.NoPartitions("the source")
}

// Plan scans the feed unless Digest has. Want settles the types; the columns are those that New asked for.
func (s *Source) Plan(ctx context.Context, in source.Input, want source.Want, progress source.Progress) (source.Plan, error) {
	c, err := s.capture(ctx, in, progress)
	if err != nil {
		return source.Plan{}, err
	}
	schema, err := c.columns.settle(want, in.Name, c.rows == 0)
	if err != nil {
		return source.Plan{}, err
	}
	plan := source.Plan{Input: in, Schema: schema, Shards: c.shards, Spans: []source.Span{{Place: in.Name, Unit: "row"}}}
	plan.Detail, err = json.Marshal(detail{Scan: c.scan, Keys: len(want.Key)})
	return plan, err
}

// detail is what a reader needs beyond the plan. A shard's Start and End are block numbers.
type detail struct {
	Scan string `json:"scan"`
	Keys int    `json:"keys"`
}

// Verify has nothing to check: what is loaded is the spooled copy, which readers check block by block.
func (*Source) Verify(context.Context, source.Input) error { return nil }

// capture returns the input's complete scan, which it makes if this value has not.
func (s *Source) capture(ctx context.Context, in source.Input, progress source.Progress) (*capture, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last != nil && s.last.id == in.Stamp {
		return s.last, nil
	}
	q := source.Query{Want: s.want, Snapshot: true, AnyOrder: true}
	if err := json.Unmarshal([]byte(in.Path), &q.Head); err != nil {
		return nil, fmt.Errorf("decode the head of %s: %w", in.Name, err)
	}
	c := &capture{spool: s.spool, name: in.Name, id: in.Stamp, scan: rand.Text()}
	for page, err := range s.feed.Scan(ctx, q) {
		if err != nil {
			return nil, err
		}
		before := c.bytes
		if err := c.add(ctx, page); err != nil {
			return nil, err
		}
		if progress != nil {
			progress(c.bytes - before)
		}
	}
	if err := c.flush(ctx); err != nil {
		return nil, err
	}
	s.last = c
	return c, nil
}
