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

// Ended reports whether a workflow's latest run has ended, or is unknown to Temporal.
func (s Starter) Ended(ctx context.Context, workflow string) (bool, error) {
	state, err := s.Client.DescribeWorkflow(ctx, workflow, "")
	if notFound(err) {
		return true, nil
	} else if err != nil {
		return false, fmt.Errorf("ask Temporal about workflow %s: %w", workflow, err)
	}
	return state.RawResponse.GetWorkflowExecutionInfo().GetStatus() != enums.WORKFLOW_EXECUTION_STATUS_RUNNING, nil
}

// StartConfirm has the site's workers see to a pipeline's unconfirmed version, unless they are doing so.
func (s Starter) StartConfirm(ctx context.Context, pipeline string) error {
	_, err := s.Client.ExecuteWorkflow(ctx, s.confirmOptions(pipeline), workflows.ConfirmType, workflows.ConfirmInput{Subject: workflows.Subject{Pipeline: pipeline}})
	return err
}

func (s Starter) confirmOptions(pipeline string) client.StartWorkflowOptions {
	action := string(receipt.Confirm)
	return client.StartWorkflowOptions{ID: s.id(pipeline, action), TaskQueue: workflows.TaskQueue(s.Site), StaticSummary: pipeline + ": " + action}
}

// seeThrough follows a run. If it is cut short it cleans nothing up, and the caller's worker may be the only one.
// So this then follows the run that a reset has put in its place, or else has what it left live confirmed or switched back.
func (s Starter) seeThrough(ctx context.Context, req Request, options client.StartWorkflowOptions, run client.WorkflowRun) (receipt.Receipt, error) {
	r, err := s.followOrCancel(ctx, run)
	for cutShort(err) && ctx.Err() == nil {
		successor := s.resetOf(ctx, run)
		if successor == nil {
			break
		}
		s.Progress("the run was reset, and goes on")
		run = successor
		r, err = s.followOrCancel(ctx, run)
	}
	if !cutShort(err) || ctx.Err() != nil || !req.Pipeline.Kind.Versioned() {
		return r, err
	}
	s.Progress("the run was cut short; looking for a version that it left unconfirmed")
	return r, fmt.Errorf("%w; %s", err, s.confirmLeft(ctx, req, options))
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

// confirmLeft runs the confirm workflow on the queue of a run that was cut short, and says how that went.
func (s Starter) confirmLeft(ctx context.Context, req Request, ended client.StartWorkflowOptions) string {
	options := s.confirmOptions(req.Pipeline.Name)
	if ended.TaskQueue != options.TaskQueue {
		options.ID, options.TaskQueue, options.WorkflowExecutionTimeout = options.ID+"/"+unique(), ended.TaskQueue, ended.WorkflowExecutionTimeout
	}
	r, err := s.confirm(ctx, req, options)
	switch {
	case err != nil:
		return fmt.Sprintf("what it left live may be unconfirmed (see: feeder status %s): %v", req.Pipeline.Name, err)
	case r.Outcome == receipt.Unchanged:
		return "there was nothing to take over from it (see: feeder status " + req.Pipeline.Name + ")"
	}
	return cmp.Or(r.Error, "version "+r.Version+" is live, and has been confirmed")
}

func (s Starter) confirm(ctx context.Context, req Request, options client.StartWorkflowOptions) (receipt.Receipt, error) {
	subject, err := req.subject(ctx)
	if err != nil {
		return receipt.Receipt{}, err
	}
	run, err := s.Client.ExecuteWorkflow(ctx, options, workflows.ConfirmType, workflows.ConfirmInput{Subject: subject})
	if err != nil {
		return receipt.Receipt{}, err
	}
	r, err := s.followOrCancel(ctx, run)
	if req.Queue != "" {
		s.AwaitFollowers(ctx, r)
	}
	return r, err
}
