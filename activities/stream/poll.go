package stream

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"feeder/internal/ops/engine"
	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
	"feeder/internal/run/receipt"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
)

// Seen is what a worker has seen of a pipeline with a resident workflow.
type Seen struct {
	// State changes whenever the workflow has something new to show or to tidy up. It leaves out what changes
	// with time alone or with each message, such as offsets and counts, which the workflow reads on its own rounds.
	State string
	// PullDue says that the workflow should be pulling the rules.
	PullDue bool
}

// Poll is how a worker watches a pipeline for its resident workflow. It is no step, so it costs nothing in Temporal.
func Poll(ctx context.Context, p spec.Pipeline, h stores.Pipeline) (Seen, error) {
	tended, state, err := measureStream(ctx, p, h, time.Now().UTC())
	if err != nil {
		tended.Error = err.Error()
	}
	return summarise(p.Kind, tended, state)
}

func summarise(kind spec.Kind, tended Tended, state status.Pipeline) (Seen, error) {
	seen := Seen{PullDue: !tended.NextPull.IsZero() && !tended.NextPull.After(tended.At)}
	facts := []any{tended.Reconciled, tended.NextPull, tended.Error == "", state.LastRun}
	if state.Live != nil && kind != spec.Rules { // each change of rules makes a revision
		facts = append(facts, state.Live.ID)
	}
	for _, alert := range tended.Alerts {
		facts = append(facts, alert.Name) // a message may count the time
	}
	encoded, err := json.Marshal(facts)
	seen.State = string(encoded)
	return seen, err
}

// measureStream also says when rules are next to be pulled. Pulls go on while Kafka is down, so that is no failure.
func measureStream(ctx context.Context, p spec.Pipeline, h stores.Pipeline, now time.Time) (Tended, status.Pipeline, error) {
	state, err := engine.New(p, h).Status(ctx, now)
	tended := Tended{At: now, Stream: state.Stream, Alerts: state.Alerts, Reconciled: state.Reconciled}
	if err != nil {
		tended.Error = err.Error()
	}
	if p.Kind != spec.Rules {
		return tended, state, nil
	}
	// A worker that died while a takedown was overdue could not end its alert.
	if err == nil && state.Stream != nil && state.Stream.Waiting == 0 {
		if err := h.Ledger.ClearBefore(ctx, alerting.LateTakedown, now.Add(-p.Rules.Deadline)); err != nil {
			return tended, state, err
		}
	}
	receipts, err := h.Ledger.Receipts(ctx, 10)
	if i := slices.IndexFunc(receipts, func(r receipt.Receipt) bool { return r.Action == receipt.Run }); i >= 0 {
		tended.NextPull, tended.Gap = nextPull(p.Rules, receipts[i], state)
	} else if err == nil {
		tended.NextPull = now
	}
	return tended, state, err
}
