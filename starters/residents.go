package starters

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"feeder/workflows"
)

// applyResident starts a pipeline's long-lived workflow unless it is running. One whose pipeline has left the config ends by itself.
func (s Starter) applyResident(ctx context.Context, pipeline string, dryRun bool) (Effect, error) {
	id := workflows.StreamID(s.Site, pipeline)
	switch missing, err := s.Ended(ctx, id); {
	case err != nil:
		return "", err
	case !missing:
		return Unchanged, nil
	case dryRun:
		return Created, nil
	}
	options := client.StartWorkflowOptions{ID: id, TaskQueue: workflows.TaskQueue(s.Site), StaticSummary: pipeline + ": stream"}
	_, err := s.Client.ExecuteWorkflow(ctx, options, workflows.StreamType, workflows.StreamInput{Pipeline: pipeline})
	return Created, err
}

// strayResidents adds to changes the site's resident workflows that it does not have.
func (s Starter) strayResidents(ctx context.Context, changes []Change, opts ApplyOptions) ([]Change, error) {
	query := fmt.Sprintf("WorkflowType = '%s' AND TaskQueue = '%s' AND ExecutionStatus = 'Running'",
		workflows.StreamType, workflows.TaskQueue(s.Site))
	listed, err := s.Client.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: query})
	if err != nil {
		return changes, fmt.Errorf("list the resident workflows: %w", err)
	}
	for _, resident := range listed.GetExecutions() {
		id := resident.GetExecution().GetWorkflowId()
		name, ours := strings.CutPrefix(id, s.id())
		if !ours || slices.ContainsFunc(changes, func(c Change) bool { return c.Schedule == name }) {
			continue
		}
		change := Change{Schedule: name, Effect: Stray, Project: opts.projectOf(name)}
		prune := opts.Prune && change.Project == ""
		if prune {
			change.Effect = Removed
		}
		// It loses nothing, as no offset is committed before its change is in the store.
		if prune && !opts.DryRun {
			err = s.Client.TerminateWorkflow(ctx, id, "", "feeder apply --prune")
		}
		if err == nil {
			changes = append(changes, change)
		} else if !notFound(err) {
			return changes, fmt.Errorf("%s: end the resident workflow: %w", name, err)
		}
	}
	return changes, nil
}
