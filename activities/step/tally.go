package step

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"

	"feeder/internal/fault"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// A Tally counts a step's attempts in a row that made no progress, which Temporal cannot. Progress is work that a
// store has taken: reading that the next attempt must repeat is none. Heartbeats carry it from attempt to attempt.
type Tally struct {
	attempt int32
	// earlier is where the last attempt had got to.
	earlier receipt.Progress
	// began is when a worker first set to work on the step.
	began time.Time

	mu   sync.Mutex
	best receipt.Best
}

func newTally(ctx context.Context) *Tally {
	var last Heartbeat
	_ = activity.GetHeartbeatDetails(ctx, &last) // a first attempt has none
	return &Tally{attempt: activity.GetInfo(ctx).Attempt, earlier: last.Progress, began: last.Began, best: last.Best}
}

// begin notes that the attempt has its slot.
func (t *Tally) begin() {
	if t.began.IsZero() {
		t.began = time.Now().UTC()
	}
}

// Gain notes that this attempt has done work which no later one will repeat.
func (t *Tally) Gain() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.best.Attempt = t.attempt
}

// Reach notes how many of the step's rows are written. That is progress only if no attempt has got as far.
func (t *Tally) Reach(rows int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if rows > t.best.Rows {
		t.best = receipt.Best{Attempt: t.attempt, Rows: rows}
	}
}

// Best returns the furthest that the step has got.
func (t *Tally) Best() receipt.Best {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.best
}

// fruitless counts the attempts since the last that made progress, this one included.
func (t *Tally) fruitless() int32 { return t.attempt - t.Best().Attempt }

// IsLast reports whether no attempt may follow this one.
func (t *Tally) IsLast(budget spec.Budget) bool {
	return budget.Attempts > 0 && t.fruitless() >= budget.Attempts
}

// overdrawn fails if the last attempt that the budget allowed has timed out, and so could not end the step itself.
func (t *Tally) overdrawn(budget spec.Budget) error {
	if budget.Attempts == 0 || t.fruitless() <= budget.Attempts {
		return nil
	}
	return errors.New("timed out after " + cmp.Or(t.earlier.Doing, "its start"))
}

// verdict is what Temporal is told of an attempt's outcome.
func (t *Tally) verdict(ctx context.Context, step spec.Step, budget spec.Budget, err error) error {
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		err = errors.New(err.Error()) // the step was not cancelled, so this is a failure like any other
	}
	switch {
	case !IsTransient(err):
		return temporalError(err)
	case t.IsLast(budget):
		return temporalError(fault.Stuck.Errorf("%s spent its budget: %w", step, err))
	case t.Best().Attempt == 0:
		return temporalError(err)
	}
	return retryAfter(t.pause(budget), Transient, err.Error())
}

// pause doubles from the last progress on, where Temporal's own would from the first attempt.
func (t *Tally) pause(budget spec.Budget) time.Duration {
	pause := budget.Backoff
	for n := t.fruitless(); n > 1 && pause < budget.MaxBackoff; n-- {
		pause *= 2
	}
	return min(pause, budget.MaxBackoff)
}
