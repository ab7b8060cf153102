package activities

import (
	"context"
	"errors"
	"slices"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kind/features/realtime"
	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
	"feeder/internal/run/receipt"
	"feeder/internal/site/intake"
	"feeder/internal/spec"
	"feeder/internal/store/redis/rulestore"
)

// retryPull is the pause after a pull that has failed.
const retryPull = time.Minute

// applyEvents applies the ready partitions, or with replay also the dead letters, and then sweeps.
func (s *session) applyEvents(ctx context.Context, replay bool) (events receipt.Events, _ error) {
	w, err := realtime.NewWriter(s.pipeline, s.stores.Features, s.ledger)
	if err != nil {
		return events, err
	}
	if s.stores.Topic == nil {
		folders := realtime.Folders{Writer: w, Again: replay, Report: s.report, Gained: s.tries.gain}
		if folders.Source, err = intake.Files(s.env.Config, s.pipeline.Realtime.Source, spec.Covers{Zone: s.pipeline.Covers.Zone}); err == nil {
			events, err = folders.Apply(ctx)
		}
	} else if replay {
		consumer := realtime.Consumer{Writer: w}
		if consumer.Topic, err = s.stores.Topic(ctx); err == nil {
			events.Counts, err = consumer.Replay(ctx, s.reportRows("replaying dead letters"))
		}
	}
	if errors.Is(err, realtime.ErrNoBaseline) {
		return events, fault.NotReady.Errorf("%w (see: feeder run %s)", err, s.pipeline.Name)
	}
	// One broken partition must not let the rest grow for ever.
	return events, errors.Join(err, s.tidy(ctx, w))
}

func (s *session) tidy(ctx context.Context, w *realtime.Writer) error {
	return w.Tidy(ctx, func(cursor string) { s.report(receipt.Progress{Doing: "sweeping events, at " + cursor}) })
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
func (s *session) tend(ctx context.Context, _ None) (Tended, error) {
	now := time.Now().UTC()
	if s.pipeline.Kind == spec.Features {
		w, err := realtime.NewWriter(s.pipeline, s.stores.Features, s.ledger.Realtime())
		if err == nil {
			err = s.tidy(ctx, w)
		}
		if err != nil {
			return Tended{}, err
		}
	}
	tended, _, err := measureStream(ctx, s.pipeline, s.stores, now)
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
func (s *session) outline(_ context.Context, _ None) (spec.Pipeline, error) {
	p, err := s.env.Config.Outline(s.pipeline.Name)
	if err == nil && !p.IsResident() {
		err = fault.Config.Errorf("%s has neither rules nor a topic", p.Name)
	}
	return p, err
}
