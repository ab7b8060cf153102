package test

import (
	"fmt"
	"testing"
	"time"

	"feeder/internal/localstack"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/internal/store/redis/rulestore"
)

func TestAPullUnderAnOlderConfigWritesItsBlocksAndNothingElse(t *testing.T) {
	source := newCMS(t)
	p := newProjectOf(t, spec.Rules, localstack.Redis, fmt.Sprintf("source: {http: %q, items: rules, as_of: taken}\n", source.url))
	source.lists(1, blockRule("a", "1", 1), blockRule("b", "2", 1))
	p.do(0, "run")
	p.write("copy.yaml", p.editedConfig())
	p.configure(p.pipeline + "validate: {row_count: {max_drop: 0%}}\n")
	p.apply()

	source.lists(3, blockRule("a", "1", 1), blockRule("c", "3", 2))
	p.hasWorker = true
	p.launch("feeder", nil, "-c", "copy.yaml", "worker").says("msg=working")
	opened, target := p.open()
	l, err := opened.Ledger(t.Context(), p.name)
	must(t, err)
	var last []receipt.Receipt
	testwait.Until(t, "the resident workflow's first pull has ended", func() bool {
		last, err = l.Receipts(t.Context(), 2)
		return err == nil && len(last) == 2
	})
	p.refusedFor(last[0], "only new blocks were written", "older than the one applied", "max_drop")

	store, err := opened.Rules(t.Context(), target)
	must(t, err)
	(&rulesProject{project: p, reader: rulestore.Watch(t.Context(), store, 0)}).awaitRules("a=1 b=2 c=3")
	state, err := store.State(t.Context())
	must(t, err)
	equal(t, "a snapshot waits for approval", state.Held != nil, false)
}

func TestARunOfANewPipelineWaitsForAWorkerThatHasIt(t *testing.T) {
	p := newProject(t, fromFile)
	p.write("users.csv", users(20, "a"))
	p.workerOnACopy(nil, "  users:", "  earlier:")
	p.apply()
	c := p.temporal()
	run := p.fromUI(c, time.Now().Format(time.RFC3339Nano), "features", `{"pipeline":"users"}`)
	testwait.Until(t, "the run has ended, or has been declined", func() bool {
		state, err := c.DescribeWorkflow(t.Context(), run.GetID(), "")
		must(t, err)
		pending := state.RawResponse.GetPendingActivities()
		return state.RawResponse.GetWorkflowExecutionInfo().GetCloseTime() != nil || len(pending) == 1 && pending[0].GetAttempt() > 1
	})
	p.write("copy.yaml", p.editedConfig())
	p.serves(p.receiptOf(run).Version, "a")
}
