package file

import (
	"context"
	"iter"

	"feeder/internal/source"
	"feeder/internal/source/format/table"
	"feeder/internal/source/shards"
)

// Feed reads files for a pipeline that syncs changes. Files cannot be asked for a
// window, so it yields all rows of the inputs that Head chose.
type Feed struct {
	source *Source
	reader source.Source
}

var _ source.Sharded = (*Feed)(nil)

// NewFeed returns the source as a feed.
func NewFeed(s *Source) *Feed { return &Feed{source: s, reader: s} }

// Source implements source.Sharded.
func (f *Feed) Source() source.Source { return f.source }

// Through implements source.Sharded.
func (f *Feed) Through(wrap func(source.Source) source.Source) source.Feed {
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
	detail, err := shards.Pack(in)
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
	return source.Stream(func(emit func(*source.Page) error) error {
		s := f.source
		inputs := shards.Inputs{Source: f.reader, Settings: s.spec, Count: 1, Check: s.checkPart}
		inputs.Find = func(ctx context.Context, _ int) (in source.Input, _ error) {
			if err := shards.Unpack(q.Head.Detail, &in); err != nil {
				return in, err
			}
			return in, s.Verify(ctx, in)
		}
		if s.spec.Incremental {
			var chosen folders
			if err := shards.Unpack(q.Head.Detail, &chosen); err != nil {
				return err
			}
			inputs.Count = len(chosen.Names)
			inputs.Find = func(ctx context.Context, i int) (source.Input, error) { return s.reopen(ctx, chosen, i) }
		}
		return shards.Scan(ctx, inputs, q, emit)
	})
}

func (s *Source) checkPart(ctx context.Context, part source.Part) error {
	return s.Files.Visit(ctx, part, nil, func(*table.File) error { return nil })
}
