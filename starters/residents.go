package starters

import (
	"context"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"feeder/workflows"
)

// applyResident starts a pipeline's long-lived workflow unless it is running. One whose pipeline has left the config ends by itself.
func (s Starter) applyResident(ctx context.Context, pipeline string, dryRun bool) (Effect, error) {
	id := workflows.StreamID(s.Site, pipeline)
	switch existing, err := s.Client.DescribeWorkflow(ctx, id, ""); {
	case err != nil && !notFound(err):
		return "", err
	case err == nil && existing.Status == enums.WORKFLOW_EXECUTION_STATUS_RUNNING:
		return Unchanged, nil
	case dryRun:
		return Created, nil
	}
	options := client.StartWorkflowOptions{ID: id, TaskQueue: workflows.TaskQueue(s.Site), StaticSummary: pipeline + ": stream"}
	_, err := s.Client.ExecuteWorkflow(ctx, options, workflows.StreamType, workflows.StreamInput{Pipeline: pipeline})
	return Created, err
}
