package test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/spec"
	"feeder/starters"
	"feeder/workers"
	"feeder/workflows"
)

func TestRestoreThatTakesTheLedgerBackTooAlertsAndHolds(t *testing.T) {
	p := newProject(t, fromFile)
	good := p.publish(users(20, "good"))
	beforePublish := p.dumpKeys("")
	bad := p.publish(users(20, "bad"))
	beforeRollback := p.dumpKeys("")

	beforePublish()
	equal(t, "alerts after a lost publish", p.alerts(), "restored")
	beforeRollback()
	p.write("users.csv", "id\n")
	p.do(exitHeld, "run", "--dry-run")
	equal(t, "alerts after a restore that lost nothing", p.alerts(), "")

	p.do(0, "rollback")
	beforeRollback()
	contains(t, p.feeder(1, "status", "--check"), "restored", good.Version, bad.Version)
	p.worker()
	p.write("users.csv", users(20, "bad"))
	p.heldBy("restored", "rollback")
	p.do(0, "rollback")
	p.serves(good.Version, "good")
	equal(t, "alerts after the rollback is repeated", p.alerts(), "")
}

func TestNoRunGoesByTheLedgerAloneWhileTemporalsNoteCannotBeRead(t *testing.T) {
	p := newProject(t, fromFile)
	p.publish(users(20, "good"))
	p.publish(users(20, "bad"))
	beforeRollback := p.dumpKeys("")
	p.do(0, "rollback")
	beforeRollback()

	// A worker reads notes over a connection of its own, which can be down while it still gets steps.
	c, site := p.temporal(), p.servers()
	witness := &failingNotes{Notes: starters.Notes{Client: c, Namespace: "default", Site: p.site}}
	site.Stores.SetWitness(witness)
	worker, err := workers.Start(c, workflows.TaskQueue(p.site), site.Config, site.Stores, 1)
	must(t, err)
	defer worker.Stop()
	p.hasWorker, p.pipeline = true, p.pipeline+"budget: {fetch: {attempts: 1}}"
	p.configure(p.pipeline)
	p.write("users.csv", users(20, "worse"))
	contains(t, p.do(1, "run").Error, "cannot tell whether Redis was restored")
	witness.mended.Store(true)
	p.heldBy("restored", "rollback")
}

type failingNotes struct {
	starters.Notes
	mended atomic.Bool
}

func (n *failingNotes) Read(ctx context.Context, pipeline, name string, value any) error {
	if !n.mended.Load() {
		return errors.New("connection refused")
	}
	return n.Notes.Read(ctx, pipeline, name, value)
}

func TestWipeOfAllOfRedisIsRefilledOnlyByWhatPassesTheChecks(t *testing.T) {
	p := newProject(t, fromFile)
	p.publish(strings.ReplaceAll(users(200, "a"), "\n1", "\nsesame1"))
	equal(t, "the note holds a key", strings.Contains(p.history(p.site+"/users/memory", ""), "sesame"), false)
	p.wipeKeys("")
	equal(t, "alerts", p.alerts(), "restored")
	p.write("users.csv", "id,age,edition\nx,20,short\n")
	p.heldBy("restored", "row_count.max_drop")
	p.publish(strings.ReplaceAll(users(200, "b"), "\n1", "\nsesame1"))
	equal(t, "alerts after a whole input", p.alerts(), "")

	must(t, p.temporal().TerminateWorkflow(t.Context(), p.site+"/users/memory", "", "starting afresh"))
	equal(t, "alerts once Temporal has forgotten", p.alerts(), "")
	p.wipeKeys("")
	equal(t, "alerts after a deliberate wipe", p.alerts(), "")
	p.publish(users(3, "small"))
}

func TestRestoreOfRulesAndTheirLedgerAlertsUntilTheNextRun(t *testing.T) {
	p := newProjectOf(t, spec.Rules, localstack.Redis, "source: {file: rules.jsonl}")
	p.write("rules.jsonl", blockRule("a", "1", 1)+"\n")
	p.do(0, "run")
	restore := p.dumpKeys("")
	p.write("rules.jsonl", blockRule("a", "1", 1)+"\n"+blockRule("b", "2", 2)+"\n")
	p.do(0, "run")
	restore()
	equal(t, "alerts", p.alerts(), "restored")
	p.do(0, "run")
	equal(t, "alerts after a run", p.alerts(), "")
}

func TestANoteKeepsItsLastValueInABoundedHistory(t *testing.T) {
	p := newProject(t, fromFile)
	c := p.temporal()
	notes := starters.Notes{Client: c, Namespace: "default", Site: p.site}
	for i := range 7 {
		var got string
		want := fmt.Sprint(i, strings.Repeat("x", 1<<20))
		must(t, notes.Write(t.Context(), "users", "large", want))
		must(t, notes.Read(t.Context(), "users", "large", &got))
		equal(t, "the note is the last one", got == want, true)
	}
	described, err := c.DescribeWorkflow(t.Context(), p.site+"/users/large", "")
	must(t, err)
	equal(t, "the history is under 5 MiB", described.RawResponse.GetWorkflowExecutionInfo().GetHistorySizeBytes() < 5<<20, true)
}
