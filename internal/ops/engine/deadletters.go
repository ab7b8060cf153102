package engine

import (
	"context"

	"feeder/internal/run/catalog"
	"feeder/internal/run/dlq"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

// DeadLetter is a row or a message that was set aside, and the version, if any, whose load did so.
type DeadLetter struct {
	dlq.DeadLetter
	Version string `json:"version,omitempty"`
}

// DeadLetters are a pipeline's queues of dead letters, as one.
type DeadLetters []queue

// OpenDeadLetters opens p's stores, and returns the dead letters of a version or, with no version, those that matter now.
func OpenDeadLetters(ctx context.Context, all *stores.Stores, p spec.Pipeline, version string) (DeadLetters, error) {
	h, err := all.Of(ctx, p)
	if err != nil {
		return nil, err
	}
	if err := h.Ledger.CheckFormat(ctx); err != nil {
		return nil, err
	}
	return New(p, h).DeadLetters(ctx, version)
}

// List returns up to limit, or all if that is zero, and how many there are.
func (d DeadLetters) List(ctx context.Context, limit int64) (all []DeadLetter, total int64, _ error) {
	for _, q := range d {
		letters, count, err := q.list(ctx, limit)
		if err != nil {
			return nil, 0, err
		}
		all = append(all, letters...)
		total += count
	}
	if limit > 0 {
		all = all[:min(int64(len(all)), limit)]
	}
	return all, total, nil
}

// Drop deletes them, and returns how many it has deleted.
func (d DeadLetters) Drop(ctx context.Context) (total int64, _ error) {
	for _, q := range d {
		count, err := q.drop(ctx)
		if err != nil {
			return total, err
		}
		total += count
	}
	return total, nil
}

// A queue is one place in the ledger that keeps dead letters.
type queue interface {
	list(ctx context.Context, limit int64) (_ []DeadLetter, total int64, _ error)
	drop(ctx context.Context) (int64, error)
}

// A loadQueue has the rows that a version's load set aside.
type loadQueue struct {
	load    ledger.Load
	version *catalog.Version
}

func (q loadQueue) list(ctx context.Context, limit int64) (letters []DeadLetter, _ int64, _ error) {
	stored, err := q.load.DeadLetters(ctx, limit)
	for _, letter := range stored {
		letters = append(letters, DeadLetter{DeadLetter: letter, Version: q.version.ID})
	}
	return letters, q.version.Review.DeadLetters, err
}

func (q loadQueue) drop(ctx context.Context) (int64, error) { return q.load.DropDeadLetters(ctx) }

// A syncQueue has the rows that a sync could not write. It remembers a dropped row, so as not to list it again.
type syncQueue struct{ ledger *ledger.Ledger }

func (q syncQueue) list(ctx context.Context, limit int64) (letters []DeadLetter, _ int64, _ error) {
	stored, err := q.ledger.ListedLetters(ctx, limit)
	if err != nil {
		return nil, 0, err
	}
	for _, letter := range stored {
		letters = append(letters, DeadLetter{DeadLetter: letter.DeadLetter})
	}
	total, err := q.ledger.CountLetters(ctx)
	return letters, total, err
}

func (q syncQueue) drop(ctx context.Context) (int64, error) {
	listed, err := q.ledger.ListedLetters(ctx, 0)
	if err != nil {
		return 0, err
	}
	for i := range listed {
		listed[i].Dropped, listed[i].Held = true, false
	}
	return int64(len(listed)), q.ledger.UpdateLetters(ctx, listed, nil)
}

// A streamQueue has the events, or the rules, that were set aside.
type streamQueue struct{ ledger *ledger.Ledger }

func (q streamQueue) list(ctx context.Context, limit int64) (letters []DeadLetter, _ int64, _ error) {
	stored, err := q.ledger.StreamLetters(ctx, 0, limit)
	if err != nil {
		return nil, 0, err
	}
	for _, letter := range stored {
		letters = append(letters, DeadLetter{DeadLetter: letter.DeadLetter})
	}
	total, err := q.ledger.CountStreamLetters(ctx)
	return letters, total, err
}

func (q streamQueue) drop(ctx context.Context) (int64, error) { return q.ledger.DropStreamLetters(ctx) }
