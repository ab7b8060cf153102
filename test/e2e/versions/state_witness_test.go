package versions

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"feeder/internal/localstack"
	"feeder/internal/ops/monitor"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/starters"
	"feeder/test/e2e"
	"feeder/workers"
	"feeder/workflows"
)

func TestRestoreThatTakesTheLedgerBackTooAlertsAndHolds(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	good := p.Publish(e2e.Users(20, "good"))
	beforePublish := dumpKeys(p, "")
	bad := p.Publish(e2e.Users(20, "bad"))
	beforeRollback := dumpKeys(p, "")

	beforePublish()
	e2e.Equal(t, "alerts after a lost publish", p.Alerts(), "restored")
	beforeRollback()
	p.Write("users.csv", "id\n")
	p.Do(e2e.ExitHeld, "run", "--dry-run")
	e2e.Equal(t, "alerts after a restore that lost nothing", p.Alerts(), "")

	p.Do(0, "rollback")
	beforeRollback()
	e2e.Contains(t, p.Feeder(1, "status", "--check"), "restored", good.Version, bad.Version)
	p.Worker()
	p.Write("users.csv", e2e.Users(20, "bad"))
	heldBy(p, "restored", "rollback")
	p.Do(0, "rollback")
	p.Serves(good.Version, "good")
	e2e.Equal(t, "alerts after the rollback is repeated", p.Alerts(), "")
}

func TestNoRunGoesByTheLedgerAloneWhileTemporalsNoteCannotBeRead(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Publish(e2e.Users(20, "good"))
	p.Publish(e2e.Users(20, "bad"))
	beforeRollback := dumpKeys(p, "")
	p.Do(0, "rollback")
	beforeRollback()

	// A worker reads notes over a connection of its own, which can be down while it still gets steps.
	c, site := p.Temporal(), p.Servers()
	witness := &failingNotes{Notes: starters.Notes{Client: c, Namespace: "default", Site: p.Site}}
	site.Stores.SetWitness(witness)
	worker, err := workers.Start(c, workflows.TaskQueue(p.Site), site.Config, site.Stores, 1)
	e2e.Must(t, err)
	defer worker.Stop()
	p.HasWorker, p.Pipeline = true, p.Pipeline+"budget: {fetch: {attempts: 1}}"
	p.Configure(p.Pipeline)
	p.Write("users.csv", e2e.Users(20, "worse"))
	e2e.Contains(t, p.Do(1, "run").Error, "cannot tell whether Redis was restored")
	witness.mended.Store(true)
	heldBy(p, "restored", "rollback")
}

func TestASlowTemporalHidesNoRestore(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	c, site := p.Temporal(), p.Servers()
	site.Stores.SetWitness(slowNotes{starters.Notes{Client: c, Namespace: "default", Site: p.Site}})
	worker, err := workers.Start(c, workflows.TaskQueue(p.Site), site.Config, site.Stores, 1)
	e2e.Must(t, err)
	defer worker.Stop()
	p.HasWorker = true
	first := p.Publish(e2e.Users(20, "first"))
	restore := dumpKeys(p, "")
	p.Publish(e2e.Users(20, "second"))
	restore()

	watched := monitor.Site{Config: site.Config, Stores: site.Stores, Temporal: starters.Starter{Client: c, Site: p.Site}}
	e2e.Contains(t, fmt.Sprint(watched.Poll(t.Context())[0].Alerts), "Redis was restored")
	e2e.Equal(t, "a rollback to the restored version", p.Do(0, "rollback", "--to", first.Version).Outcome, receipt.RolledBack)
	e2e.Equal(t, "alerts", p.Alerts(), "")
}

// slowNotes fail, without the wait, every call that allows them under three seconds.
type slowNotes struct{ starters.Notes }

func hurried(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && time.Until(deadline) < 3*time.Second
}

func (n slowNotes) Read(ctx context.Context, pipeline, name string, value any) error {
	if hurried(ctx) {
		return context.DeadlineExceeded
	}
	return n.Notes.Read(ctx, pipeline, name, value)
}

func (n slowNotes) Write(ctx context.Context, pipeline, name string, value any) error {
	if hurried(ctx) {
		return context.DeadlineExceeded
	}
	return n.Notes.Write(ctx, pipeline, name, value)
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
	p := e2e.NewProject(t, e2e.FromFile)
	p.Publish(strings.ReplaceAll(e2e.Users(200, "a"), "\n1", "\nsesame1"))
	e2e.Equal(t, "the note holds a key", strings.Contains(p.History(p.Site+"/users/memory", ""), "sesame"), false)
	p.WipeKeys("")
	e2e.Equal(t, "alerts", p.Alerts(), "restored")
	p.Write("users.csv", "id,age,edition\nx,20,short\n")
	heldBy(p, "restored", "row_count.max_drop")
	p.Publish(strings.ReplaceAll(e2e.Users(200, "b"), "\n1", "\nsesame1"))
	e2e.Equal(t, "alerts after a whole input", p.Alerts(), "")

	e2e.Must(t, p.Temporal().TerminateWorkflow(t.Context(), p.Site+"/users/memory", "", "starting afresh"))
	e2e.Equal(t, "alerts once Temporal has forgotten", p.Alerts(), "")
	p.WipeKeys("")
	e2e.Equal(t, "alerts after a deliberate wipe", p.Alerts(), "")
	p.Publish(e2e.Users(3, "small"))
}

func TestRestoreOfRulesAndTheirLedgerAlertsUntilTheNextRun(t *testing.T) {
	p := e2e.NewProjectOf(t, spec.Rules, localstack.Redis, "source: {file: rules.jsonl}")
	p.Write("rules.jsonl", e2e.BlockRule("a", "1", 1)+"\n")
	p.Do(0, "run")
	restore := dumpKeys(p, "")
	p.Write("rules.jsonl", e2e.BlockRule("a", "1", 1)+"\n"+e2e.BlockRule("b", "2", 2)+"\n")
	p.Do(0, "run")
	restore()
	e2e.Equal(t, "alerts", p.Alerts(), "restored")
	p.Do(0, "run")
	e2e.Equal(t, "alerts after a run", p.Alerts(), "")
}

func TestANoteKeepsItsLastValueInABoundedHistory(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	c := p.Temporal()
	notes := starters.Notes{Client: c, Namespace: "default", Site: p.Site}
	for i := range 7 {
		var got string
		want := fmt.Sprint(i, strings.Repeat("x", 1<<20))
		e2e.Must(t, notes.Write(t.Context(), "users", "large", want))
		e2e.Must(t, notes.Read(t.Context(), "users", "large", &got))
		e2e.Equal(t, "the note is the last one", got == want, true)
	}
	described, err := c.DescribeWorkflow(t.Context(), p.Site+"/users/large", "")
	e2e.Must(t, err)
	e2e.Equal(t, "the history is under 5 MiB", described.RawResponse.GetWorkflowExecutionInfo().GetHistorySizeBytes() < 5<<20, true)
}
