package realtime

import (
	"context"
	"time"

	"feeder/internal/kafka/consumer"
	"feeder/internal/kind/features"
)

// Ledger is what is remembered of a pipeline's events, apart from the events themselves.
type Ledger interface {
	consumer.Ledger
	FolderLedger

	// RaiseGap alerts that events before a time may be lost, and ReviewGap ends that while the live baseline covers them.
	RaiseGap(ctx context.Context, message string, until time.Time) error
	ReviewGap(ctx context.Context, covers time.Time) error

	Sweep(ctx context.Context) (features.Sweep, error)
	SaveSweep(ctx context.Context, sweep features.Sweep) error
}

// FolderLedger remembers what each partition of files has given, so that a rewrite can be compared with it.
type FolderLedger interface {
	Counted(ctx context.Context) ([]features.Counted, error)
	SaveCounted(ctx context.Context, c features.Counted) error
	ReplaceCounted(ctx context.Context, c features.Counted, increments []features.Fingerprint) error

	Increments(ctx context.Context, c features.Counted) ([]features.Fingerprint, error)
	AddIncrements(ctx context.Context, c features.Counted, increments []features.Fingerprint) error

	EachValue(ctx context.Context, c features.Counted, visit func(key string, value uint64)) error
	AddValues(ctx context.Context, c features.Counted, given []features.Given) error

	RemoveStreamLettersOf(ctx context.Context, partition time.Time) error
}
