package features

import (
	"context"
	"time"

	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
	"feeder/internal/spec"
)

const (
	// valueBytes is the memory of a record.Value, without its text.
	valueBytes = 32
	// A piece is as many keys as should take pieceBytes, up to maxPiece. Until a row has been seen, it is up to firstPiece.
	pieceBytes = 4 << 20
	firstPiece = 256
	maxPiece   = 1024
)

// A Meter is told of the bytes that a read takes, and with a negative number of those that it gives back. Its error ends the read.
type Meter func(bytes int64) error

// GetMetered reads any kind of pipeline from one version, and finds dates under either spelling. The keys may depend on the version.
// It reads a piece at a time, so that the meter can end it before it holds too much.
func GetMetered(
	ctx context.Context, view dataset.View, p spec.Pipeline, keysOf func(*catalog.Version) ([]string, error), meter Meter,
) (result Result, err error) {
	var held int64
	var refusal error
	hold := func(bytes int64) error {
		if refusal = meter(bytes - held); refusal == nil {
			held = bytes
		}
		return refusal
	}
	err = pin(ctx, view, func(view dataset.View, v *catalog.Version) error {
		// A second try would only read as much again.
		if refusal != nil {
			return refusal
		}
		keys, err := keysOf(v)
		if err == nil {
			result, err = readPieces(ctx, view, p, v, keys, hold)
		}
		return err
	})
	return result, err
}

// readPieces tells hold of all that it holds, before and after each piece. The watermark is the first piece's, which all have reached.
func readPieces(
	ctx context.Context, view dataset.View, p spec.Pipeline, v *catalog.Version, keys []string, hold func(int64) error,
) (whole Result, err error) {
	var held int64
	now, most := time.Now(), int64(firstPiece)
	rowBytes := max(1, v.Size.RowBytes+valueBytes*int64(len(v.StoredSchema())))
	for first := true; first || len(keys) > 0; first = false {
		n := min(int64(len(keys)), most, max(1, pieceBytes/rowBytes))
		if err := hold(held + min(n*rowBytes, pieceBytes)); err != nil {
			return Result{}, err
		}
		piece, err := readAnyKind(ctx, view, v, keys[:n], now)
		if err == nil {
			err = piece.FindDates(ctx, view, p, keys[:n])
		}
		if err != nil {
			return Result{}, err
		}
		for _, entity := range piece.Entities {
			if entity.Found {
				size := sizeOf(entity)
				held += size
				rowBytes, most = max(rowBytes, size), maxPiece
			}
		}
		if err := hold(held); err != nil {
			return Result{}, err
		}
		if first {
			whole = piece
		} else {
			whole.extend(piece)
		}
		keys = keys[n:]
	}
	return whole, nil
}

// readAnyKind is Read, also for a view that has no events.
func readAnyKind(ctx context.Context, view dataset.View, v *catalog.Version, keys []string, now time.Time) (result Result, err error) {
	if withEvents, ok := view.(View); ok {
		return Read(ctx, withEvents, v, keys, now)
	}
	result.Version, result.Schema = v, v.Schema
	result.Entities, err = view.Read(ctx, v.ID, keys)
	return result, err
}

func sizeOf(entity dataset.Entity) int64 {
	size := valueBytes * len(entity.Values)
	for i := range entity.Values {
		size += entity.Values[i].Size()
	}
	return int64(size)
}

func (r *Result) extend(piece Result) {
	for i, columns := range piece.Refused {
		for column := range columns {
			r.refuse(len(r.Entities)+i, column)
		}
	}
	r.Entities = append(r.Entities, piece.Entities...)
}
