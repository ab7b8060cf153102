package data

import (
	"cmp"
	"context"
	"slices"
)

const (
	hotKeys     = 20_000
	hotSearches = 200
	// batchKeys bounds a read that no request waits for, so that it keeps none waiting.
	batchKeys = 250
)

// WarmElsewhere makes a new version also wait for await, which is to call Warmed in the processes that this one hands work to.
func (r *Reader) WarmElsewhere(await func(context.Context, Ref)) { r.elsewhere.Store(&await) }

// Warmed returns once this process is ready for a version that another is about to use, or when ctx ends.
func (r *Reader) Warmed(ctx context.Context, ref Ref) {
	if p := r.pipelines[ref.Pipeline]; p != nil {
		p.pinner.catchUp(ctx, ref.ID)
	}
}

func (r *Reader) warm(ctx context.Context, from, to *Version) {
	_ = from.of.kind.warm(ctx, from, to) // requests will load the rest
	if await := r.elsewhere.Load(); await != nil {
		(*await)(ctx, to.Ref)
	}
}

func (r *Reader) warmRows(ctx context.Context, from, to *Version) error {
	return readAll(ctx, to, r.rows.Hot(hotKeys, from.owns), r.Items)
}

func (r *Reader) warmLists(ctx context.Context, from, to *Version) error {
	return readAll(ctx, to, r.lists.Hot(hotKeys, from.owns), r.Lists)
}

func (r *Reader) warmSearches(ctx context.Context, from, to *Version) error {
	err := readAll(ctx, to, r.presence.Hot(hotKeys, from.owns), r.Presence)
	for _, k := range r.searches.Hot(hotSearches, from.owns) {
		if was, ok := r.searches.Peek(k); ok && cmp.Or(err, ctx.Err()) == nil {
			_, _, err = r.Search(ctx, to, was.query)
		}
	}
	return err
}

func (v *Version) owns(k key) bool { return k.scope == v.shared }

func readAll[T any](ctx context.Context, v *Version, keys []key, read func(context.Context, *Version, []string) (T, error)) error {
	for batch := range slices.Chunk(namesOf(keys), batchKeys) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if _, err := read(ctx, v, batch); err != nil {
			return err
		}
	}
	return nil
}
