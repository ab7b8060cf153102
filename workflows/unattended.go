package workflows

import (
	"errors"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"

	"feeder/activities/step"
)

// unattended reports whether the latest step spent its budget for want of a worker. That says nothing of its source or target.
func (r *run) unattended(err error) bool {
	timeout, timedOut := errors.AsType[*temporal.TimeoutError](err)
	last, failed := errors.AsType[*temporal.ApplicationError](err)
	switch {
	case !timedOut:
		return failed && last.Type() == step.Busy
	case timeout.TimeoutType() == enums.TIMEOUT_TYPE_SCHEDULE_TO_START:
		return true
	}
	budget, end := r.Pipeline.BudgetFor(r.step), now(r.ctx)
	// An attempt that is stalled reports itself, and the next follows after a pause. So a longer silence means that no worker had the step.
	longestSilence := budget.Stall + heartbeatSlack + budget.MaxBackoff
	var beat step.Heartbeat
	if timeout.LastHeartbeatDetails(&beat) != nil {
		return !failed && budget.Total > longestSilence
	}
	takenLate := beat.Began.After(end.Add(-budget.Total / 2))
	return beat.Waiting || takenLate || !beat.Sent.IsZero() && end.Sub(beat.Sent) > longestSilence
}
