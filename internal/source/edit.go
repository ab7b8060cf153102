package source

import (
	"context"
	"iter"
)

// Edited returns an opener whose readers pass each batch through edit, which changes it in place. Readers may call it side by side.
func (open Opener) Edited(edit func(*Batch)) Opener {
	return func(ctx context.Context, shard int) (Reader, error) {
		inner, err := open(ctx, shard)
		if err != nil {
			return nil, err
		}
		return editedReader{inner, edit}, nil
	}
}

type editedReader struct {
	Reader
	edit func(*Batch)
}

func (r editedReader) Read(ctx context.Context, batch *Batch) error {
	err := r.Reader.Read(ctx, batch)
	r.edit(batch)
	return err
}

// EditedFeed passes each page of a feed through an edit.
type EditedFeed struct {
	Feed
	// Begin is called for each scan. It returns what to ask of the feed, and the edit that makes the wanted page of the feed's own.
	Begin func(want Want) (inner Want, edit func(*Page) error)
}

// Scan implements Feed.
func (f EditedFeed) Scan(ctx context.Context, q Query) iter.Seq2[*Page, error] {
	return Stream(func(emit func(*Page) error) error {
		want, edit := f.Begin(q.Want)
		inner := q
		inner.Want = want
		for page, err := range f.Feed.Scan(ctx, inner) {
			if err != nil {
				return err
			}
			edited := *page
			if err := edit(&edited); err != nil {
				return err
			}
			if err := emit(&edited); err != nil {
				return err
			}
		}
		return nil
	})
}
