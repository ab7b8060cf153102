package stream

import (
	"context"
	"errors"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/kind/features/realtime"
	"feeder/internal/ops/status"
	"feeder/internal/run/receipt"
	"feeder/internal/site/intake"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

// applyEvents applies the ready partitions, or with replay also the dead letters, and then sweeps.
func applyEvents(ctx context.Context, a *step.Attempt, replay bool) (events receipt.Events, _ error) {
	w, err := realtime.NewWriter(a.Pipeline, a.Stores.Features, a.Ledger)
	if err != nil {
		return events, err
	}
	if a.Stores.Topic == nil {
		folders := realtime.Folders{Writer: w, Again: replay, Report: a.Report, Gained: a.Tries.Gain}
		if folders.Source, err = intake.Events(a.Env.Config, a.Pipeline); err == nil {
			events, err = folders.Apply(ctx)
		}
	} else if replay {
		consumer := realtime.Consumer{Writer: w}
		if consumer.Topic, err = a.Stores.Topic(ctx); err == nil {
			events.Counts, err = consumer.Replay(ctx, a.ReportRows("replaying dead letters"))
		}
	}
	if errors.Is(err, realtime.ErrNoBaseline) {
		return events, fault.NotReady.Errorf("%w (see: feeder run %s)", err, a.Pipeline.Name)
	}
	// One broken partition must not let the rest grow for ever.
	return events, errors.Join(err, sweep(ctx, a, w))
}

func sweep(ctx context.Context, a *step.Attempt, w *realtime.Writer) error {
	return w.Tidy(ctx, func(cursor string) { a.Report(receipt.Progress{Doing: "sweeping events, at " + cursor}) })
}

type eventsKind struct{}

func (eventsKind) tidy(ctx context.Context, a *step.Attempt) error {
	w, err := realtime.NewWriter(a.Pipeline, a.Stores.Features, a.Ledger.Realtime())
	if err != nil {
		return err
	}
	return sweep(ctx, a, w)
}

func (eventsKind) planPull(context.Context, spec.Pipeline, *ledger.Ledger, status.Pipeline, *Tended) error {
	return nil
}

func (eventsKind) baseline(state status.Pipeline) string {
	if state.Live == nil {
		return ""
	}
	return state.Live.ID
}
