package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/starters"
	"feeder/workflows"
)

// FromUI starts a workflow with the JSON that someone would type into the Temporal UI.
func (p *Project) FromUI(c client.Client, id, workflow, input string) client.WorkflowRun {
	p.T.Helper()
	options := client.StartWorkflowOptions{ID: p.Site + "-" + id, TaskQueue: workflows.TaskQueue(p.Site)}
	run, err := c.ExecuteWorkflow(p.T.Context(), options, workflow, json.RawMessage(input))
	Must(p.T, err)
	return run
}

func (p *Project) ReceiptOf(run client.WorkflowRun) receipt.Receipt {
	p.T.Helper()
	r, err := starters.Receipt(p.T.Context(), run)
	Must(p.T, err)
	return r
}

func (p *Project) AwaitStep(c client.Client, workflowID, step string) {
	p.T.Helper()
	testwait.Until(p.T, "the run is in step "+step, func() bool {
		state, err := c.DescribeWorkflow(p.T.Context(), workflowID, "")
		Must(p.T, err)
		pending := state.RawResponse.GetPendingActivities()
		return len(pending) == 1 && pending[0].GetActivityType().GetName() == step &&
			(pending[0].GetHeartbeatDetails() != nil || pending[0].GetAttempt() > 1)
	})
}

func (p *Project) Temporal() client.Client {
	p.T.Helper()
	c, err := client.Dial(client.Options{
		HostPort:          stacktest.Address(p.T, localstack.Temporal),
		Logger:            log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
		ConnectionOptions: client.ConnectionOptions{GetSystemInfoTimeout: testwait.Timeout},
	})
	Must(p.T, err)
	p.T.Cleanup(c.Close)
	return c
}

// Trigger has a schedule start a run now, and waits for its receipt.
func (p *Project) Trigger(schedule string) receipt.Receipt {
	p.T.Helper()
	c := p.Temporal()
	handle := c.ScheduleClient().GetHandle(p.T.Context(), p.Site+"/"+schedule)
	actions := func() []client.ScheduleActionResult {
		described, err := handle.Describe(p.T.Context())
		Must(p.T, err)
		return described.Info.RecentActions
	}
	before := len(actions())
	Must(p.T, handle.Trigger(p.T.Context(), client.ScheduleTriggerOptions{Overlap: enums.SCHEDULE_OVERLAP_POLICY_ALLOW_ALL}))
	testwait.Until(p.T, "the schedule has started a run", func() bool { return len(actions()) > before })
	started := actions()[before].StartWorkflowResult
	return p.ReceiptOf(c.GetWorkflow(p.T.Context(), started.WorkflowID, started.FirstExecutionRunID))
}

var recordTo = flag.String("record", "", "write the history of each workflow to this `folder`, for workers.TestHistoriesReplay")

func (p *Project) Events(c client.Client, workflow, run string) (events []*history.HistoryEvent) {
	p.T.Helper()
	for all := c.GetWorkflowHistory(p.T.Context(), workflow, run, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); all.HasNext(); {
		event, err := all.Next()
		Must(p.T, err)
		events = append(events, event)
	}
	return events
}

// KeepHistory leaves out what belongs to this machine.
func (p *Project) KeepHistory(c client.Client, name, workflow string) {
	p.T.Helper()
	if *recordTo == "" {
		return
	}
	options := temporalproto.CustomJSONMarshalOptions{Metadata: map[string]any{common.EnablePayloadShorthandMetadataKey: true}}
	text, err := options.Marshal(&history.History{Events: p.Events(c, workflow, "")})
	host, hostErr := os.Hostname()
	Must(p.T, err)
	Must(p.T, hostErr)
	text = bytes.ReplaceAll(text, []byte(p.Dir), []byte("/data"))
	text = regexp.MustCompile(regexp.QuoteMeta(host)+`([@:])`).ReplaceAll(text, []byte("host$1"))
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(text) // Close reports it
	Must(p.T, w.Close())
	Must(p.T, os.MkdirAll(*recordTo, 0o750))
	Must(p.T, os.WriteFile(filepath.Join(*recordTo, name+".json.gz"), packed.Bytes(), 0o600))
}

func (p *Project) Found(c client.Client, query string) (ids []string) {
	p.T.Helper()
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: fmt.Sprintf("FeederSite = '%s' AND %s", p.Site, query)}
	listed, err := c.ListWorkflow(p.T.Context(), request)
	Must(p.T, err)
	for _, run := range listed.GetExecutions() {
		ids = append(ids, run.GetExecution().GetWorkflowId())
	}
	return ids
}

// ResetEverywhere resets a run to each of its steps in turn, and gives check the receipt of each.
func (p *Project) ResetEverywhere(c client.Client, old receipt.Receipt, check func(receipt.Receipt)) (resets int) {
	p.T.Helper()
	for _, event := range p.Events(c, old.Workflow, old.Run) {
		if event.GetEventType() != enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			continue
		}
		reset, err := c.ResetWorkflowExecution(p.T.Context(), &workflowservice.ResetWorkflowExecutionRequest{
			Namespace: "default", Reason: "test", WorkflowTaskFinishEventId: event.GetEventId(),
			WorkflowExecution: &common.WorkflowExecution{WorkflowId: old.Workflow, RunId: old.Run},
		})
		Must(p.T, err)
		r := p.ReceiptOf(c.GetWorkflow(p.T.Context(), old.Workflow, reset.GetRunId()))
		if r.Outcome == receipt.Failed && (r.Error == "" || r.ErrorKind == fault.Stuck) {
			text, _ := json.Marshal(r)
			p.T.Fatalf("a reset to event %d neither converged nor was refused: %s", event.GetEventId(), text)
		}
		check(r)
		resets++
	}
	return resets
}
