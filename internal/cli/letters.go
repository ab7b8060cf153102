package cli

import (
	"context"

	"feeder/internal/run/catalog"
	"feeder/internal/run/dlq"
	"feeder/internal/store/redis/ledger"
)

// A letterBox is where a kind keeps its dead letters.
type letterBox interface {
	// list returns up to limit, or all if that is zero, and how many there are.
	list(ctx context.Context, limit int64) ([]deadLetterLine, int64, error)
	drop(ctx context.Context) (int64, error)
}

type deadLetterLine struct {
	dlq.DeadLetter
	Version string `json:"version,omitempty"`
}

type versionLetters struct {
	ledger.Load
	version *catalog.Version
}

func (b versionLetters) list(ctx context.Context, limit int64) ([]deadLetterLine, int64, error) {
	letters, err := b.DeadLetters(ctx, limit)
	lines := make([]deadLetterLine, len(letters))
	for i, letter := range letters {
		lines[i] = deadLetterLine{DeadLetter: letter, Version: b.version.ID}
	}
	return lines, b.version.Review.DeadLetters, err
}

func (b versionLetters) drop(ctx context.Context) (int64, error) { return b.DropDeadLetters(ctx) }

type syncLetters struct{ *ledger.Ledger }

func (b syncLetters) list(ctx context.Context, limit int64) ([]deadLetterLine, int64, error) {
	letters, err := b.ListedLetters(ctx, limit)
	if err != nil {
		return nil, 0, err
	}
	lines := make([]deadLetterLine, len(letters))
	for i, letter := range letters {
		lines[i].DeadLetter = letter.DeadLetter
	}
	total, err := b.CountLetters(ctx)
	return lines, total, err
}

func (b syncLetters) drop(ctx context.Context) (int64, error) {
	listed, err := b.ListedLetters(ctx, 0)
	if err != nil {
		return 0, err
	}
	for i := range listed {
		listed[i].Dropped, listed[i].Held = true, false
	}
	return int64(len(listed)), b.UpdateLetters(ctx, listed, nil)
}

type streamLetters struct{ *ledger.Ledger }

func (b streamLetters) list(ctx context.Context, limit int64) ([]deadLetterLine, int64, error) {
	letters, err := b.StreamLetters(ctx, 0, limit)
	if err != nil {
		return nil, 0, err
	}
	lines := make([]deadLetterLine, len(letters))
	for i, letter := range letters {
		lines[i].DeadLetter = letter.DeadLetter
	}
	total, err := b.CountStreamLetters(ctx)
	return lines, total, err
}

func (b streamLetters) drop(ctx context.Context) (int64, error) { return b.DropStreamLetters(ctx) }

// letterBoxes are several as one.
type letterBoxes []letterBox

func (boxes letterBoxes) list(ctx context.Context, limit int64) (all []deadLetterLine, total int64, _ error) {
	for _, box := range boxes {
		lines, count, err := box.list(ctx, limit)
		if err != nil {
			return nil, 0, err
		}
		all, total = append(all, lines...), total+count
	}
	if limit > 0 {
		all = all[:min(int64(len(all)), limit)]
	}
	return all, total, nil
}

func (boxes letterBoxes) drop(ctx context.Context) (total int64, _ error) {
	for _, box := range boxes {
		count, err := box.drop(ctx)
		total += count
		if err != nil {
			return total, err
		}
	}
	return total, nil
}
