// Package stream has the steps that apply events, and those of a resident workflow.
package stream

import (
	"context"
	"time"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/ops/engine"
	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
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

// A kind is what differs between a stream of events and one of rules.
type kind interface {
	tidy(context.Context, *step.Attempt) error
	// planPull says in tended when the next pull is due.
	planPull(ctx context.Context, p spec.Pipeline, l *ledger.Ledger, state status.Pipeline, tended *Tended) error
	// baseline names the version that the stream adds to, if it has one.
	baseline(status.Pipeline) string
}

func kindOf(k spec.Kind) kind {
	if k == spec.Rules {
		return rulesKind{}
	}
	return eventsKind{}
}

// tend does a stream's upkeep, and measures it.
func tend(ctx context.Context, a *step.Attempt, _ step.None) (Tended, error) {
	now := time.Now().UTC()
	if err := kindOf(a.Pipeline.Kind).tidy(ctx, a); err != nil {
		return Tended{}, err
	}
	tended, _, err := measure(ctx, a.Pipeline, a.Stores, now)
	return tended, err
}

// measure does not fail for an incomplete status, since pulls go on while Kafka is down.
func measure(ctx context.Context, p spec.Pipeline, h stores.Pipeline, now time.Time) (Tended, status.Pipeline, error) {
	state, err := engine.New(p, h.Glancing()).Status(ctx, now)
	tended := Tended{At: now, Stream: state.Stream, Alerts: state.Alerts, Reconciled: state.Reconciled}
	if err != nil {
		tended.Error = err.Error()
	}
	err = kindOf(p.Kind).planPull(ctx, p, h.Ledger, state, &tended)
	return tended, state, err
}

// outline returns the pipeline without its source's secrets, and fails if it no longer needs a resident workflow.
func outline(_ context.Context, a *step.Attempt, _ step.None) (spec.Pipeline, error) {
	p, err := a.Env.Config.Outline(a.Pipeline.Name)
	if err == nil && !p.IsResident() {
		err = fault.Config.Errorf("%s has neither rules nor a topic", p.Name)
	}
	return p, err
}
