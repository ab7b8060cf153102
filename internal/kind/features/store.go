// Package features is the feature store's contract, and the reader that adds events to a version.
package features

import (
	"context"

	"feeder/internal/run/dataset"
)

// Store holds the versions of one pipeline's features.
type Store interface {
	dataset.Store
	RealtimeStore

	// BatchUpdate writes to an open version. Of rows with one key, the highest position
	// stays and the others count as duplicates, each once, in whatever order they come.
	BatchUpdate(ctx context.Context, version string, batch *Batch) error
	// Seal refuses all further writes to a version. It comes before Count and Record.
	Seal(ctx context.Context, version string) error
}
