package stream

import (
	"context"
	"encoding/json"
	"time"

	"feeder/internal/ops/status"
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
	tended, state, err := measure(ctx, p, h, time.Now().UTC())
	if err != nil {
		tended.Error = err.Error()
	}
	return summarise(p.Kind, tended, state)
}

func summarise(k spec.Kind, tended Tended, state status.Pipeline) (Seen, error) {
	seen := Seen{PullDue: !tended.NextPull.IsZero() && !tended.NextPull.After(tended.At)}
	facts := []any{tended.Reconciled, tended.NextPull, tended.Error == "", state.LastRun, kindOf(k).baseline(state)}
	for _, alert := range tended.Alerts {
		facts = append(facts, alert.Name) // a message may count the time
	}
	encoded, err := json.Marshal(facts)
	seen.State = string(encoded)
	return seen, err
}
