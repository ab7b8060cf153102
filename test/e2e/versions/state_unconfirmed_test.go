package versions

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
	"feeder/test/e2e"
)

// A confirmGate stands before feeder-serve, and says that it serves another version while it lags.
type confirmGate struct {
	lagging atomic.Bool
	refused atomic.Int64
	// confirm is the pipeline's setting.
	confirm string
}

func newConfirmGate(p *e2e.Project) *confirmGate {
	g, served := &confirmGate{}, p.Serve()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if g.lagging.Load() {
			g.refused.Add(1)
			fmt.Fprint(w, `{"version":"yesterday"}`)
			return
		}
		http.Redirect(w, r, served+featureapi.Path, http.StatusTemporaryRedirect)
	}))
	p.T.Cleanup(server.Close)
	g.confirm = "confirm: {url: '" + server.URL + "'}\n"
	return g
}

// terminateInConfirm starts a workflow, and terminates it once it has asked the lagging service.
func terminateInConfirm(p *e2e.Project, g *confirmGate, start func()) {
	p.T.Helper()
	g.lagging.Store(true)
	before := g.refused.Load()
	start()
	testwait.Until(p.T, "the run asks the service", func() bool { return g.refused.Load() > before })
	var running []string
	c := p.Temporal()
	testwait.Until(p.T, "Temporal lists the run", func() bool {
		running = p.Found(c, "ExecutionStatus = 'Running' AND FeederOutcome = 'running' AND WorkflowType != 'confirm'")
		return len(running) == 1
	})
	e2e.Must(p.T, c.TerminateWorkflow(p.T.Context(), running[0], "", "test"))
}

func TestCommandSwitchesBackWhatItsTerminatedRunLeft(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	first := p.Publish(e2e.Users(20, "good"))
	g := newConfirmGate(p)
	// The run's second try is far off, so it is still in that step when it is terminated.
	p.Configure(e2e.FromFile + g.confirm + "budget: {confirm: {backoff: 10m, total: 1h}}")
	p.Write("users.csv", e2e.Users(20, "unseen"))
	var run *e2e.Command
	terminateInConfirm(p, g, func() { run = p.Begin("run") })

	c := p.Temporal()
	testwait.Until(t, "another run asks the service", func() bool { return g.refused.Load() >= 2 })
	e2e.Equal(t, "alerts meanwhile", p.Alerts(), "unconfirmed")
	e2e.Must(t, c.CancelWorkflow(t.Context(), p.Site+"/users/confirm", ""))
	e2e.Contains(t, run.Wait(1).Stderr.String(), "erminated", first.Version+" is live")
	p.Serves(first.Version, "good")
	e2e.Equal(t, "alerts", p.Alerts(), "")
}

func TestWorkerSeesToTerminatedApprovalsAndRollbacks(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	g := newConfirmGate(p)
	p.Others = "monitor: {every: 200ms}\n"
	p.Configure(e2e.FromFile + g.confirm + "budget: {confirm: {max_backoff: 250ms, total: 10m}}")
	p.Worker()
	first, c := p.Publish(e2e.Users(100, "first")), p.Temporal()
	p.Write("users.csv", e2e.Users(50, "second"))
	held := p.Do(e2e.ExitHeld, "run")

	for _, step := range []struct {
		workflow, version, edition string
		outcome                    receipt.Outcome
	}{
		{"approve", held.Version, "second", receipt.Published},
		{"rollback", first.Version, "first", receipt.RolledBack},
	} {
		terminateInConfirm(p, g, func() { p.FromUI(c, step.workflow, step.workflow, `{"pipeline":"users"}`) })
		e2e.Contains(t, p.Alerts(), "unconfirmed")
		g.lagging.Store(false)
		testwait.Until(t, "a worker has confirmed it", func() bool {
			last := p.Status().LastRun
			return last.Action == receipt.Confirm && last.Outcome == step.outcome
		})
		p.Serves(step.version, step.edition)
		e2e.Equal(t, "alerts", p.Alerts(), "")
		p.ReceiptOf(c.GetWorkflow(t.Context(), p.Site+"/users/confirm", ""))
		p.KeepHistory(c, "confirm-"+step.workflow, p.Site+"/users/confirm")
	}
}

func TestVersionWithNoWorkerAlertsAndIsSwitchedBack(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	first := p.Publish(e2e.Users(20, "good"))
	g := newConfirmGate(p)
	g.lagging.Store(true)
	p.Others = "monitor: {every: 200ms}\n"
	p.Configure(e2e.FromFile + g.confirm + "budget: {lease: {stall: 10s}, confirm: {total: 10m}}")
	doomed, _ := p.Worker()
	p.Write("users.csv", e2e.Users(20, "unseen"))
	c := p.Temporal()
	run := p.FromUI(c, "run", "features", `{"pipeline":"users"}`)
	testwait.Until(t, "the run asks the service", func() bool { return g.refused.Load() > 0 })
	e2e.Must(t, doomed.Kill())
	testwait.Until(t, "it alerts", func() bool { return strings.Contains(p.Alerts(), "unconfirmed") })

	e2e.Must(t, c.TerminateWorkflow(t.Context(), run.GetID(), "", "test"))
	p.Configure(e2e.FromFile + g.confirm + "budget: {confirm: {attempts: 1}}")
	p.Worker()
	testwait.Until(t, "a worker has seen to it", func() bool { return p.Status().LastRun.Action == receipt.Confirm })
	p.Serves(first.Version, "good")
	e2e.Contains(t, p.Status().LastRun.Error, first.Version+" is live")
	e2e.Equal(t, "unconfirmed fires", strings.Contains(p.Alerts(), "unconfirmed"), false)
}

func TestRollbackThatCannotAskConfirmURLStaysButIsNotGreen(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	first := p.Publish(e2e.Users(20, "good"))
	p.Publish(e2e.Users(20, "bad"))
	p.Configure(e2e.FromFile + `confirm: {url: "${FEEDER_TEST_NEVER_SET}"}`)
	e2e.Contains(t, p.Do(1, "rollback").Error, "FEEDER_TEST_NEVER_SET", "the rollback itself is done and stays")
	p.Serves(first.Version, "good")
	e2e.Equal(t, "alerts", p.Alerts(), "unconfirmed")
}
