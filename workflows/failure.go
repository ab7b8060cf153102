package workflows

import (
	"errors"
	"fmt"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// A runError says at which step, and why, a run stopped short.
type runError struct {
	step      spec.Step
	kind      fault.Kind
	message   string
	cancelled bool
	// noWorker says that the step had waited for a worker, and alerted that another run has raised the alert.
	noWorker, alerted bool
	// leaveStore says that nothing is to be retired after it.
	leaveStore bool
}

func (e *runError) Error() string { return e.message }

func (e *runError) outcome() receipt.Outcome {
	switch {
	case e.cancelled:
		return receipt.Cancelled
	case e.kind == fault.Held:
		return receipt.Held
	case e.kind == fault.Differs:
		return receipt.Differs
	}
	return receipt.Failed
}

// alerts reports whether a run with that action should raise an alert for it.
func (e *runError) alerts(action receipt.Action) bool {
	if e.cancelled || e.alerted || e.kind == fault.Held || e.kind == fault.Superseded {
		return false
	}
	// An operator's request that was refused has changed nothing, and the operator has been told.
	request := action == receipt.Approve || action.Undoes()
	refused := e.step == spec.StepPrepare || e.step == spec.StepLease || e.kind == fault.Refused
	return !request || !refused
}

// asRunError returns the error that err wraps, or else makes one of it.
func asRunError(err error) *runError {
	if e, ok := errors.AsType[*runError](err); ok {
		return e
	}
	return &runError{message: err.Error()}
}

// withNote adds to a run's error what became of its work.
func withNote(err error, note string) error {
	e := asRunError(err)
	e.message += "; " + note
	return e
}

// failure is the error with which a workflow ends for good.
func failure(kind fault.Kind, message string, details ...any) error {
	return temporal.NewNonRetryableApplicationError(message, string(kind), nil, details...)
}

// explain turns Temporal's error from a step into a kind and a sentence for people.
func (r *run) explain(name spec.Step, err error) *runError {
	e := &runError{step: name, kind: fault.Stuck, noWorker: r.unattended(name, err)}
	app, failed := errors.AsType[*temporal.ApplicationError](err)
	switch {
	case temporal.IsCanceledError(err):
		e.kind, e.message, e.cancelled = "", "cancelled during "+string(name), true
	case failed && app.NonRetryable():
		e.kind, e.message = fault.Kind(app.Type()), app.Message()
	case name == spec.StepWait:
		e.kind, e.message = fault.NotReady, fmt.Sprintf("waited %s: %s", r.Pipeline.Wait, lastCause(err))
	case e.noWorker:
		e.message = fmt.Sprintf("%s spent its budget waiting for a worker (see: feeder worker): %s", name, lastCause(err))
	default:
		e.message = fmt.Sprintf("%s spent its budget: %s", name, lastCause(err))
	}
	return e
}

// lastCause says how a step's last attempt ended.
func lastCause(err error) string {
	if app, ok := errors.AsType[*temporal.ApplicationError](err); ok && app.Message() != "" {
		return app.Message()
	}
	timeout, ok := errors.AsType[*temporal.TimeoutError](err)
	if !ok {
		return err.Error()
	}
	cause := "timed out (" + timeout.TimeoutType().String() + ")"
	var last receipt.Progress
	if timeout.LastHeartbeatDetails(&last) == nil && last.Doing != "" {
		cause += " after " + last.Doing
	}
	return cause
}

// unattended reports whether a step spent its budget for want of a worker. That says nothing of its source or target.
func (r *run) unattended(name spec.Step, err error) bool {
	timeout, timedOut := errors.AsType[*temporal.TimeoutError](err)
	last, failed := errors.AsType[*temporal.ApplicationError](err)
	switch {
	case !timedOut:
		return failed && last.Type() == step.Busy
	case timeout.TimeoutType() == enums.TIMEOUT_TYPE_SCHEDULE_TO_START:
		return true
	}
	budget, end := r.Pipeline.BudgetFor(name), now(r.ctx)
	// An attempt that is stalled reports itself, and the next follows after a pause. So a longer silence means that no worker had the step.
	longestSilence := budget.Stall + heartbeatSlack + budget.MaxBackoff
	var beat step.Heartbeat
	if timeout.LastHeartbeatDetails(&beat) != nil {
		return !failed && budget.Total > longestSilence
	}
	takenLate := beat.Began.After(end.Add(-budget.Total / 2))
	return beat.Waiting || takenLate || !beat.Sent.IsZero() && end.Sub(beat.Sent) > longestSilence
}
