package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"feeder/internal/featureapi"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
)

// A confirmGate stands before feeder-serve, and says that it serves another version while it lags.
type confirmGate struct {
	lagging atomic.Bool
	refused atomic.Int64
	// confirm is the pipeline's setting.
	confirm string
}

func (p *project) newConfirmGate() *confirmGate {
	g, served := &confirmGate{}, p.serve()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if g.lagging.Load() {
			g.refused.Add(1)
			fmt.Fprint(w, `{"version":"yesterday"}`)
			return
		}
		http.Redirect(w, r, served+featureapi.Path, http.StatusTemporaryRedirect)
	}))
	p.t.Cleanup(server.Close)
	g.confirm = "confirm: {url: '" + server.URL + "'}\n"
	return g
}

// terminateInConfirm starts a workflow, and terminates it once it has asked the lagging service.
func (p *project) terminateInConfirm(g *confirmGate, start func()) {
	p.t.Helper()
	g.lagging.Store(true)
	before := g.refused.Load()
	start()
	testwait.Until(p.t, "the run asks the service", func() bool { return g.refused.Load() > before })
	var running []string
	c := p.temporal()
	testwait.Until(p.t, "Temporal lists the run", func() bool {
		running = p.found(c, "ExecutionStatus = 'Running' AND FeederOutcome = 'running' AND WorkflowType != 'confirm'")
		return len(running) == 1
	})
	must(p.t, c.TerminateWorkflow(p.t.Context(), running[0], "", "test"))
}

func TestCommandSwitchesBackWhatItsTerminatedRunLeft(t *testing.T) {
	p := newProject(t, fromFile)
	first := p.publish(users(20, "good"))
	g := p.newConfirmGate()
	// The run's second try is far off, so it is still in that step when it is terminated.
	p.configure(fromFile + g.confirm + "budget: {confirm: {backoff: 10m, total: 1h}}")
	p.write("users.csv", users(20, "unseen"))
	var run *command
	p.terminateInConfirm(g, func() { run = p.begin("run") })

	c := p.temporal()
	testwait.Until(t, "another run asks the service", func() bool { return g.refused.Load() >= 2 })
	equal(t, "alerts meanwhile", p.alerts(), "unconfirmed")
	must(t, c.CancelWorkflow(t.Context(), p.site+"/users/confirm", ""))
	contains(t, run.wait(1).stderr.String(), "erminated", first.Version+" is live")
	p.serves(first.Version, "good")
	equal(t, "alerts", p.alerts(), "")
}

func TestWorkerSeesToTerminatedApprovalsAndRollbacks(t *testing.T) {
	p := newProject(t, fromFile)
	g := p.newConfirmGate()
	p.others = "monitor: {every: 200ms}\n"
	p.configure(fromFile + g.confirm + "budget: {confirm: {max_backoff: 250ms, total: 10m}}")
	p.worker()
	first, c := p.publish(users(100, "first")), p.temporal()
	p.write("users.csv", users(50, "second"))
	held := p.do(exitHeld, "run")

	for _, step := range []struct {
		workflow, version, edition string
		outcome                    receipt.Outcome
	}{
		{"approve", held.Version, "second", receipt.Published},
		{"rollback", first.Version, "first", receipt.RolledBack},
	} {
		p.terminateInConfirm(g, func() { p.fromUI(c, step.workflow, step.workflow, `{"pipeline":"users"}`) })
		contains(t, p.alerts(), "unconfirmed")
		g.lagging.Store(false)
		testwait.Until(t, "a worker has confirmed it", func() bool {
			last := p.status().LastRun
			return last.Action == receipt.Confirm && last.Outcome == step.outcome
		})
		p.serves(step.version, step.edition)
		equal(t, "alerts", p.alerts(), "")
		p.receiptOf(c.GetWorkflow(t.Context(), p.site+"/users/confirm", ""))
		p.keepHistory(c, "confirm-"+step.workflow, p.site+"/users/confirm")
	}
}

func TestVersionWithNoWorkerAlertsAndIsSwitchedBack(t *testing.T) {
	p := newProject(t, fromFile)
	first := p.publish(users(20, "good"))
	g := p.newConfirmGate()
	g.lagging.Store(true)
	p.others = "monitor: {every: 200ms}\n"
	p.configure(fromFile + g.confirm + "budget: {lease: {stall: 4s}, confirm: {total: 10m}}")
	doomed, _ := p.worker()
	p.write("users.csv", users(20, "unseen"))
	c := p.temporal()
	run := p.fromUI(c, "run", "features", `{"pipeline":"users"}`)
	testwait.Until(t, "the run asks the service", func() bool { return g.refused.Load() > 0 })
	must(t, doomed.Kill())
	testwait.Until(t, "it alerts", func() bool { return strings.Contains(p.alerts(), "unconfirmed") })

	must(t, c.TerminateWorkflow(t.Context(), run.GetID(), "", "test"))
	p.configure(fromFile + g.confirm + "budget: {confirm: {attempts: 1}}")
	p.worker()
	testwait.Until(t, "a worker has seen to it", func() bool { return p.status().LastRun.Action == receipt.Confirm })
	p.serves(first.Version, "good")
	contains(t, p.status().LastRun.Error, first.Version+" is live")
	equal(t, "unconfirmed fires", strings.Contains(p.alerts(), "unconfirmed"), false)
}

func TestRollbackThatCannotAskConfirmURLStaysButIsNotGreen(t *testing.T) {
	p := newProject(t, fromFile)
	first := p.publish(users(20, "good"))
	p.publish(users(20, "bad"))
	p.configure(fromFile + `confirm: {url: "${FEEDER_TEST_NEVER_SET}"}`)
	contains(t, p.do(1, "rollback").Error, "FEEDER_TEST_NEVER_SET", "the rollback itself is done and stays")
	p.serves(first.Version, "good")
	equal(t, "alerts", p.alerts(), "unconfirmed")
}
