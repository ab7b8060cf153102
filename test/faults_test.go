package test

import (
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"syscall"
	"testing"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"feeder/internal/fault"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/alerting"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/internal/store/redis/ledger"
	"feeder/starters"
	"feeder/workflows"
)

// A load of manyRows takes four writes, so a fault after someRows leaves two checkpoints behind it.
const manyRows, someRows = 60_000, 40_000

const quickToNotice = "columns: {age: int64}\nbudget: {load: {stall: 5s}}\n"

// withBadRows adds one invalid row before the place of the fault and one after it.
func withBadRows(content string) string {
	return strings.Replace(content, "\n", "\nearly,x,new\n", 1) + "late,x,new\n"
}

func (p *project) checkResumed(r receipt.Receipt) {
	p.t.Helper()
	equal(p.t, "counts", r.Counts, receipt.Counts{Read: manyRows + 2, Written: manyRows, DeadLettered: 2})
	equal(p.t, "dead letters", len(report[dlq.DeadLetter](p, "dlq", "list", "users")), 2)
	if r.Resumed < someRows/2 {
		p.t.Fatalf("resumed after %d rows, though about %d had been written", r.Resumed, someRows)
	}
	p.serves(r.Version, "new")
}

func TestKilledWorkersLoadIsResumedByAnother(t *testing.T) {
	p := newProject(t, fromFile+quickToNotice)
	x := p.throughProxy()
	doomed, _ := p.worker()
	first := p.publish(users(100, "old"))
	p.write("users.csv", withBadRows(users(manyRows, "new")))
	d := p.damAfter(x, someRows)
	run := p.begin("run")
	testwait.Until(t, "the load is under way", d.reached.Load)
	must(t, doomed.Kill())
	p.serves(first.Version, "old")

	// The new worker's config no longer fits the data: the run must go by what it recorded.
	p.configure("source: {file: elsewhere.csv}\nkey: other")
	before := x.rows.Load()
	x.heal()
	p.worker()
	r := run.receipt(0)
	p.checkResumed(r)
	equal(t, "rows that the second worker wrote", x.rows.Load()-before, manyRows+1-r.Resumed)
}

func TestStoppedWorkerHandsItsLoadBack(t *testing.T) {
	p := newProject(t, fromFile+"columns: {age: int64}\nbudget: {load: {stall: 10m}}")
	x := p.throughProxy()
	leaving, output := p.worker()
	p.write("users.csv", withBadRows(users(manyRows, "new")))
	d := p.damAfter(x, someRows)
	run := p.begin("run")
	testwait.Until(t, "the load is under way", d.reached.Load)
	must(t, leaving.Signal(syscall.SIGTERM))
	testwait.Until(t, "the worker has left both task queues", func() bool { return strings.Contains(output.String(), "msg=stopped") })
	d.open()
	p.worker()
	p.checkResumed(run.receipt(0))
}

func TestTimedOutAttemptThatWakesDoesNoHarm(t *testing.T) {
	// The frozen worker's open polls swallow a few tasks, each of which then has to time out.
	p := newProject(t, fromFile+"columns: {age: int64}\nbudget: {load: &quick {stall: 5s}, validate: *quick, publish: *quick, confirm: *quick, retire: *quick, finish: *quick}")
	x := p.throughProxy()
	zombie, output := p.worker()
	// On a Redis that lacks the script, the first write is sent twice, which the dam would count.
	p.publish(users(100, "old"))
	p.write("users.csv", withBadRows(users(manyRows, "new")))
	d := p.damAfter(x, someRows)
	run := p.begin("run")
	testwait.Until(t, "the load is under way", d.reached.Load)
	must(t, zombie.Signal(syscall.SIGSTOP))
	x.heal()
	p.worker()
	abandoned := run.receipt(0)
	p.checkResumed(abandoned)

	// Repeating the content retires the version that the frozen attempt was writing.
	latest := p.do(0, "run", "--republish")
	before := x.rows.Load()
	d.open()
	must(t, zombie.Signal(syscall.SIGCONT))
	testwait.Until(t, "the old attempt has written", func() bool { return x.rows.Load() > before })
	must(t, zombie.Signal(syscall.SIGTERM))
	testwait.Until(t, "its worker has ended it", func() bool { return strings.Contains(output.String(), "msg=stopped") })
	equal(t, "keys of the retired version", p.keys(abandoned.Version), []string{})
	p.serves(latest.Version, "new")
	equal(t, "alerts", p.alerts(), "")
}

func TestStuckLoadFailsKeepsItsPlaceAndAlerts(t *testing.T) {
	p := newProject(t, fromFile+"columns: {age: int64}\nbudget: {load: {stall: 3s, attempts: 2, backoff: 10ms}}")
	x := p.throughProxy()
	first := p.publish(users(100, "old"))
	p.write("users.csv", withBadRows(users(manyRows, "new")))
	p.damAfter(x, someRows)
	stuck := p.do(1, "run")
	equal(t, "kind", stuck.ErrorKind, fault.Stuck)
	contains(t, stuck.Error, "load spent its budget", "users.csv line ")
	equal(t, "alerts", p.alerts(), "stuck")
	equal(t, "states", p.states(), "loading live")
	p.serves(first.Version, "old")

	x.heal()
	p.configure(fromFile + "columns: {age: int64}")
	r := p.do(0, "run")
	equal(t, "version", r.Version, stuck.Version)
	p.checkResumed(r)
	equal(t, "alerts", p.alerts(), "")
}

func TestUnreachableTargetFailsWithinItsBudget(t *testing.T) {
	p := newProject(t, fromFile)
	p.target = "127.0.0.1:1"
	p.configure(fromFile + "budget: {lease: {attempts: 1}, finish: {attempts: 1}}")
	p.write("users.csv", users(5, "a"))
	contains(t, p.do(1, "run").Error, "spent its budget", "127.0.0.1:1")
	alerts, err := ledger.New(p.redis(), p.site, "users").Alerts(t.Context())
	must(t, err)
	equal(t, "alert", alerts[0].Name, alerting.Stuck)
}

func TestLostRepliesChangeNothing(t *testing.T) {
	p := newProject(t, fromFile)
	x := p.throughProxy()
	first := p.publish(users(100, "old"))
	var sent sync.Map
	x.inject(func(command []string) ([]string, bool) {
		if rowsIn(command) == 0 && !changesCatalog(command) {
			return command, false
		}
		_, repeat := sent.LoadOrStore(strings.Join(command[3:5], " "), true)
		return command, !repeat
	})
	second := p.publish(users(100, "new"))
	equal(t, "counts", second.Counts, receipt.Counts{Read: 100, Written: 100})
	p.do(0, "rollback")
	p.serves(first.Version, "old")

	document, err := p.redis().HGet(t.Context(), p.keys("catalog")[0], "catalog").Bytes()
	must(t, err)
	var stored struct{ Generation int }
	must(t, json.Unmarshal(document, &stored))
	equal(t, "switches", stored.Generation, 3)
}

// fromUI starts a workflow with the JSON that someone would type into the Temporal UI.
func (p *project) fromUI(c client.Client, id, workflow, input string) client.WorkflowRun {
	p.t.Helper()
	run, err := c.ExecuteWorkflow(p.t.Context(), client.StartWorkflowOptions{ID: p.site + "-" + id, TaskQueue: workflows.TaskQueue(p.site)}, workflow, json.RawMessage(input))
	must(p.t, err)
	return run
}

func (p *project) receiptOf(run client.WorkflowRun) receipt.Receipt {
	p.t.Helper()
	r, err := starters.Receipt(p.t.Context(), run)
	must(p.t, err)
	return r
}

func (p *project) awaitStep(c client.Client, workflowID, step string) {
	p.t.Helper()
	testwait.Until(p.t, "the run is in step "+step, func() bool {
		state, err := c.DescribeWorkflow(p.t.Context(), workflowID, "")
		must(p.t, err)
		pending := state.RawResponse.GetPendingActivities()
		return len(pending) == 1 && pending[0].GetActivityType().GetName() == step &&
			(pending[0].GetHeartbeatDetails() != nil || pending[0].GetAttempt() > 1)
	})
}

func TestRunsStartedAtOnceDoNotBothAct(t *testing.T) {
	p := newProject(t, fromFile)
	x := p.throughProxy()
	p.worker()
	p.write("users.csv", users(100, "a"))
	d := p.damAfter(x, 0)
	byHand := []*command{p.begin("run"), p.begin("run")}
	testwait.Until(t, "one run writes", d.reached.Load)
	c := p.temporal()
	fromUI := p.fromUI(c, "ui", "features", `{"pipeline":"users"}`)
	p.awaitStep(c, fromUI.GetID(), "lease")
	d.open()

	outcomes := map[receipt.Outcome]int{}
	for _, r := range []receipt.Receipt{byHand[0].receipt(0), byHand[1].receipt(0), p.receiptOf(fromUI)} {
		outcomes[r.Outcome]++
		p.serves(r.Version, "a")
	}
	equal(t, "outcomes", outcomes, map[receipt.Outcome]int{receipt.Published: 1, receipt.Unchanged: 2})
	equal(t, "states", p.states(), "live")
}

func TestOperatorsCanWorkFromTheUI(t *testing.T) {
	p := newProject(t, fromFile)
	p.worker()
	first := p.publish(users(100, "old"))
	p.write("users.csv", users(50, "new"))
	c := p.temporal()
	err := p.fromUI(c, "run", "features", `{"pipeline":"users"}`).Get(t.Context(), nil)
	failure, _ := errors.AsType[*temporal.ApplicationError](err)
	if failure == nil || failure.Type() != "Held" {
		t.Fatalf("a held run ended with %v", err)
	}
	p.serves(p.receiptOf(p.fromUI(c, "approve", "approve", `{"pipeline":"users"}`)).Version, "new")
	p.receiptOf(p.fromUI(c, "rollback", "rollback", `{"pipeline":"users"}`))
	p.serves(first.Version, "old")
	contains(t, p.receiptOf(p.fromUI(c, "typo", "features", `{"pipeline":"user"}`)).Error, `did you mean "users"`)
}

func TestResetOfAnOldRunCannotOverwriteANewOne(t *testing.T) {
	p := newProject(t, fromFile)
	p.worker()
	c := p.temporal()
	p.write("users.csv", users(20, "old"))
	run := p.fromUI(c, "old", "features", `{"pipeline":"users"}`)
	old := p.receiptOf(run)
	latest := p.publish(users(20, "new"))

	resets := p.resetEverywhere(c, old, func(receipt.Receipt) {
		p.serves(latest.Version, "new")
		equal(t, "states", p.states(), "live standby")
	})
	if resets < 9 {
		t.Fatalf("reset to only %d steps", resets)
	}
}

func TestInterruptedRunCleansUp(t *testing.T) {
	p := newProject(t, fromFile)
	x := p.throughProxy()
	first := p.publish(users(20, "old"))
	p.write("users.csv", users(20, "new"))
	d := p.damAfter(x, 0)
	run := p.begin("run")
	testwait.Until(t, "the load writes", d.reached.Load)
	run.interrupt()
	r := run.receipt(1)
	equal(t, "outcome", r.Outcome, receipt.Cancelled)
	equal(t, "keys of the cancelled version", p.keys(r.Version), []string{})
	p.serves(first.Version, "old")

	d.open()
	p.serves(p.do(0, "run").Version, "new")
}

func TestDryRunDoesNotPickUpAnotherRun(t *testing.T) {
	p := newProject(t, fromFile)
	p.write("users.csv", users(20, "a"))
	waiting := p.fromUI(p.temporal(), "ui", "features", `{"pipeline":"users"}`)
	p.do(0, "run", "--dry-run")
	equal(t, "keys", p.keys(""), []string{})
	p.worker()
	p.serves(p.receiptOf(waiting).Version, "a")
}

func TestPipelineThatTheWorkerDoesNotKnowRaisesAnAlert(t *testing.T) {
	p := newProject(t, fromFile)
	p.worker()
	contains(t, p.receiptOf(p.fromUI(p.temporal(), "ui", "features", `{"pipeline":"new"}`)).Error, "on the worker", `no pipeline "new"`)
	alerts, err := ledger.New(p.redis(), p.site, "new").Alerts(t.Context())
	must(t, err)
	equal(t, "alert", alerts[0].Name, alerting.Failed)
}

func TestLoadWhoseDeadLettersWereLostIsNotPublished(t *testing.T) {
	p := newProject(t, fromFile+"columns: {age: int64}\nbudget: {load: {stall: 3s, attempts: 1}}")
	x := p.throughProxy()
	first := p.publish(users(100, "old"))
	p.write("users.csv", withBadRows(users(manyRows, "new")))
	p.damAfter(x, someRows)
	stuck := p.do(1, "run")
	dead := p.keys(stuck.Version + ":dead")
	equal(t, "keys of dead letters", len(dead), 1)
	must(t, p.redis().Del(t.Context(), dead...).Err())

	x.heal()
	p.configure(fromFile + "columns: {age: int64}")
	failed := p.do(1, "run")
	equal(t, "kind", failed.ErrorKind, fault.Corrupt)
	contains(t, failed.Error, "of this load's", "dead letters")
	p.serves(first.Version, "old")

	r := p.do(0, "run")
	p.serves(r.Version, "new")
	equal(t, "dead letters", p.status().DeadLetters, r.Counts.DeadLettered)
}
