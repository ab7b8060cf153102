package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"feeder/internal/catalog"
	"feeder/internal/fault"
	"feeder/internal/ledger"
	"feeder/internal/receipt"
	"feeder/internal/spec"
	"feeder/internal/tags"
)

// Ending is how a run ended.
type Ending struct {
	Receipt receipt.Receipt `json:"receipt"`
	// Alert asks for a failure to be raised as an alert.
	Alert bool `json:"alert,omitempty"`
}

// finish stores the receipt, brings the alerts up to date, sweeps the spool and releases the lease.
func (s *session) finish(ctx context.Context, end Ending) (None, error) {
	r := end.Receipt
	errs := []error{s.ledger.AddReceipt(ctx, r), s.alertFailure(ctx, end), s.countFailure(ctx, r)}
	held, chunk, err := s.held(ctx)
	switch {
	case err != nil:
	case held == "":
		err = errors.Join(s.ledger.Clear(ctx, ledger.AlertHeld), s.ledger.Spool().Sweep(ctx, s.run.ID, ""))
	default:
		alert := ledger.Alert{Name: ledger.AlertHeld, Message: held, Since: r.Times.End}
		err = errors.Join(s.ledger.Raise(ctx, alert), s.ledger.Spool().Sweep(ctx, s.run.ID, chunk))
	}
	return None{}, errors.Join(append(errs, err, s.ledger.Release(ctx, s.run.ID))...)
}

func (s *session) alertFailure(ctx context.Context, end Ending) error {
	r := end.Receipt
	raise := func(name ledger.AlertName) error {
		return s.ledger.Raise(ctx, ledger.Alert{Name: name, Message: r.Error, Since: r.Times.End})
	}
	switch wentWell := r.Error == "" || r.Outcome == receipt.Held; {
	case r.Action == receipt.Reconcile && end.Alert:
		return raise(ledger.AlertReconcile)
	case wentWell && (r.Differences != nil || r.Outcome == receipt.Published && r.Window == nil):
		if err := s.ledger.Clear(ctx, ledger.AlertReconcile); err != nil || r.Action != receipt.Run {
			return err
		}
		fallthrough
	case wentWell && r.Action == receipt.Run:
		return errors.Join(s.ledger.Clear(ctx, ledger.AlertFailed), s.ledger.Clear(ctx, ledger.AlertStuck))
	case end.Alert && r.ErrorKind == fault.Stuck:
		return errors.Join(raise(ledger.AlertStuck), s.ledger.Clear(ctx, ledger.AlertFailed))
	case end.Alert:
		return errors.Join(raise(ledger.AlertFailed), s.ledger.Clear(ctx, ledger.AlertStuck))
	}
	return nil
}

// held describes what waits for approval, if anything does, and names the chunk that is spooled for it.
func (s *session) held(ctx context.Context) (description, chunk string, err error) {
	if s.pipeline.Kind == spec.Tags {
		state, err := tags.Load(ctx, s.ledger)
		if hold := cmp.Or(state.Held, state.HeldRepair); hold != nil {
			description = fmt.Sprintf("%s is held: %s", hold.ID, hold.Failed)
		}
		return description, state.HeldChunk(), err
	}
	c, err := s.store.Catalog(ctx)
	if v := c.Newest(catalog.Held); v != nil {
		description = fmt.Sprintf("version %s is held: %s", v.ID, v.Review.Failed)
	}
	return description, "", err
}

// countFailure moves a sync's breaker on, but only for a failure that the source or its rows caused.
// The fetch step never calls the target, so an outage of that cannot trip it.
func (s *session) countFailure(ctx context.Context, r receipt.Receipt) error {
	bySource := r.ErrorKind == fault.BadInput || r.Step == string(spec.StepFetch) && (r.ErrorKind == fault.Stuck || r.ErrorKind == fault.Config)
	if s.pipeline.Kind != spec.Tags || r.Action != receipt.Run || !bySource {
		return nil
	}
	_, err := tags.Update(ctx, s.ledger, s.run.ID, func(state *tags.State) error {
		if state.Failures.Run != s.run.ID {
			state.Failures = tags.Failures{Count: state.Failures.Count + 1, Run: s.run.ID, Error: r.Error, At: r.Times.End}
		}
		return nil
	})
	if fault.KindOf(err) == fault.Superseded {
		return nil
	}
	return err
}
