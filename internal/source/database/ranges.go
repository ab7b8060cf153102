package database

import (
	"context"

	"golang.org/x/sync/errgroup"

	"feeder/internal/source"
)

// A loan is a page whose reader waits, until it is returned, to fill it again.
type loan struct {
	page     *source.Page
	returned chan struct{}
}

// readRanges reads a split's ranges side by side, and calls emit on the caller's goroutine. The first session takes
// whatever no other does, so the read needs no second connection, which a pooler or a limit may not allow.
func (f *Feed) readRanges(ctx context.Context, first session, l *layout, parts split, emit func(*source.Page) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	ranges := make(chan []condition, len(parts.ranges))
	for _, where := range parts.ranges {
		ranges <- where
	}
	close(ranges)
	loans := make(chan loan)
	lend := func(page *source.Page) error {
		returned := make(chan struct{})
		loans <- loan{page, returned}
		<-returned
		return ctx.Err()
	}
	read := func(s session) error {
		for where := range ranges {
			if err := f.stream(ctx, s, l, selection{where: where}, lend); err != nil {
				return err
			}
		}
		return nil
	}

	joining, stopJoining := context.WithCancel(ctx)
	defer stopJoining()
	group.Go(func() error {
		defer stopJoining()
		return read(first)
	})
	for range readers - 1 {
		group.Go(func() error {
			s, err := f.join(joining, parts)
			if err != nil {
				return nil // it has taken no range
			}
			defer s.close(ctx)
			return read(s)
		})
	}
	var readErr, emitErr error
	go func() {
		readErr = group.Wait()
		close(loans)
	}()
	for lent := range loans {
		if emitErr == nil {
			emitErr = emit(lent.page)
		}
		if emitErr != nil {
			stop()
		}
		close(lent.returned)
	}
	if emitErr != nil {
		return emitErr
	}
	return readErr
}
