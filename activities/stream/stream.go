// Package stream has the steps that apply events, and those of a resident workflow.
package stream

import (
	"context"
	"errors"
	"slices"
	"time"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/kind/features/realtime"
	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
	"feeder/internal/run/receipt"
	"feeder/internal/site/intake"
	"feeder/internal/spec"
	"feeder/internal/store/redis/rulestore"
)

// The steps. None is heavy, as none may wait behind a baseline's load.
var (
	ApplyEvents = step.New("features.realtime", spec.StepRealtime, applyEvents, step.UnderLease, step.NeedsLasting)
	Outline     = step.New("stream.prepare", spec.StepPrepare, outline)
	Tend        = step.New("stream.tend", spec.StepRetire, tend)
)

// Steps lists them.
func Steps() []step.Any { return []step.Any{ApplyEvents, Outline, Tend} }

// retryPull is the pause after a pull that has failed.
const retryPull = time.Minute

// applyEvents applies the ready partitions, or with replay also the dead letters, and then sweeps.
func applyEvents(ctx context.Context, a *step.Attempt, replay bool) (events receipt.Events, _ error) {
	w, err := realtime.NewWriter(a.Pipeline, a.Stores.Features, a.Ledger)
	if err != nil {
		return events, err
	}
	if a.Stores.Topic == nil {
		folders := realtime.Folders{Writer: w, Again: replay, Report: a.Report, Gained: a.Tries.Gain}
		if folders.Source, err = intake.Files(a.Env.Config, a.Pipeline.Realtime.Source, spec.Covers{Zone: a.Pipeline.Covers.Zone}); err == nil {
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
	return events, errors.Join(err, tidy(ctx, a, w))
}

func tidy(ctx context.Context, a *step.Attempt, w *realtime.Writer) error {
	return w.Tidy(ctx, func(cursor string) { a.Report(receipt.Progress{Doing: "sweeping events, at " + cursor}) })
}

// Tended is a look at a pipeline with a resident workflow.
type Tended struct {
	At     time.Time        `json:"at,omitzero"`
	Stream *status.Stream   `json:"stream,omitempty"`
	Alerts []alerting.Alert `json:"alerts,omitempty"`
	// Reconciled is the last pull that was applied, and NextPull says when another is due.
	Reconciled *rulestore.Report `json:"last_reconcile,omitempty"`
	NextPull   time.Time         `json:"next_pull,omitzero"`
	// Gap says that the pull is due to a gap in the topic.
	Gap bool `json:"gap,omitempty"`
	// Error says why the rest is incomplete.
	Error string `json:"error,omitempty"`
}

// tend measures a stream, and does its upkeep.
func tend(ctx context.Context, a *step.Attempt, _ step.None) (Tended, error) {
	now := time.Now().UTC()
	if a.Pipeline.Kind == spec.Features {
		w, err := realtime.NewWriter(a.Pipeline, a.Stores.Features, a.Ledger.Realtime())
		if err == nil {
			err = tidy(ctx, a, w)
		}
		if err != nil {
			return Tended{}, err
		}
	}
	tended, _, err := measureStream(ctx, a.Pipeline, a.Stores, now)
	return tended, err
}

func nextPull(settings spec.RuleSettings, last receipt.Receipt, state status.Pipeline) (due time.Time, gap bool) {
	gap = slices.ContainsFunc(state.Alerts, func(a alerting.Alert) bool { return a.Name == alerting.Gap && a.Since.After(last.Times.Start) })
	restored := slices.ContainsFunc(state.Alerts, func(a alerting.Alert) bool { return a.Name == alerting.Restored })
	pause := settings.Every
	switch wiped := state.Error == "" && state.Reconciled == nil && state.Held == nil; {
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

// outline returns the pipeline without its source's secrets, and fails if it no longer needs a resident workflow.
func outline(_ context.Context, a *step.Attempt, _ step.None) (spec.Pipeline, error) {
	p, err := a.Env.Config.Outline(a.Pipeline.Name)
	if err == nil && !p.IsResident() {
		err = fault.Config.Errorf("%s has neither rules nor a topic", p.Name)
	}
	return p, err
}
