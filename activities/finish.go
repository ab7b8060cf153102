package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/trace"

	"feeder/internal/fault"
	"feeder/internal/kind/tags"
	"feeder/internal/run/alerting"
	"feeder/internal/run/catalog"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// Ending is how a run ended.
type Ending struct {
	Receipt receipt.Receipt `json:"receipt"`
	// Alert asks for a failure to be raised as an alert.
	Alert bool `json:"alert,omitempty"`
	// NoWorker says that the step which failed had waited for a worker.
	NoWorker bool `json:"no_worker,omitempty"`
}

// finish stores the receipt, brings the alerts up to date, sweeps the spool and releases the lease.
func (s *session) finish(ctx context.Context, end Ending) (None, error) {
	r := end.Receipt
	// A run that was reset to after its work only tells its old end again, which must not undo what later runs have said.
	if r.ErrorKind != fault.Superseded && s.revived(ctx) {
		return None{}, nil
	}
	if span := trace.SpanContextFromContext(ctx); span.IsSampled() {
		r.Trace = span.TraceID().String()
	}
	errs := []error{s.ledger.AddReceipt(ctx, r), s.alertFailure(ctx, end), s.countFailure(ctx, end)}
	held, spooled, err := s.held(ctx)
	if err == nil {
		errs = append(errs, s.stores.Remember(ctx), s.ledger.Spool().Sweep(ctx, s.run.ID, spooled...))
		if held == "" {
			err = s.ledger.Clear(ctx, alerting.Held)
		} else {
			err = s.ledger.Raise(ctx, alerting.Alert{Name: alerting.Held, Message: held, Since: r.Times.End, Workflow: r.Workflow, Run: r.Run})
		}
	}
	return None{}, errors.Join(append(errs, err, s.ledger.Release(ctx, s.run.ID))...)
}

func (s *session) alertFailure(ctx context.Context, end Ending) error {
	r := end.Receipt
	raise := func(name alerting.Name) error {
		return s.ledger.Raise(ctx, alerting.Alert{Name: name, Message: r.Error, Since: r.Times.End, Workflow: r.Workflow, Run: r.Run})
	}
	var ended []alerting.Name
	switch {
	case end.Alert && r.Action == receipt.Reconcile:
		return raise(alerting.Reconcile)
	case end.Alert && r.ErrorKind == fault.Stuck:
		return errors.Join(raise(alerting.Stuck), s.ledger.Clear(ctx, alerting.Failed))
	case end.Alert:
		return errors.Join(raise(alerting.Failed), s.ledger.Clear(ctx, alerting.Stuck))
	case r.Error != "" && r.Outcome != receipt.Held:
		return nil
	case r.Action == receipt.Run || r.Action == receipt.Realtime:
		ended = append(ended, alerting.Failed, alerting.Stuck)
	}
	if wholeLoad := r.Outcome == receipt.Published && (r.Window == nil || r.Window.Rebuilt); wholeLoad || r.Differences != nil {
		ended = append(ended, alerting.Reconcile)
	}
	var errs []error
	for _, name := range ended {
		errs = append(errs, s.ledger.Clear(ctx, name))
	}
	return errors.Join(errs...)
}

// held describes what waits for approval, if anything does, and names what is spooled for it.
func (s *session) held(ctx context.Context) (description string, spooled []string, err error) {
	switch {
	case s.run.Realtime:
		return "", nil, nil
	case s.pipeline.Kind == spec.Tags:
		state, err := tags.Load(ctx, s.ledger)
		if hold := cmp.Or(state.Held, state.HeldRepair); hold != nil {
			description = fmt.Sprintf("%s is held: %s", hold.ID, hold.Failed)
		}
		return description, state.Spooled(), err
	case s.pipeline.Kind == spec.Rules:
		state, err := s.stores.Rules.State(ctx)
		if state.Held != nil {
			description = fmt.Sprintf("snapshot %s is held: %s", state.Held.ID, state.Held.Failed)
		}
		return description, nil, err
	}
	c, err := s.store.Catalog(ctx)
	if v := c.Newest(catalog.Held); v != nil {
		description = fmt.Sprintf("version %s is held: %s", v.ID, v.Review.Failed)
	}
	return description, nil, err
}

// countFailure moves a sync's breaker on, but only for a failure that the source or its rows caused.
// The fetch step never calls the target, so an outage of that cannot trip it.
func (s *session) countFailure(ctx context.Context, end Ending) error {
	r := end.Receipt
	bySource := r.ErrorKind == fault.BadInput || r.Step == string(spec.StepFetch) && (r.ErrorKind == fault.Stuck || r.ErrorKind == fault.Config)
	if s.pipeline.Kind != spec.Tags || r.Action != receipt.Run || !bySource || end.NoWorker {
		return nil
	}
	_, err := tags.Update(ctx, s.ledger, s.run.ID, func(state *tags.State) error {
		if state.Failures.Run != s.run.ID {
			state.Failures = tags.Failures{Count: state.Failures.Count + 1, Run: s.run.ID, Error: r.Error, At: r.Times.End, Outage: r.ErrorKind == fault.Stuck}
		}
		return nil
	})
	if fault.KindOf(err) == fault.Superseded {
		return nil
	}
	return err
}
