package operations

import (
	"fmt"
	"testing"
	"time"

	"feeder/internal/localstack"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/internal/store/redis/rulestore"
	"feeder/test/e2e"
)

func TestAPullUnderAnOlderConfigWritesItsBlocksAndNothingElse(t *testing.T) {
	source := e2e.NewCMS(t)
	p := e2e.NewProjectOf(t, spec.Rules, localstack.Redis, fmt.Sprintf("source: {http: %q, items: rules, as_of: taken}\n", source.URL))
	source.Lists(1, e2e.BlockRule("a", "1", 1), e2e.BlockRule("b", "2", 1))
	p.Do(0, "run")
	p.Write("copy.yaml", editedConfig(p))
	p.Configure(p.Pipeline + "validate: {row_count: {max_drop: 0%}}\n")
	p.Apply()

	source.Lists(3, e2e.BlockRule("a", "1", 1), e2e.BlockRule("c", "3", 2))
	p.HasWorker = true
	p.Launch("feeder", nil, "-c", "copy.yaml", "worker").Says("msg=working")
	opened, target := p.Open()
	l, err := opened.Ledger(t.Context(), p.Name)
	e2e.Must(t, err)
	var last []receipt.Receipt
	testwait.Until(t, "the resident workflow's first pull has ended", func() bool {
		last, err = l.Receipts(t.Context(), 2)
		return err == nil && len(last) == 2
	})
	refusedFor(p, last[0], "only new blocks were written", "older than the one applied", "max_drop")

	store, err := opened.Rules(t.Context(), target)
	e2e.Must(t, err)
	(&e2e.RulesProject{Project: p, Reader: rulestore.Watch(t.Context(), store, 0)}).AwaitRules("a=1 b=2 c=3")
	state, err := store.State(t.Context())
	e2e.Must(t, err)
	e2e.Equal(t, "a snapshot waits for approval", state.Held != nil, false)
}

func TestARunOfANewPipelineWaitsForAWorkerThatHasIt(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Write("users.csv", e2e.Users(20, "a"))
	workerOnACopy(p, nil, "  users:", "  earlier:")
	p.Apply()
	c := p.Temporal()
	run := p.FromUI(c, time.Now().Format(time.RFC3339Nano), "features", `{"pipeline":"users"}`)
	testwait.Until(t, "the run has ended, or has been declined", func() bool {
		state, err := c.DescribeWorkflow(t.Context(), run.GetID(), "")
		e2e.Must(t, err)
		pending := state.RawResponse.GetPendingActivities()
		return state.RawResponse.GetWorkflowExecutionInfo().GetCloseTime() != nil || len(pending) == 1 && pending[0].GetAttempt() > 1
	})
	p.Write("copy.yaml", editedConfig(p))
	p.Serves(p.ReceiptOf(run).Version, "a")
}
