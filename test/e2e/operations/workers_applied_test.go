package operations

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/client"

	"feeder/internal/fault"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
)

// impatient keeps a run from waiting for a worker with the right config.
const impatient = "wait: 1ms\n"

func runFromUI(p *e2e.Project, c client.Client) receipt.Receipt {
	p.T.Helper()
	return p.ReceiptOf(p.FromUI(c, time.Now().Format(time.RFC3339Nano), "features", `{"pipeline":"users"}`))
}

func refusedFor(p *e2e.Project, r receipt.Receipt, parts ...string) {
	p.T.Helper()
	e2e.Equal(p.T, "the kind of error of a run that is "+string(r.Outcome), r.ErrorKind, fault.Config)
	e2e.Contains(p.T, r.Error, parts...)
}

func TestAScheduledRunWaitsForAWorkerWithTheAppliedConfig(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile+"schedule: \"0 2 1 1 *\"\n")
	p.Write("users.csv", e2e.Users(20, "a")+"21,999,a\n")
	workerOnACopy(p, nil)
	p.Configure(p.Pipeline + ageCheck)
	p.Apply()
	c := p.Temporal()
	e2e.Must(t, schedule(p, c).Trigger(t.Context(), client.ScheduleTriggerOptions{}))

	var workflow string
	testwait.Until(t, "the schedule has started a run", func() bool {
		described, err := schedule(p, c).Describe(t.Context())
		if err != nil {
			return false // a busy Temporal can time this query out
		}
		for _, action := range described.Info.RecentActions {
			workflow = action.StartWorkflowResult.WorkflowID
		}
		return workflow != ""
	})
	testwait.Until(t, "the run has ended, or has been declined more often than its budget allows", func() bool {
		state, err := c.DescribeWorkflow(t.Context(), workflow, "")
		e2e.Must(t, err)
		pending := state.RawResponse.GetPendingActivities()
		return state.RawResponse.GetWorkflowExecutionInfo().GetCloseTime() != nil || len(pending) == 1 && pending[0].GetAttempt() > 7
	})
	p.Worker()
	r := p.ReceiptOf(c.GetWorkflow(t.Context(), workflow, ""))
	e2e.Equal(t, "outcome", r.Outcome, receipt.Held)
	e2e.Contains(t, r.Error, "range.age")
}

func TestAWorkerThatIsOlderThanTheAppliedConfigFailsTheRunAndSaysHow(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// outdate leaves copy.yaml behind what it applies.
		outdate func(p *e2e.Project)
		want    string
	}{
		"written before": {func(p *e2e.Project) {
			p.Write("copy.yaml", editedConfig(p))
			p.Configure(p.Pipeline + ageCheck)
			p.Apply()
		}, "validate.range.age.max is 120 in the applied config and not set on the worker"},
		"applied before, and written since": {func(p *e2e.Project) {
			p.Apply()
			p.Configure(p.Pipeline + ageCheck)
			p.Apply()
			p.Write("copy.yaml", editedConfig(p, strings.TrimSpace(ageCheck), ""))
		}, "validate.range.age.max"},
		"never applied, but a worker had it, and copied since": {func(p *e2e.Project) {
			old := editedConfig(p)
			p.Write("copy.yaml", old)
			p.Launch("feeder", nil, "-c", "copy.yaml", "worker").Says("msg=working")
			p.Configure(p.Pipeline + ageCheck)
			testwait.Until(p.T, "the worker has reported its config", func() bool {
				l, err := p.Servers().Stores.Ledger(p.T.Context(), "")
				e2e.Must(p.T, err)
				reports, err := l.Workers(p.T.Context())
				return err == nil && len(reports) > 0
			})
			p.Apply()
			p.Write("copy.yaml", old)
		}, "validate.range.age.max"},
		"another Redis": {func(p *e2e.Project) {
			p.Write("copy.yaml", editedConfig(p, inSecondDatabase(p)...))
			p.Apply()
		}, "the ledger is Redis db 0"},
		"a target that was left": {func(p *e2e.Project) {
			left := editedConfig(p, inSecondDatabase(p)[:2]...)
			p.Write("copy.yaml", left)
			p.Feeder(0, "-c", filepath.Join(p.Dir, "copy.yaml"), "apply")
			p.Apply()
			p.Write("copy.yaml", left)
		}, "the target is Redis db 0"},
	} {
		t.Run(name, func(t *testing.T) {
			p := e2e.NewProject(t, e2e.FromFile+impatient)
			p.Write("users.csv", e2e.Users(20, "a")+"21,999,a\n")
			c.outdate(p)
			p.Launch("feeder", nil, "-c", "copy.yaml", "worker").Says("msg=working")
			refusedFor(p, runFromUI(p, p.Temporal()), "older than the one applied", c.want)
			e2e.Contains(t, p.Feeder(1, "-c", filepath.Join(p.Dir, "copy.yaml"), "status", "--check"), "older than the one applied")
		})
	}
}

func TestWorkersThatDisagreeRunNothingUntilAllHaveTheEdit(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile+impatient)
	p.Write("users.csv", e2e.Users(20, "a")+"21,999,a\n")
	p.Apply()
	p.Configure(p.Pipeline + "keep: {versions: 3}\n")
	p.Write("copy.yaml", editedConfig(p))
	behind := p.Launch("feeder", nil, "-c", "copy.yaml", "worker")
	behind.Says("msg=working")
	c := p.Temporal()
	e2e.Equal(t, "the outcome under a newer config that was not applied", runFromUI(p, c).Outcome, receipt.Published)

	p.Configure(p.Pipeline + ageCheck)
	p.Worker()
	p.Write("users.csv", e2e.Users(20, "b")+"21,999,b\n")
	l, err := p.Servers().Stores.Ledger(t.Context(), "")
	e2e.Must(t, err)
	testwait.Until(t, "both workers have reported", func() bool {
		workers, err := l.Workers(t.Context())
		return err == nil && len(workers) == 2
	})
	refusedFor(p, runFromUI(p, c), "disagrees", "validate.range.age.max")

	p.Write("copy.yaml", editedConfig(p))
	behind.Says("msg=reloaded")
	e2e.Contains(t, runFromUI(p, c).Error, "range.age: expected")
}

func TestAConfigThatIsAppliedFromElsewhereStopsNoRun(t *testing.T) {
	const hidden = "source: {file: users.csv}\nkey: id\nvalidate: {row_count: {min: '${FEEDER_TEST_HIDDEN}'}}\n"
	p := e2e.NewProject(t, hidden+impatient)
	p.Write("users.csv", e2e.Users(20, "a"))
	workerOnACopy(p, []string{"FEEDER_TEST_HIDDEN=3"})

	// It has another folder, other addresses and another schedule, and lacks a variable.
	p.Configure(p.Pipeline + "schedule: \"0 2 1 1 *\"\n")
	p.Write("checkout/feeder.yaml", editedConfig(p, "127.0.0.1", "localhost"))
	p.Feeder(0, "-c", filepath.Join(p.Dir, "checkout", "feeder.yaml"), "apply")
	p.Serves(runFromUI(p, p.Temporal()).Version, "a")
}
