package table

import (
	"cmp"
	"context"
	"errors"
	"io"

	"feeder/internal/record"
	"feeder/internal/source"
)

// Opener opens the part that a shard is in. Begin, which is given the plan's detail, sets the reader's Fill.
func Opener[D any](files Files, plan source.Plan, begin func(r *Reader, shard source.Shard, detail D) error) (source.Opener, error) {
	var detail D
	if err := plan.DecodeDetail(&detail); err != nil {
		return nil, err
	}
	return func(ctx context.Context, i int) (source.Reader, error) {
		shard := plan.Shards[i]
		file, err := files.Open(ctx, plan.Input.Parts[shard.Part], nil)
		if err != nil {
			return nil, err
		}
		r := &Reader{File: file, width: len(plan.Schema)}
		if err := begin(r, shard, detail); err != nil {
			defer r.Close()
			return nil, file.Explain(ctx, err)
		}
		return r, nil
	}, nil
}

// Reader is the source.Reader of every format. It ends a shard only if the file has not changed, and explains any failure.
type Reader struct {
	File *File
	// Fill adds at most room records to an empty batch. It returns io.EOF with the shard's last records, or after them.
	Fill func(batch *source.Batch, room int) error
	// Release, if set, frees what Fill holds.
	Release func()

	width int
	err   error
}

// Read implements source.Reader.
func (r *Reader) Read(ctx context.Context, batch *source.Batch) error {
	room := Reset(batch, r.width)
	if err := cmp.Or(ctx.Err(), r.err); err != nil {
		return err
	}
	switch err := r.Fill(batch, room); {
	case err == nil:
		return nil
	case !errors.Is(err, io.EOF):
		r.err = r.File.Explain(ctx, err)
	default:
		changed := r.File.Unchanged(ctx)
		r.err = cmp.Or(changed, io.EOF)
		if changed == nil && batch.Len() > 0 {
			return nil
		}
	}
	Reset(batch, r.width)
	return r.err
}

// Close implements source.Reader.
func (r *Reader) Close() error {
	if r.Release != nil {
		r.Release()
	}
	r.Release, r.err = nil, io.ErrClosedPipe
	return r.File.Close()
}

// Records fills batches for a format that decodes one typed record at a time.
type Records struct {
	Schema record.Schema
	Keys   int
	// Next fills values, which start as null, and blames in reject what it cannot read. It returns the record's position, or io.EOF.
	Next func(values []record.Value, reject *source.Reject) (position int64, err error)
}

// Fill is a Reader's Fill.
func (r Records) Fill(batch *source.Batch, room int) error {
	var reject source.Reject
	for total := 0; room > 0 && total < BatchBytes; room-- {
		values := Slot(batch, len(r.Schema), len(batch.Rows))
		clear(values)
		position, err := r.Next(values, &reject)
		if err != nil {
			return err
		}
		size := 0
		for _, v := range values {
			size += v.Size()
		}
		total += size
		if size > MaxRecordBytes && reject.Reason == "" {
			reject.Reason = "the row is larger than 16 MiB"
		}
		if reject.Reason == "" {
			batch.Rows = append(batch.Rows, record.Row{Position: position, Values: values})
			continue
		}
		reject.Position, reject.Key, reject.Record = position, RejectKey(values[:r.Keys]), source.Excerpt(r.Schema, values)
		reject.Keep(r.Schema, values)
		batch.Rejects = append(batch.Rejects, reject)
		reject = source.Reject{}
	}
	return nil
}
