package stream

import (
	"context"
	"slices"
	"time"

	"feeder/activities/step"
	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

type rulesKind struct{}

func (rulesKind) tidy(context.Context, *step.Attempt) error { return nil }

// baseline leaves the revision out, as each change of rules makes one.
func (rulesKind) baseline(status.Pipeline) string { return "" }

func (rulesKind) planPull(ctx context.Context, p spec.Pipeline, l *ledger.Ledger, state status.Pipeline, tended *Tended) error {
	// A worker that died while a takedown was overdue could not end its alert.
	if tended.Error == "" && state.Stream != nil && state.Stream.Waiting == 0 {
		if err := l.ClearBefore(ctx, alerting.LateTakedown, tended.At.Add(-p.Rules.Deadline)); err != nil {
			return err
		}
	}
	receipts, err := l.Receipts(ctx, 10)
	if i := slices.IndexFunc(receipts, func(r receipt.Receipt) bool { return r.Action == receipt.Run }); i >= 0 {
		tended.NextPull, tended.Gap = nextPull(p.Rules, receipts[i], state)
	} else if err == nil {
		tended.NextPull = tended.At
	}
	return err
}

// retryPull is the pause after a pull that has failed.
const retryPull = time.Minute

func nextPull(settings spec.RuleSettings, last receipt.Receipt, state status.Pipeline) (due time.Time, gap bool) {
	gap = slices.ContainsFunc(state.Alerts, func(a alerting.Alert) bool { return a.Name == alerting.Gap && a.Since.After(last.Times.Start) })
	restored := slices.ContainsFunc(state.Alerts, func(a alerting.Alert) bool { return a.Name == alerting.Restored })
	pause := settings.Every
	wiped := state.Error == "" && state.Reconciled == nil && state.Held == nil
	switch {
	case last.Outcome == receipt.Failed || last.Outcome == receipt.Cancelled:
		pause = retryPull
	case gap || wiped && last.Outcome != receipt.Held:
		pause = 0
	case restored && last.Outcome != receipt.Held:
		pause = retryPull
	case last.Outcome != receipt.Held && last.Differences != nil && last.Differences.Pending > 0:
		pause = min(settings.Spacing, pause)
	}
	return last.Times.End.Add(pause), gap
}
