package versions

import (
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"syscall"
	"testing"

	"go.temporal.io/sdk/temporal"

	"feeder/internal/fault"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/alerting"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/internal/store/redis/ledger"
	"feeder/internal/store/redis/redisclient"
	"feeder/test/e2e"
)

const withAges = e2e.FromFile + "columns: {age: int64}\n"

// withBadRows adds one invalid row before the place of the fault and one after it.
func withBadRows(content string) string {
	return strings.Replace(content, "\n", "\nearly,x,new\n", 1) + "late,x,new\n"
}

func checkResumed(p *e2e.Project, r receipt.Receipt) {
	p.T.Helper()
	e2e.Equal(p.T, "counts", r.Counts, receipt.Counts{Read: e2e.ManyRows + 2, Written: e2e.ManyRows, DeadLettered: 2})
	e2e.Equal(p.T, "dead letters", len(e2e.Report[dlq.DeadLetter](p, "dlq", "list", "users")), 2)
	if r.Resumed < e2e.SomeRows/2 {
		p.T.Fatalf("resumed after %d rows, though about %d had been written", r.Resumed, e2e.SomeRows)
	}
	p.Serves(r.Version, "new")
}

// stickMidway runs a load of ManyRows that the target stops answering after SomeRows, and then heals the target.
func stickMidway(p *e2e.Project, x *e2e.Proxy, attempts string) (stuck receipt.Receipt) {
	p.T.Helper()
	p.Write("users.csv", withBadRows(e2e.Users(e2e.ManyRows, "new")))
	d := p.DamAfter(x, e2e.SomeRows)
	e2e.Stalling(p.T, func(stall string) bool {
		p.Configure(withAges + "budget: {load: {stall: " + stall + ", " + attempts + "}}")
		stuck = p.Do(1, "run")
		return d.Reached.Load() && strings.Contains(stuck.Error, "users.csv line ")
	})
	x.Heal()
	return stuck
}

func TestKilledWorkersLoadIsResumedByAnother(t *testing.T) {
	// The stall is how long the death takes to be noticed. The second worker must not exceed it, or it would repeat a write.
	p := e2e.NewProject(t, withAges+"budget: {load: {stall: 15s}}")
	x := p.ThroughProxy()
	doomed, _ := p.Worker()
	first := p.Publish(e2e.Users(100, "old"))
	p.Write("users.csv", withBadRows(e2e.Users(e2e.ManyRows, "new")))
	d := p.DamAfter(x, e2e.SomeRows)
	run := p.Begin("run")
	testwait.Until(t, "the load is under way", d.Reached.Load)
	e2e.Must(t, doomed.Kill())
	p.Serves(first.Version, "old")

	// The new worker's config no longer fits the data: the run must go by what it recorded.
	p.Configure("source: {file: elsewhere.csv}\nkey: other")
	before := x.Rows.Load()
	x.Heal()
	p.Worker()
	r := run.Receipt(0)
	checkResumed(p, r)
	e2e.Equal(t, "rows that the second worker wrote", x.Rows.Load()-before, e2e.ManyRows+1-r.Resumed)
}

func TestStoppedWorkerHandsItsLoadBack(t *testing.T) {
	p := e2e.NewProject(t, withAges+"budget: {load: {stall: 10m}}")
	x := p.ThroughProxy()
	leaving, output := p.Worker()
	p.Write("users.csv", withBadRows(e2e.Users(e2e.ManyRows, "new")))
	d := p.DamAfter(x, e2e.SomeRows)
	run := p.Begin("run")
	testwait.Until(t, "the load is under way", d.Reached.Load)
	e2e.Must(t, leaving.Signal(syscall.SIGTERM))
	testwait.Until(t, "the worker has left both task queues", func() bool { return strings.Contains(output.String(), "msg=stopped") })
	d.Open()
	p.Worker()
	checkResumed(p, run.Receipt(0))
}

func TestTimedOutAttemptThatWakesDoesNoHarm(t *testing.T) {
	// The frozen worker's open polls swallow a few tasks, each of which then has to time out.
	p := e2e.NewProject(t, withAges+"budget: {load: &quick {stall: 5s}, validate: *quick, publish: *quick, confirm: *quick, retire: *quick, finish: *quick}")
	x := p.ThroughProxy()
	zombie, output := p.Worker()
	p.Publish(e2e.Users(100, "old"))
	p.Write("users.csv", withBadRows(e2e.Users(e2e.ManyRows, "new")))
	d := p.DamAfter(x, e2e.SomeRows)
	run := p.Begin("run")
	testwait.Until(t, "the load is under way", d.Reached.Load)
	e2e.Must(t, zombie.Signal(syscall.SIGSTOP))
	x.Heal()
	p.Worker()
	abandoned := run.Receipt(0)
	checkResumed(p, abandoned)

	// Repeating the content retires the version that the frozen attempt was writing.
	latest := p.Do(0, "run", "--republish")
	before := x.Rows.Load()
	d.Open()
	e2e.Must(t, zombie.Signal(syscall.SIGCONT))
	testwait.Until(t, "the old attempt has written", func() bool { return x.Rows.Load() > before })
	e2e.Must(t, zombie.Signal(syscall.SIGTERM))
	testwait.Until(t, "its worker has ended it", func() bool { return strings.Contains(output.String(), "msg=stopped") })
	e2e.Equal(t, "keys of the retired version", p.Keys(abandoned.Version), []string{})
	p.Serves(latest.Version, "new")
	e2e.Equal(t, "alerts", p.Alerts(), "")
}

func TestStuckLoadFailsKeepsItsPlaceAndAlerts(t *testing.T) {
	p := e2e.NewProject(t, withAges)
	x := p.ThroughProxy()
	first := p.Publish(e2e.Users(100, "old"))
	stuck := stickMidway(p, x, "attempts: 2, backoff: 10ms")
	e2e.Equal(t, "kind", stuck.ErrorKind, fault.Stuck)
	e2e.Contains(t, stuck.Error, "load spent its budget", "users.csv line ")
	e2e.Equal(t, "alerts", p.Alerts(), "stuck")
	e2e.Equal(t, "states", p.States(), "loading live")
	p.Serves(first.Version, "old")

	p.Configure(withAges)
	r := p.Do(0, "run")
	e2e.Equal(t, "version", r.Version, stuck.Version)
	checkResumed(p, r)
	e2e.Equal(t, "alerts", p.Alerts(), "")
}

func TestUnreachableTargetFailsWithinItsBudget(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Target = "127.0.0.1:1"
	p.Configure(e2e.FromFile + "budget: {lease: {attempts: 1}, finish: {attempts: 1}}")
	p.Write("users.csv", e2e.Users(5, "a"))
	e2e.Contains(t, p.Do(1, "run").Error, "spent its budget", "127.0.0.1:1")
	alerts, err := ledger.New(redisclient.Wrap(p.Redis()), p.Site, "users").Alerts(t.Context())
	e2e.Must(t, err)
	e2e.Equal(t, "alert", alerts[0].Name, alerting.Stuck)
}

func TestLostRepliesChangeNothing(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	x := p.ThroughProxy()
	first := p.Publish(e2e.Users(100, "old"))
	var sent sync.Map
	x.Inject(func(command []string) ([]string, bool) {
		if e2e.RowsIn(command) == 0 && !changesCatalog(command) {
			return command, false
		}
		_, repeat := sent.LoadOrStore(strings.Join(command[3:5], " "), true)
		return command, !repeat
	})
	second := p.Publish(e2e.Users(100, "new"))
	e2e.Equal(t, "counts", second.Counts, receipt.Counts{Read: 100, Written: 100})
	p.Do(0, "rollback")
	p.Serves(first.Version, "old")

	document, err := p.Redis().HGet(t.Context(), p.Keys("catalog")[0], "catalog").Bytes()
	e2e.Must(t, err)
	var stored struct{ Generation int }
	e2e.Must(t, json.Unmarshal(document, &stored))
	e2e.Equal(t, "switches", stored.Generation, 3)
}

func TestRunsStartedAtOnceDoNotBothAct(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	x := p.ThroughProxy()
	p.Worker()
	p.Write("users.csv", e2e.Users(100, "a"))
	d := p.DamAfter(x, 0)
	byHand := []*e2e.Command{p.Begin("run"), p.Begin("run")}
	testwait.Until(t, "one run writes", d.Reached.Load)
	c := p.Temporal()
	fromUI := p.FromUI(c, "ui", "features", `{"pipeline":"users"}`)
	p.AwaitStep(c, fromUI.GetID(), "lease")
	d.Open()

	outcomes := map[receipt.Outcome]int{}
	for _, r := range []receipt.Receipt{byHand[0].Receipt(0), byHand[1].Receipt(0), p.ReceiptOf(fromUI)} {
		outcomes[r.Outcome]++
		p.Serves(r.Version, "a")
	}
	e2e.Equal(t, "outcomes", outcomes, map[receipt.Outcome]int{receipt.Published: 1, receipt.Unchanged: 2})
	e2e.Equal(t, "states", p.States(), "live")
}

func TestOperatorsCanWorkFromTheUI(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Worker()
	first := p.Publish(e2e.Users(100, "old"))
	p.Write("users.csv", e2e.Users(50, "new"))
	c := p.Temporal()
	err := p.FromUI(c, "run", "features", `{"pipeline":"users"}`).Get(t.Context(), nil)
	failure, _ := errors.AsType[*temporal.ApplicationError](err)
	if failure == nil || failure.Type() != "Held" {
		t.Fatalf("a held run ended with %v", err)
	}
	p.Serves(p.ReceiptOf(p.FromUI(c, "approve", "approve", `{"pipeline":"users"}`)).Version, "new")
	p.ReceiptOf(p.FromUI(c, "rollback", "rollback", `{"pipeline":"users"}`))
	p.Serves(first.Version, "old")
	e2e.Contains(t, p.ReceiptOf(p.FromUI(c, "typo", "features", `{"pipeline":"user"}`)).Error, `did you mean "users"`)
}

func TestResetOfAnOldRunCannotOverwriteANewOne(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Worker()
	c := p.Temporal()
	p.Write("users.csv", e2e.Users(20, "old"))
	run := p.FromUI(c, "old", "features", `{"pipeline":"users"}`)
	old := p.ReceiptOf(run)
	latest := p.Publish(e2e.Users(20, "new"))

	resets := p.ResetEverywhere(c, old, func(receipt.Receipt) {
		p.Serves(latest.Version, "new")
		e2e.Equal(t, "states", p.States(), "live standby")
	})
	if resets < 9 {
		t.Fatalf("reset to only %d steps", resets)
	}
}

func TestInterruptedRunCleansUp(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	x := p.ThroughProxy()
	first := p.Publish(e2e.Users(20, "old"))
	p.Write("users.csv", e2e.Users(20, "new"))
	d := p.DamAfter(x, 0)
	run := p.Begin("run")
	testwait.Until(t, "the load writes", d.Reached.Load)
	run.Interrupt()
	r := run.Receipt(1)
	e2e.Equal(t, "outcome", r.Outcome, receipt.Cancelled)
	e2e.Equal(t, "keys of the cancelled version", p.Keys(r.Version), []string{})
	p.Serves(first.Version, "old")

	d.Open()
	p.Serves(p.Do(0, "run").Version, "new")
}

func TestDryRunDoesNotPickUpAnotherRun(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Write("users.csv", e2e.Users(20, "a"))
	waiting := p.FromUI(p.Temporal(), "ui", "features", `{"pipeline":"users"}`)
	p.Do(0, "run", "--dry-run")
	e2e.Equal(t, "keys", p.Keys(""), []string{})
	p.Worker()
	p.Serves(p.ReceiptOf(waiting).Version, "a")
}

func TestPipelineThatTheWorkerDoesNotKnowRaisesAnAlert(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Worker()
	e2e.Contains(t, p.ReceiptOf(p.FromUI(p.Temporal(), "ui", "features", `{"pipeline":"new"}`)).Error, "on the worker", `no pipeline "new"`)
	alerts, err := ledger.New(redisclient.Wrap(p.Redis()), p.Site, "new").Alerts(t.Context())
	e2e.Must(t, err)
	e2e.Equal(t, "alert", alerts[0].Name, alerting.Failed)
}

func TestLoadWhoseDeadLettersWereLostIsNotPublished(t *testing.T) {
	p := e2e.NewProject(t, withAges)
	x := p.ThroughProxy()
	first := p.Publish(e2e.Users(100, "old"))
	stuck := stickMidway(p, x, "attempts: 1")
	dead := p.Keys(stuck.Version + ":dead")
	e2e.Equal(t, "keys of dead letters", len(dead), 1)
	e2e.Must(t, p.Redis().Del(t.Context(), dead...).Err())

	p.Configure(withAges)
	failed := p.Do(1, "run")
	e2e.Equal(t, "kind", failed.ErrorKind, fault.Corrupt)
	e2e.Contains(t, failed.Error, "of this load's", "dead letters")
	p.Serves(first.Version, "old")

	r := p.Do(0, "run")
	p.Serves(r.Version, "new")
	e2e.Equal(t, "dead letters", p.Status().DeadLetters, r.Counts.DeadLettered)
}
