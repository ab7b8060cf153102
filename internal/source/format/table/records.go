package table

import (
	"context"
	"errors"
	"io"

	"feeder/internal/record"
	"feeder/internal/source"
)

// Records is a source.Reader for a format that decodes one typed record at a time.
type Records struct {
	File   *File
	Schema record.Schema
	Keys   int
	// Next fills values, which start as null, and blames in reject what it cannot read. It returns the record's position, or io.EOF.
	Next func(values []record.Value, reject *source.Reject) (position int64, err error)

	err error
}

// Read implements source.Reader.
func (r *Records) Read(ctx context.Context, batch *source.Batch) error {
	room := Reset(batch, len(r.Schema))
	if err := ctx.Err(); err != nil {
		return err
	}
	if r.err != nil {
		return r.err
	}
	switch err := r.fill(batch, room); {
	case err == nil:
		return nil
	case !errors.Is(err, io.EOF):
		r.err = r.File.Explain(ctx, err)
	default:
		if r.err = r.File.Unchanged(ctx); r.err == nil {
			r.err = io.EOF
			if batch.Len() > 0 {
				return nil
			}
		}
	}
	Reset(batch, len(r.Schema))
	return r.err
}

func (r *Records) fill(batch *source.Batch, room int) error {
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

// Close implements source.Reader.
func (r *Records) Close() error { return r.File.Close() }
