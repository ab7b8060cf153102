package consumer

import (
	"context"
	"time"

	"feeder/internal/run/alerting"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
)

// Ledger is where a pipeline's consumers keep their alerts, dead letters and counts.
type Ledger interface {
	Raise(ctx context.Context, alert alerting.Alert) error
	Clear(ctx context.Context, name alerting.Name) error

	// SetAside files letters, each in place of an earlier one from its place, and keeps only the newest.
	SetAside(ctx context.Context, letters []dlq.StreamLetter, keep int64) error
	StreamLetters(ctx context.Context, skip, limit int64) ([]dlq.StreamLetter, error)
	RemoveStreamLetters(ctx context.Context, places []string) error

	AddTotals(ctx context.Context, counts receipt.Counts) error
	// NoteApplied records when the newest event or change was made, and when it was applied.
	NoteApplied(ctx context.Context, event, applied time.Time) error
}
