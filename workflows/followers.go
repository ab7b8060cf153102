package workflows

import (
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"feeder/internal/run/receipt"
)

// startFollowers starts the pipelines that come after this one. Each is a run of its own, which this one does not wait for.
func (r *run) startFollowers() {
	site := siteOf(workflow.GetInfo(r.ctx).TaskQueueName)
	for _, follower := range r.Pipeline.Followers {
		id := site + "/" + follower.Name + "/after/" + r.ID
		ctx := workflow.WithChildOptions(r.ctx, workflow.ChildWorkflowOptions{
			WorkflowID: id, TaskQueue: TaskQueue(site), StaticSummary: follower.Name + ": after " + r.Pipeline.Name,
			ParentClosePolicy: enums.PARENT_CLOSE_POLICY_ABANDON, WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
		})
		in := RunInput{Subject: Subject{Pipeline: follower.Name, Given: follower.Given}}
		child := workflow.ExecuteChildWorkflow(ctx, string(follower.Kind), in)
		if err := child.GetChildWorkflowExecution().Get(ctx, nil); err != nil {
			r.receipt.Warnings = append(r.receipt.Warnings, follower.Name+" was not started: "+err.Error())
		} else {
			r.receipt.Followers = append(r.receipt.Followers, receipt.Started{Pipeline: follower.Name, Workflow: id})
		}
	}
}
