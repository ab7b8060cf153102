package operations

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/sdk/v1"
	"go.temporal.io/sdk/converter"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
	"feeder/workflows"
)

func decoded[T any](t *testing.T, payload *common.Payload) (value T) {
	t.Helper()
	e2e.Must(t, converter.GetDefaultDataConverter().FromPayload(payload, &value))
	return value
}

func TestEveryWorkflowStartsFromItsDocumentedInputAndCanBeFound(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile+"realtime: {source: {file: events/t=*}, time: at, latest: [edition]}")
	p.Others = `  top: {kind: lists, source: {file: users.csv}, item: id, score: age, after: users}
  tags: {kind: tags, source: {file: users.csv}, key: id, tags: edition, target: {connection: index}}
  near: {kind: vectors, source: {file: vectors.csv}, key: id, vector: embedding}
  editorial: {kind: rules, source: {file: rules.jsonl}}
`
	p.Configure(p.Pipeline)
	config, err := os.ReadFile(filepath.Join(p.Dir, "feeder.yaml"))
	e2e.Must(t, err)
	p.Write("feeder.yaml", strings.Replace(string(config), "connections:\n", fmt.Sprintf("connections:\n  milvus: %s\n  index: {kind: elasticsearch, url: 'http://%s'}\n",
		stacktest.Address(t, localstack.Milvus), stacktest.Address(t, localstack.Elasticsearch)), 1))
	p.Write("vectors.csv", e2e.Embeddings(20, 0))
	p.Write("rules.jsonl", e2e.BlockRule("r1", "7", 1))
	p.Write("events/t=202603011400/part.jsonl", `{"id":1,"at":"2026-03-01T14:01:00Z","edition":"event"}`)
	p.Write("events/t=202603011400/_SUCCESS", "")
	p.Worker()
	c := p.Temporal()

	for _, step := range []struct {
		name, workflow, input, users string
		kind                         string
		outcome                      receipt.Outcome
	}{
		{"missing", "features", `{"pipeline":"users"}`, "", "features", receipt.Failed},
		{"features", "features", `{"pipeline":"users"}`, e2e.Users(50, "a"), "features", receipt.Published},
		{"realtime", "realtime", `{"pipeline":"users"}`, "", "features", receipt.Unchanged},
		{"lists", "lists", `{"pipeline":"top","republish":true}`, "", "lists", receipt.Published},
		{"tags", "tags", `{"pipeline":"tags"}`, "", "tags", receipt.Published},
		{"backfill", "tags", `{"pipeline":"tags","full":true}`, "", "tags", receipt.Unchanged},
		{"reconcile", "reconcile", `{"pipeline":"tags","repair":true}`, "", "tags", receipt.Matches},
		{"vectors", "vectors", `{"pipeline":"near"}`, "", "vectors", receipt.Published},
		{"rules", "rules", `{"pipeline":"editorial","dry_run":true}`, "", "rules", receipt.Passed},
		{"held", "features", `{"pipeline":"users"}`, e2e.Users(5, "b"), "features", receipt.Held},
		{"reject", "reject", `{"pipeline":"users"}`, "", "features", receipt.Rejected},
		{"held-again", "features", `{"pipeline":"users"}`, e2e.Users(6, "c"), "features", receipt.Held},
		{"approve", "approve", `{"pipeline":"users"}`, "", "features", receipt.Published},
		{"rollback", "rollback", `{"pipeline":"users"}`, "", "features", receipt.RolledBack},
	} {
		if step.users != "" {
			p.Write("users.csv", step.users)
		}
		r := p.ReceiptOf(p.FromUI(c, step.name, step.workflow, step.input))
		e2e.Equal(t, step.name+": outcome, with the error "+r.Error, r.Outcome, step.outcome)
		query := fmt.Sprintf("FeederPipeline = '%s' AND FeederKind = '%s' AND FeederOutcome = '%s' AND WorkflowId = '%s'", r.Pipeline, step.kind, r.Outcome, r.Workflow)
		testwait.Until(t, "this finds the run: "+query, func() bool { return len(p.Found(c, query)) == 1 })
		for _, event := range p.Events(c, r.Workflow, r.Run) {
			if event.GetEventType() == enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED {
				summary := decoded[string](t, event.GetUserMetadata().GetSummary())
				e2e.Equal(t, "words follow the pipeline in "+summary, regexp.MustCompile("^"+r.Pipeline+": [a-z]").MatchString(summary), true)
			}
		}
		p.KeepHistory(c, step.name, r.Workflow)
	}

	stream := workflows.StreamID(p.Site, "editorial")
	testwait.Until(t, "the resident workflow can be found, and has pulled", func() bool {
		return len(p.Found(c, "FeederOutcome = 'running' AND WorkflowId = '"+stream+"'")) == 1 && len(p.Found(c, "FeederKind = 'rules' AND FeederOutcome = 'published'")) == 1
	})
	p.KeepHistory(c, "stream", stream)
	p.KeepHistory(c, "pull", stream+"/pull")
}

func TestAStuckRunShowsItsStepPositionAndLastError(t *testing.T) {
	p, api := e2e.NewAPIProject(t, "", 10, e2e.Film(1, "a", 1))
	api.Fail(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "", http.StatusBadGateway) })
	p.Configure(api.Pipeline("") + "budget: {fetch: {stall: 1s, total: 10m, backoff: 100ms, max_backoff: 100ms}}")
	p.Worker()
	c := p.Temporal()
	run := p.FromUI(c, "stuck", "tags", `{"pipeline":"users"}`)
	var progress receipt.Progress
	testwait.Until(t, "a heartbeat has the position and the last error", func() bool {
		state, err := c.DescribeWorkflow(t.Context(), run.GetID(), "")
		e2e.Must(t, err)
		for _, pending := range state.RawResponse.GetPendingActivities() {
			for _, payload := range pending.GetHeartbeatDetails().GetPayloads() {
				progress = decoded[receipt.Progress](t, payload)
			}
		}
		return progress.Doing != "" && progress.LastError != ""
	})
	answer, err := c.QueryWorkflow(t.Context(), run.GetID(), "", "__temporal_workflow_metadata")
	e2e.Must(t, err)
	var shown sdk.WorkflowMetadata
	e2e.Must(t, answer.Get(&shown))
	e2e.Contains(t, shown.GetCurrentDetails(), "reading the source")

	api.Mend()
	r := p.ReceiptOf(run)
	var steps []string
	for _, span := range r.Steps {
		steps = append(steps, span.Step)
		e2e.Equal(t, span.Step+" lies within the run", !span.Start.Before(r.Times.Start) && !span.End.Before(span.Start) && !span.End.After(r.Times.End), true)
	}
	e2e.Equal(t, "the time line", strings.Join(steps, " "), "prepare lease open fetch validate write confirm advance")
}

func TestResetOfAFailedOrHeldRunConvergesOrRefuses(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile+"realtime: {source: {file: events/t=*}, time: at, latest: [age]}")
	p.Write("events/t=202603011400/part.jsonl", `{"id":2,"at":"2026-03-01T14:01:00Z","age":1}`)
	p.Write("events/t=202603011400/_SUCCESS", "")
	p.Worker()
	c := p.Temporal()
	start := func(id string) receipt.Receipt {
		return p.ReceiptOf(p.FromUI(c, id, "features", `{"pipeline":"users"}`))
	}
	failed := start("failed")
	e2e.Equal(t, "alerts", p.Alerts(), "failed")
	p.Write("users.csv", e2e.Users(50, "mended"))
	p.ResetEverywhere(c, failed, func(receipt.Receipt) {
		p.Serves(p.Status().Live.ID, "mended")
		e2e.Equal(t, "alerts, once a reset has published", p.Alerts(), "")
	})

	live := p.Status().Live.ID
	p.Write("users.csv", e2e.Users(5, "short"))
	p.ResetEverywhere(c, start("held"), func(receipt.Receipt) {
		p.Serves(live, "mended")
		e2e.Equal(t, "states", p.States(), "held live")
	})
}

func TestResetOfASyncOrARollbackUndoesNothingLater(t *testing.T) {
	sync, api := e2e.NewAPIProject(t, "", 10, e2e.Film(1, "a", 1))
	sync.Worker()
	c := sync.Temporal()
	old := sync.ReceiptOf(sync.FromUI(c, "sync", "tags", `{"pipeline":"users"}`))
	api.Put(e2e.Film(1, "b", 2))
	sync.Syncs(1)
	resets := sync.ResetEverywhere(c, old, func(receipt.Receipt) {
		sync.Shows(e2e.AsFound([]e2e.Movie{e2e.Film(1, "b", 2)}))
		e2e.Equal(t, "cursor", sync.Cursor(), e2e.Hour(2))
		e2e.Equal(t, "alerts", sync.Alerts(), "")
	})
	e2e.Equal(t, "it was reset to every step", resets > len(old.Steps), true)

	p := e2e.AnotherProject(t, "features", localstack.Redis, e2e.FromFile)
	p.Worker()
	first := p.Publish(e2e.Users(20, "a"))
	p.Publish(e2e.Users(20, "b"))
	back := p.ReceiptOf(p.FromUI(c, "back", "rollback", `{"pipeline":"users"}`))
	p.ResetEverywhere(c, back, func(receipt.Receipt) { p.Serves(first.Version, "a") })
}
