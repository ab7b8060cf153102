package test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/client"

	"feeder/internal/fault"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
)

// impatient keeps a run from waiting for a worker with the right config.
const impatient = "wait: 1ms\n"

func (p *project) runFromUI(c client.Client) receipt.Receipt {
	p.t.Helper()
	return p.receiptOf(p.fromUI(c, time.Now().Format(time.RFC3339Nano), "features", `{"pipeline":"users"}`))
}

func (p *project) refusedFor(r receipt.Receipt, parts ...string) {
	p.t.Helper()
	equal(p.t, "the kind of error of a run that is "+string(r.Outcome), r.ErrorKind, fault.Config)
	contains(p.t, r.Error, parts...)
}

func TestAScheduledRunWaitsForAWorkerWithTheAppliedConfig(t *testing.T) {
	p := newProject(t, fromFile+"schedule: \"0 2 1 1 *\"\n")
	p.write("users.csv", users(20, "a")+"21,999,a\n")
	p.workerOnACopy(nil)
	p.configure(p.pipeline + ageCheck)
	p.apply()
	c := p.temporal()
	must(t, p.schedule(c).Trigger(t.Context(), client.ScheduleTriggerOptions{}))

	var workflow string
	testwait.Until(t, "the schedule has started a run", func() bool {
		described, err := p.schedule(c).Describe(t.Context())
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
		must(t, err)
		pending := state.RawResponse.GetPendingActivities()
		return state.RawResponse.GetWorkflowExecutionInfo().GetCloseTime() != nil || len(pending) == 1 && pending[0].GetAttempt() > 7
	})
	p.worker()
	r := p.receiptOf(c.GetWorkflow(t.Context(), workflow, ""))
	equal(t, "outcome", r.Outcome, receipt.Held)
	contains(t, r.Error, "range.age")
}

func TestAWorkerThatIsOlderThanTheAppliedConfigFailsTheRunAndSaysHow(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// outdate leaves copy.yaml behind what it applies.
		outdate func(p *project)
		want    string
	}{
		"written before": {func(p *project) {
			p.write("copy.yaml", p.editedConfig())
			p.configure(p.pipeline + ageCheck)
			p.apply()
		}, "validate.range.age.max is 120 in the applied config and not set on the worker"},
		"applied before, and written since": {func(p *project) {
			p.apply()
			p.configure(p.pipeline + ageCheck)
			p.apply()
			p.write("copy.yaml", p.editedConfig(strings.TrimSpace(ageCheck), ""))
		}, "validate.range.age.max"},
		"another Redis": {func(p *project) {
			p.write("copy.yaml", p.editedConfig(p.inSecondDatabase()...))
			p.apply()
		}, "the ledger is Redis db 0"},
		"a target that was left": {func(p *project) {
			left := p.editedConfig(p.inSecondDatabase()[:2]...)
			p.write("copy.yaml", left)
			p.feeder(0, "-c", filepath.Join(p.dir, "copy.yaml"), "apply")
			p.apply()
			p.write("copy.yaml", left)
		}, "the target is Redis db 0"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, fromFile+impatient)
			p.write("users.csv", users(20, "a")+"21,999,a\n")
			c.outdate(p)
			p.launch("feeder", nil, "-c", "copy.yaml", "worker").says("msg=working")
			p.refusedFor(p.runFromUI(p.temporal()), "older than the one applied", c.want)
			contains(t, p.feeder(1, "-c", filepath.Join(p.dir, "copy.yaml"), "status", "--check"), "older than the one applied")
		})
	}
}

func TestWorkersThatDisagreeRunNothingUntilAllHaveTheEdit(t *testing.T) {
	p := newProject(t, fromFile+impatient)
	p.write("users.csv", users(20, "a")+"21,999,a\n")
	p.apply()
	p.configure(p.pipeline + "keep: {versions: 3}\n")
	p.write("copy.yaml", p.editedConfig())
	behind := p.launch("feeder", nil, "-c", "copy.yaml", "worker")
	behind.says("msg=working")
	c := p.temporal()
	equal(t, "the outcome under a newer config that was not applied", p.runFromUI(c).Outcome, receipt.Published)

	p.configure(p.pipeline + ageCheck)
	p.worker()
	p.write("users.csv", users(20, "b")+"21,999,b\n")
	l, err := p.servers().Stores.Ledger(t.Context(), "")
	must(t, err)
	testwait.Until(t, "both workers have reported", func() bool {
		workers, err := l.Workers(t.Context())
		return err == nil && len(workers) == 2
	})
	p.refusedFor(p.runFromUI(c), "disagrees", "validate.range.age.max")

	p.write("copy.yaml", p.editedConfig())
	behind.says("msg=reloaded")
	contains(t, p.runFromUI(c).Error, "range.age: expected")
}

func TestAConfigThatIsAppliedFromElsewhereStopsNoRun(t *testing.T) {
	const hidden = "source: {file: users.csv}\nkey: id\nvalidate: {row_count: {min: '${FEEDER_TEST_HIDDEN}'}}\n"
	p := newProject(t, hidden+impatient)
	p.write("users.csv", users(20, "a"))
	p.workerOnACopy([]string{"FEEDER_TEST_HIDDEN=3"})

	// It has another folder, other addresses and another schedule, and lacks a variable.
	p.configure(p.pipeline + "schedule: \"0 2 1 1 *\"\n")
	p.write("checkout/feeder.yaml", p.editedConfig("127.0.0.1", "localhost"))
	p.feeder(0, "-c", filepath.Join(p.dir, "checkout", "feeder.yaml"), "apply")
	p.serves(p.runFromUI(p.temporal()).Version, "a")
}
