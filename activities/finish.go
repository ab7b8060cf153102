package activities

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/trace"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/run/alerting"
	"feeder/internal/run/receipt"
)

// finish stores the receipt, brings the alerts up to date, sweeps the spool and releases the lease.
func finish(ctx context.Context, a *step.Attempt, end step.Ending) (step.None, error) {
	r := end.Receipt
	// A run that was reset to after its work only tells its old end again, which must not undo what later runs have said.
	if r.ErrorKind != fault.Superseded && a.Revived(ctx) {
		return step.None{}, nil
	}
	if span := trace.SpanContextFromContext(ctx); span.IsSampled() {
		r.Trace = span.TraceID().String()
	}
	errs := []error{a.Ledger.AddReceipt(ctx, r), alertFailure(ctx, a, end)}
	engine := hooksOf(a.Pipeline.Kind)
	if engine.ended != nil {
		errs = append(errs, engine.ended(ctx, a, end))
	}
	held, spooled, err := engine.held(ctx, a)
	if err == nil {
		errs = append(errs, remember(ctx, a, r), a.Ledger.Spool().Sweep(ctx, a.Run.ID, spooled...))
		if held == "" {
			err = a.Ledger.Clear(ctx, alerting.Held)
		} else {
			err = a.Ledger.Raise(ctx, alerting.Alert{Name: alerting.Held, Message: held, Since: r.Times.End, Workflow: r.Workflow, Run: r.Run})
		}
	}
	return step.None{}, errors.Join(append(errs, err, a.Ledger.Release(ctx, a.Run.ID))...)
}

// remember has a run that succeeds wait until Temporal has the note by which a restore is noticed. A failed one does not wait.
func remember(ctx context.Context, a *step.Attempt, r receipt.Receipt) error {
	if r.Error != "" {
		return a.Stores.Glancing().Remember(ctx)
	}
	return a.Stores.Remember(ctx)
}

func alertFailure(ctx context.Context, a *step.Attempt, end step.Ending) error {
	r := end.Receipt
	raise := func(name alerting.Name) error {
		return a.Ledger.Raise(ctx, alerting.Alert{Name: name, Message: r.Error, Since: r.Times.End, Workflow: r.Workflow, Run: r.Run})
	}
	var ended []alerting.Name
	switch {
	case end.Alert && r.Action == receipt.Reconcile:
		return raise(alerting.Reconcile)
	case end.Alert && r.ErrorKind == fault.Stuck:
		return errors.Join(raise(alerting.Stuck), a.Ledger.Clear(ctx, alerting.Failed))
	case end.Alert:
		return errors.Join(raise(alerting.Failed), a.Ledger.Clear(ctx, alerting.Stuck))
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
		errs = append(errs, a.Ledger.Clear(ctx, name))
	}
	return errors.Join(errs...)
}
