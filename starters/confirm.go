package starters

import (
	"context"
	"fmt"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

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
