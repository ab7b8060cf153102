package test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/sdk/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/workflows"
)

var recordTo = flag.String("record", "", "write the history of each workflow to this `folder`, for workers.TestHistoriesReplay")

func (p *project) events(c client.Client, workflow, run string) (events []*history.HistoryEvent) {
	p.t.Helper()
	for all := c.GetWorkflowHistory(p.t.Context(), workflow, run, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); all.HasNext(); {
		event, err := all.Next()
		must(p.t, err)
		events = append(events, event)
	}
	return events
}

// keepHistory leaves out what belongs to this machine.
func (p *project) keepHistory(c client.Client, name, workflow string) {
	p.t.Helper()
	if *recordTo == "" {
		return
	}
	options := temporalproto.CustomJSONMarshalOptions{Metadata: map[string]any{common.EnablePayloadShorthandMetadataKey: true}}
	text, err := options.Marshal(&history.History{Events: p.events(c, workflow, "")})
	host, hostErr := os.Hostname()
	must(p.t, err)
	must(p.t, hostErr)
	text = bytes.ReplaceAll(text, []byte(p.dir), []byte("/data"))
	text = regexp.MustCompile(regexp.QuoteMeta(host)+`([@:])`).ReplaceAll(text, []byte("host$1"))
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(text) // Close reports it
	must(p.t, w.Close())
	must(p.t, os.MkdirAll(*recordTo, 0o750))
	must(p.t, os.WriteFile(filepath.Join(*recordTo, name+".json.gz"), packed.Bytes(), 0o600))
}

func decoded[T any](t *testing.T, payload *common.Payload) (value T) {
	t.Helper()
	must(t, converter.GetDefaultDataConverter().FromPayload(payload, &value))
	return value
}

func (p *project) found(c client.Client, query string) (ids []string) {
	p.t.Helper()
	listed, err := c.ListWorkflow(p.t.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: fmt.Sprintf("FeederSite = '%s' AND %s", p.site, query)})
	must(p.t, err)
	for _, run := range listed.GetExecutions() {
		ids = append(ids, run.GetExecution().GetWorkflowId())
	}
	return ids
}

func TestEveryWorkflowStartsFromItsDocumentedInputAndCanBeFound(t *testing.T) {
	p := newProject(t, fromFile+"realtime: {source: {file: events/t=*}, time: at, latest: [edition]}")
	p.others = `  top: {kind: lists, source: {file: users.csv}, item: id, score: age, after: users}
  tags: {kind: tags, source: {file: users.csv}, key: id, tags: edition, target: {connection: index}}
  near: {kind: vectors, source: {file: vectors.csv}, key: id, vector: embedding}
  editorial: {kind: rules, source: {file: rules.jsonl}}
`
	p.configure(p.pipeline)
	config, err := os.ReadFile(filepath.Join(p.dir, "feeder.yaml"))
	must(t, err)
	p.write("feeder.yaml", strings.Replace(string(config), "connections:\n", fmt.Sprintf("connections:\n  milvus: %s\n  index: {kind: elasticsearch, url: 'http://%s'}\n",
		stacktest.Address(t, localstack.Milvus), stacktest.Address(t, localstack.Elasticsearch)), 1))
	p.write("vectors.csv", embeddings(20, 0))
	p.write("rules.jsonl", blockRule("r1", "7", 1))
	p.write("events/t=202603011400/part.jsonl", `{"id":1,"at":"2026-03-01T14:01:00Z","edition":"event"}`)
	p.write("events/t=202603011400/_SUCCESS", "")
	p.worker()
	c := p.temporal()

	for _, step := range []struct {
		name, workflow, input, users string
		kind                         string
		outcome                      receipt.Outcome
	}{
		{"missing", "features", `{"pipeline":"users"}`, "", "features", receipt.Failed},
		{"features", "features", `{"pipeline":"users"}`, users(50, "a"), "features", receipt.Published},
		{"realtime", "realtime", `{"pipeline":"users"}`, "", "features", receipt.Unchanged},
		{"lists", "lists", `{"pipeline":"top","republish":true}`, "", "lists", receipt.Published},
		{"tags", "tags", `{"pipeline":"tags"}`, "", "tags", receipt.Published},
		{"backfill", "tags", `{"pipeline":"tags","full":true}`, "", "tags", receipt.Unchanged},
		{"reconcile", "reconcile", `{"pipeline":"tags","repair":true}`, "", "tags", receipt.Matches},
		{"vectors", "vectors", `{"pipeline":"near"}`, "", "vectors", receipt.Published},
		{"rules", "rules", `{"pipeline":"editorial","dry_run":true}`, "", "rules", receipt.Passed},
		{"held", "features", `{"pipeline":"users"}`, users(5, "b"), "features", receipt.Held},
		{"reject", "reject", `{"pipeline":"users"}`, "", "features", receipt.Rejected},
		{"held-again", "features", `{"pipeline":"users"}`, users(6, "c"), "features", receipt.Held},
		{"approve", "approve", `{"pipeline":"users"}`, "", "features", receipt.Published},
		{"rollback", "rollback", `{"pipeline":"users"}`, "", "features", receipt.RolledBack},
	} {
		if step.users != "" {
			p.write("users.csv", step.users)
		}
		r := p.receiptOf(p.fromUI(c, step.name, step.workflow, step.input))
		equal(t, step.name+": outcome, with the error "+r.Error, r.Outcome, step.outcome)
		query := fmt.Sprintf("FeederPipeline = '%s' AND FeederKind = '%s' AND FeederOutcome = '%s' AND WorkflowId = '%s'", r.Pipeline, step.kind, r.Outcome, r.Workflow)
		testwait.Until(t, "this finds the run: "+query, func() bool { return len(p.found(c, query)) == 1 })
		for _, event := range p.events(c, r.Workflow, r.Run) {
			if event.GetEventType() == enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED {
				summary := decoded[string](t, event.GetUserMetadata().GetSummary())
				equal(t, "words follow the pipeline in "+summary, regexp.MustCompile("^"+r.Pipeline+": [a-z]").MatchString(summary), true)
			}
		}
		p.keepHistory(c, step.name, r.Workflow)
	}

	stream := workflows.StreamID(p.site, "editorial")
	testwait.Until(t, "the resident workflow can be found, and has pulled", func() bool {
		return len(p.found(c, "FeederOutcome = 'running' AND WorkflowId = '"+stream+"'")) == 1 && len(p.found(c, "FeederKind = 'rules' AND FeederOutcome = 'published'")) == 1
	})
	p.keepHistory(c, "stream", stream)
	p.keepHistory(c, "pull", stream+"/pull")
}

func TestAStuckRunShowsItsStepPositionAndLastError(t *testing.T) {
	p, api := newAPIProject(t, "", 10, film(1, "a", 1))
	api.fail(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "", http.StatusBadGateway) })
	p.configure(api.pipeline("") + "budget: {fetch: {stall: 1s, total: 10m, backoff: 100ms, max_backoff: 100ms}}")
	p.worker()
	c := p.temporal()
	run := p.fromUI(c, "stuck", "tags", `{"pipeline":"users"}`)
	var progress receipt.Progress
	testwait.Until(t, "a heartbeat has the last error", func() bool {
		state, err := c.DescribeWorkflow(t.Context(), run.GetID(), "")
		must(t, err)
		for _, pending := range state.RawResponse.GetPendingActivities() {
			for _, payload := range pending.GetHeartbeatDetails().GetPayloads() {
				progress = decoded[receipt.Progress](t, payload)
			}
		}
		return progress.LastError != ""
	})
	equal(t, "it has a position", progress.Doing != "", true)
	answer, err := c.QueryWorkflow(t.Context(), run.GetID(), "", "__temporal_workflow_metadata")
	must(t, err)
	var shown sdk.WorkflowMetadata
	must(t, answer.Get(&shown))
	contains(t, shown.GetCurrentDetails(), "reading the source")

	api.mend()
	r := p.receiptOf(run)
	var steps []string
	for _, span := range r.Steps {
		steps = append(steps, span.Step)
		equal(t, span.Step+" lies within the run", !span.Start.Before(r.Times.Start) && !span.End.Before(span.Start) && !span.End.After(r.Times.End), true)
	}
	equal(t, "the time line", strings.Join(steps, " "), "prepare lease open fetch validate write confirm advance")
}

// resetEverywhere resets a run to each of its steps in turn, and gives check the receipt of each.
func (p *project) resetEverywhere(c client.Client, old receipt.Receipt, check func(receipt.Receipt)) (resets int) {
	p.t.Helper()
	for _, event := range p.events(c, old.Workflow, old.Run) {
		if event.GetEventType() != enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			continue
		}
		reset, err := c.ResetWorkflowExecution(p.t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
			Namespace: "default", Reason: "test", WorkflowTaskFinishEventId: event.GetEventId(),
			WorkflowExecution: &common.WorkflowExecution{WorkflowId: old.Workflow, RunId: old.Run},
		})
		must(p.t, err)
		r := p.receiptOf(c.GetWorkflow(p.t.Context(), old.Workflow, reset.GetRunId()))
		if r.Outcome == receipt.Failed && (r.Error == "" || r.ErrorKind == fault.Stuck) {
			text, _ := json.Marshal(r)
			p.t.Fatalf("a reset to event %d neither converged nor was refused: %s", event.GetEventId(), text)
		}
		check(r)
		resets++
	}
	return resets
}

func TestResetOfAFailedOrHeldRunConvergesOrRefuses(t *testing.T) {
	p := newProject(t, fromFile+"realtime: {source: {file: events/t=*}, time: at, latest: [age]}")
	p.write("events/t=202603011400/part.jsonl", `{"id":2,"at":"2026-03-01T14:01:00Z","age":1}`)
	p.write("events/t=202603011400/_SUCCESS", "")
	p.worker()
	c := p.temporal()
	start := func(id string) receipt.Receipt {
		return p.receiptOf(p.fromUI(c, id, "features", `{"pipeline":"users"}`))
	}
	failed := start("failed")
	equal(t, "alerts", p.alerts(), "failed")
	p.write("users.csv", users(50, "mended"))
	p.resetEverywhere(c, failed, func(receipt.Receipt) {
		p.serves(p.status().Live.ID, "mended")
		equal(t, "alerts, once a reset has published", p.alerts(), "")
	})

	live := p.status().Live.ID
	p.write("users.csv", users(5, "short"))
	p.resetEverywhere(c, start("held"), func(receipt.Receipt) {
		p.serves(live, "mended")
		equal(t, "states", p.states(), "held live")
	})
}

func TestResetOfASyncOrARollbackUndoesNothingLater(t *testing.T) {
	sync, api := newAPIProject(t, "", 10, film(1, "a", 1))
	sync.worker()
	c := sync.temporal()
	old := sync.receiptOf(sync.fromUI(c, "sync", "tags", `{"pipeline":"users"}`))
	api.put(film(1, "b", 2))
	sync.syncs(1)
	resets := sync.resetEverywhere(c, old, func(receipt.Receipt) {
		sync.shows(asFound([]movie{film(1, "b", 2)}))
		equal(t, "cursor", sync.cursor(), hour(2))
		equal(t, "alerts", sync.alerts(), "")
	})
	equal(t, "it was reset to every step", resets > len(old.Steps), true)

	p := anotherProject(t, "features", localstack.Redis, fromFile)
	p.worker()
	first := p.publish(users(20, "a"))
	p.publish(users(20, "b"))
	back := p.receiptOf(p.fromUI(c, "back", "rollback", `{"pipeline":"users"}`))
	p.resetEverywhere(c, back, func(receipt.Receipt) { p.serves(first.Version, "a") })
}
