package source

import (
	"context"
	"errors"
	"io"
	"iter"

	"feeder/internal/fault"
)

var errStopped = errors.New("the caller stopped the scan")

// Stream yields what produce emits, and then its error, if any. Emit fails once the caller has stopped, and produce must then return.
func Stream[T any](produce func(emit func(*T) error) error) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		stopped := false
		err := produce(func(item *T) error {
			stopped = stopped || !yield(item, nil)
			if stopped {
				return errStopped
			}
			return nil
		})
		if err != nil && !stopped {
			yield(nil, err)
		}
	}
}

// Batches yields the batches of a plan's shards first to end-1, each valid until the next.
// It ends with an error if a shard does not give as many records as were planned.
func Batches(ctx context.Context, src Source, plan Plan, first, end int) iter.Seq2[*Batch, error] {
	open, err := src.Opener(plan)
	if err != nil {
		return func(yield func(*Batch, error) bool) { yield(nil, err) }
	}
	return open.Batches(ctx, plan, first, end)
}

// Batches is the function Batches, for a plan that has its opener already.
func (open Opener) Batches(ctx context.Context, plan Plan, first, end int) iter.Seq2[*Batch, error] {
	return Stream(func(emit func(*Batch) error) (err error) {
		var batch Batch
		for shard := first; shard < end && err == nil; shard++ {
			err = open.scan(ctx, plan, shard, &batch, emit)
		}
		return err
	})
}

func (open Opener) scan(ctx context.Context, plan Plan, shard int, batch *Batch, emit func(*Batch) error) error {
	reader, err := open(ctx, shard)
	if err != nil {
		return err
	}
	defer reader.Close()
	var records int64
	for {
		if err := reader.Read(ctx, batch); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		records += int64(batch.Len())
		if err := emit(batch); err != nil {
			return err
		}
	}
	if planned := plan.Shards[shard]; records != planned.Rows {
		return fault.BadInput.Errorf("%s: read %d records from there on, where %d were planned",
			plan.Locate(planned.Position), records, planned.Rows)
	}
	return nil
}
