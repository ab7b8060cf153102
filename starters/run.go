package starters

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"feeder/internal/run/receipt"
	"feeder/workflows"
)

// Run is a workflow that Start has started. It goes on whether or not anybody waits for it.
type Run struct {
	starter  Starter
	req      Request
	options  client.StartWorkflowOptions
	workflow client.WorkflowRun
}

// Wait returns the receipt, and no error, also of a run that fails or is held. If ctx ends first, the run goes on.
func (r *Run) Wait(ctx context.Context) (receipt.Receipt, error) {
	return r.seeThrough(ctx, r.starter.follow)
}

// WaitOrCancel is Wait, except that if ctx ends, the run is cancelled and cleans up first.
func (r *Run) WaitOrCancel(ctx context.Context) (receipt.Receipt, error) {
	return r.seeThrough(ctx, r.starter.followOrCancel)
}

type followFunc func(context.Context, client.WorkflowRun) (receipt.Receipt, error)

// seeThrough follows the run. If it is cut short it cleans nothing up, and the caller's worker may be the only one.
// So this then follows the run that a reset has put in its place, or else has what it left live confirmed or switched back.
func (r *Run) seeThrough(ctx context.Context, follow followFunc) (receipt.Receipt, error) {
	result, err := follow(ctx, r.workflow)
	for cutShort(err) && ctx.Err() == nil {
		successor := r.starter.resetOf(ctx, r.workflow)
		if successor == nil {
			break
		}
		r.starter.Progress("the run was reset, and goes on")
		r.workflow = successor
		result, err = follow(ctx, r.workflow)
	}
	if !cutShort(err) || ctx.Err() != nil || !r.req.Pipeline.Kind.Versioned() {
		return result, err
	}
	r.starter.Progress("the run was cut short; looking for a version that it left unconfirmed")
	name := r.req.Pipeline.Name
	confirmed, failure := r.confirm(ctx, follow)
	left := cmp.Or(confirmed.Error, "version "+confirmed.Version+" is live, and has been confirmed")
	switch {
	case failure != nil:
		left = fmt.Sprintf("what it left live may be unconfirmed (see: feeder status %s): %v", name, failure)
	case confirmed.Outcome == receipt.Unchanged:
		left = "there was nothing to take over from it (see: feeder status " + name + ")"
	}
	return result, fmt.Errorf("%w; %s", err, left)
}

func cutShort(err error) bool {
	_, terminated := errors.AsType[*temporal.TerminatedError](err)
	_, timedOut := errors.AsType[*temporal.TimeoutError](err)
	return terminated || timedOut
}

// resetOf returns the run that goes on from a reset of run, or nil if Temporal names none.
func (s Starter) resetOf(ctx context.Context, run client.WorkflowRun) client.WorkflowRun {
	state, err := s.Client.DescribeWorkflow(ctx, run.GetID(), run.GetRunID())
	if err != nil {
		return nil
	}
	successor := state.RawResponse.GetWorkflowExtendedInfo().GetResetRunId()
	if successor == "" {
		return nil
	}
	return s.Client.GetWorkflow(ctx, run.GetID(), successor)
}

// confirm runs the confirm workflow on the queue of the run, which was cut short.
func (r *Run) confirm(ctx context.Context, follow followFunc) (receipt.Receipt, error) {
	options := r.starter.confirmOptions(r.req.Pipeline.Name)
	if r.options.TaskQueue != options.TaskQueue {
		options.ID += "/" + unique()
		options.TaskQueue, options.WorkflowExecutionTimeout = r.options.TaskQueue, r.options.WorkflowExecutionTimeout
	}
	subject, err := r.req.subject(ctx)
	if err != nil {
		return receipt.Receipt{}, err
	}
	workflow, err := r.starter.Client.ExecuteWorkflow(ctx, options, workflows.ConfirmType, workflows.ConfirmInput{Subject: subject})
	if err != nil {
		return receipt.Receipt{}, err
	}
	result, err := follow(ctx, workflow)
	if r.req.Queue != "" {
		r.starter.AwaitFollowers(ctx, result)
	}
	return result, err
}

// Ended reports whether a workflow's latest run has ended, or is unknown to Temporal.
func (s Starter) Ended(ctx context.Context, workflow string) (bool, error) {
	state, err := s.Client.DescribeWorkflow(ctx, workflow, "")
	if notFound(err) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	return state.Status != enums.WORKFLOW_EXECUTION_STATUS_RUNNING && state.Status != enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW, nil
}

// StartConfirm has the site's workers see to a pipeline's unconfirmed version, unless they are doing so.
func (s Starter) StartConfirm(ctx context.Context, pipeline string) error {
	input := workflows.ConfirmInput{Subject: workflows.Subject{Pipeline: pipeline}}
	_, err := s.Client.ExecuteWorkflow(ctx, s.confirmOptions(pipeline), workflows.ConfirmType, input)
	return err
}

func (s Starter) confirmOptions(pipeline string) client.StartWorkflowOptions {
	action := string(receipt.Confirm)
	return client.StartWorkflowOptions{
		ID: s.id(pipeline, action), TaskQueue: workflows.TaskQueue(s.Site), StaticSummary: pipeline + ": " + action,
	}
}
