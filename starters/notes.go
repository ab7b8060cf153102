package starters

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"feeder/internal/config"
	"feeder/workflows"
)

// A note is the last signal of a workflow that never begins. That needs no worker, is read
// back at once, and outlasts the namespace's retention. To terminate the workflow deletes the note.
const (
	noteType  = "note"
	noteDelay = 50 * 365 * 24 * time.Hour
	// A note's workflow is replaced once its history has so many events or bytes.
	noteEvents = 500
	noteBytes  = 4 << 20
)

// Notes are small values that a site keeps in Temporal, so that they do not share the fate of its Redis.
type Notes struct {
	Client    client.Client
	Namespace string
	Site      string
}

// NewNotes returns the notes of a config's site.
func NewNotes(temporal client.Client, cfg *config.Config) Notes {
	settings, _ := cfg.Temporal() // there would be no client without them
	return Notes{Client: temporal, Namespace: cmp.Or(settings.Namespace, client.DefaultNamespace), Site: cfg.Site}
}

func (n Notes) id(pipeline, name string) string { return n.Site + "/" + pipeline + "/" + name }

// Read decodes a pipeline's note into value, which it leaves alone if there is none.
func (n Notes) Read(ctx context.Context, pipeline, name string, value any) error {
	id := n.id(pipeline, name)
	last, err := n.Client.WorkflowService().GetWorkflowExecutionHistoryReverse(ctx, &workflowservice.GetWorkflowExecutionHistoryReverseRequest{
		Namespace: n.Namespace, Execution: &common.WorkflowExecution{WorkflowId: id}, MaximumPageSize: 2,
	})
	if notFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("read the note %s in Temporal: %w", id, err)
	}
	for _, event := range last.GetHistory().GetEvents() {
		if event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED {
			break
		}
		if signal := event.GetWorkflowExecutionSignaledEventAttributes(); signal != nil {
			return converter.GetDefaultDataConverter().FromPayloads(signal.GetInput(), value)
		}
	}
	return nil
}

// Write replaces a pipeline's note.
func (n Notes) Write(ctx context.Context, pipeline, name string, value any) error {
	options := client.StartWorkflowOptions{
		ID: n.id(pipeline, name), TaskQueue: workflows.TaskQueue(n.Site) + "/notes", StartDelay: noteDelay,
		StaticSummary: pipeline + ": a note of its " + name + ", which stays open and runs nothing",
	}
	existing, err := n.Client.DescribeWorkflow(ctx, options.ID, "")
	if err != nil && !notFound(err) {
		return fmt.Errorf("write the note %s in Temporal: %w", options.ID, err)
	}
	if err == nil && isFull(existing) {
		options.WorkflowIDConflictPolicy = enums.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING
	}
	if _, err := n.Client.SignalWithStartWorkflow(ctx, options.ID, name, value, options, noteType); err != nil {
		return fmt.Errorf("write the note %s in Temporal: %w", options.ID, err)
	}
	return nil
}

// Polled returns when each of the site's workers last asked for a task.
func (n Notes) Polled(ctx context.Context) (map[string]time.Time, error) {
	return Starter{Client: n.Client, Site: n.Site}.Workers(ctx)
}

// isFull reports whether a note's history has grown enough to be started anew.
func isFull(note *client.WorkflowExecutionDescription) bool {
	info := note.RawResponse.GetWorkflowExecutionInfo()
	return info.GetHistoryLength() >= noteEvents || info.GetHistorySizeBytes() >= noteBytes
}
