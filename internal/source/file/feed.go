package file

import (
	"context"
	"iter"

	"feeder/internal/source"
)

// Feed reads files for a pipeline that syncs changes. Files cannot be asked for a
// window, so it yields all rows of the inputs that Head chose.
// A Scan needs nothing from an earlier call, but is cheaper in the process that made it.
type Feed struct {
	source *Source
	reader source.Source
}

var _ source.Feed = (*Feed)(nil)

// NewFeed returns the source as a feed.
func NewFeed(s *Source) *Feed { return &Feed{source: s, reader: s} }

// Through returns a feed that plans and reads each input through a wrapper of its source.
func (f *Feed) Through(wrap func(source.Source) source.Source) *Feed {
	return &Feed{source: f.source, reader: wrap(f.reader)}
}

// Head implements source.Feed. It chooses the newest ready input, or the change folders to read.
//
// A late folder behind one that is not ready is found only by its change time. A caller must
// therefore not count a scan whose Head is Blocked as complete when it sets the next Since.
func (f *Feed) Head(ctx context.Context, req source.HeadRequest) (source.Head, error) {
	if f.source.spec.Incremental {
		return f.source.changesHead(ctx, req)
	}
	in, err := f.find(ctx, req)
	if err != nil {
		return source.Head{}, err
	}
	if err := refuseFuture(in, req); err != nil {
		return source.Head{}, err
	}
	detail, err := pack(in)
	return source.Head{
		Name: in.Name, Partition: in.Partition, Covers: in.Covers, Stated: in.Manifest.CoversUntil,
		ReadyAt: in.ReadyAt, Warnings: in.Warnings, Detail: detail,
	}, err
}

func (f *Feed) find(ctx context.Context, req source.HeadRequest) (source.Input, error) {
	if req.Partition != "" {
		return f.source.FindPartition(ctx, req.Partition)
	}
	return f.source.Find(ctx, req.Due)
}

func refuseFuture(in source.Input, req source.HeadRequest) error {
	if req.Now.IsZero() {
		return nil
	}
	return in.RefuseFuture(req.Now)
}

// Scan implements source.Feed. Positions start again with each change folder.
// As with Open, clone the strings that are to be kept for long.
func (f *Feed) Scan(ctx context.Context, q source.Query) iter.Seq2[*source.Page, error] {
	return func(yield func(*source.Page, error) bool) {
		s := scan{source: f.source, reader: f.reader, want: q.Want, yield: yield}
		if err := s.run(ctx, q); err != nil && !s.stopped {
			yield(nil, err)
		}
	}
}
