package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	"feeder/internal/catalog"
	"feeder/internal/fault"
	"feeder/internal/intake"
	"feeder/internal/ledger"
	"feeder/internal/receipt"
	"feeder/internal/spec"
)

// prepare records the pipeline as the worker's config has it, for every later step to use.
func (s *session) prepare(ctx context.Context, action receipt.Action) (spec.Pipeline, error) {
	if action.Undoes() {
		return s.env.Config.Outline(s.pipeline.Name)
	}
	pipeline, err := s.env.Config.Pipeline(s.pipeline.Name)
	if err == nil {
		return pipeline, nil
	}
	err = fmt.Errorf("%w; a worker reads its config once, so restart it after a change", err)
	// A run that fails here never reaches finish, and must not fail unseen.
	if l, unreachable := s.env.Stores.Ledger(ctx, s.pipeline.Name); unreachable == nil && action == receipt.Run {
		err = errors.Join(err, l.Raise(ctx, ledger.Alert{Name: ledger.AlertFailed, Message: err.Error(), Since: time.Now().UTC()}))
	}
	return pipeline, err
}

// wait fails, to be retried, until the input that a scheduled time implies is ready.
func (s *session) wait(ctx context.Context, due time.Time) (None, error) {
	src, err := intake.Open(s.pipeline)
	if err != nil {
		return None{}, err
	}
	_, err = src.Find(ctx, due)
	if fault.KindOf(err) == fault.NotReady {
		err = errors.New(err.Error())
	}
	return None{}, err
}

// Leased is what a run saw when it took the pipeline's lease.
type Leased struct {
	Turn       catalog.Turn `json:"turn"`
	Generation int64        `json:"generation"`
}

// lease waits for its turn within one attempt, so that only errors use up attempts.
func (s *session) lease(ctx context.Context, _ None) (Leased, error) {
	c, err := s.store.Catalog(ctx)
	if err != nil {
		return Leased{}, err
	}
	for {
		turn, heldBy, err := s.ledger.Acquire(ctx, s.run.ID, c.Turn, leaseTTL)
		if err != nil {
			return Leased{}, err
		}
		if turn != 0 {
			// The last holder may have published since the first look.
			c, err = s.store.Catalog(ctx)
			return Leased{Turn: turn, Generation: c.Generation}, err
		}
		s.report(receipt.Progress{Doing: "waiting for run " + heldBy + ", which holds the lease"})
		select {
		case <-ctx.Done():
			return Leased{}, ctx.Err()
		case <-time.After(leasePoll):
		}
	}
}

// Ending is how a run ended.
type Ending struct {
	Receipt receipt.Receipt `json:"receipt"`
	// Alert asks for a failure to be raised as an alert.
	Alert bool `json:"alert,omitempty"`
}

// finish stores the receipt, brings the alerts up to date and releases the lease.
func (s *session) finish(ctx context.Context, end Ending) (None, error) {
	err := errors.Join(s.ledger.AddReceipt(ctx, end.Receipt), s.alertFailure(ctx, end), s.alertHeld(ctx, end.Receipt.Times.End))
	return None{}, errors.Join(err, s.ledger.Release(ctx, s.run.ID))
}

func (s *session) alertFailure(ctx context.Context, end Ending) error {
	r := end.Receipt
	switch {
	case end.Alert:
		raise, replace := ledger.AlertFailed, ledger.AlertStuck
		if r.ErrorKind == fault.Stuck {
			raise, replace = replace, raise
		}
		return errors.Join(s.ledger.Raise(ctx, ledger.Alert{Name: raise, Message: r.Error, Since: r.Times.End}), s.ledger.Clear(ctx, replace))
	case r.Action == receipt.Run && r.Outcome != receipt.Failed && r.Outcome != receipt.Cancelled:
		return errors.Join(s.ledger.Clear(ctx, ledger.AlertFailed), s.ledger.Clear(ctx, ledger.AlertStuck))
	}
	return nil
}

func (s *session) alertHeld(ctx context.Context, now time.Time) error {
	c, err := s.store.Catalog(ctx)
	if err != nil {
		return err
	}
	held := c.Newest(catalog.Held)
	if held == nil {
		return s.ledger.Clear(ctx, ledger.AlertHeld)
	}
	message := fmt.Sprintf("version %s is held: %s", held.ID, held.Review.Failed)
	return s.ledger.Raise(ctx, ledger.Alert{Name: ledger.AlertHeld, Message: message, Since: now})
}
