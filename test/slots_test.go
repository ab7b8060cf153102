package test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"go.temporal.io/sdk/worker"

	"feeder/activities"
	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/kind/tags"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/workers"
	"feeder/workflows"
)

const editionTags = "source: {file: users.csv}\nkey: id\ntags: edition\n"

func TestALongLoadKeepsNoOtherPipelineWaiting(t *testing.T) {
	p := newTagsProject(t, editionTags)
	p.others = `  slow: {kind: features, target: {connection: redis}, source: {file: slow.parquet}, key: ID, throttle: {rate: 100/s}}
  quick: {kind: features, target: {connection: redis}, source: {file: users.csv}, key: id}
`
	p.configure(editionTags)
	p.write("users.csv", users(20, "a"))
	rows := make([]struct{ ID, Age int64 }, 150_000)
	for i := range rows {
		rows[i].ID = int64(i)
	}
	must(t, parquet.WriteFile(filepath.Join(p.dir, "slow.parquet"), rows, parquet.MaxRowsPerRowGroup(50_000)))
	_, output := p.process("worker", "--loads", "1")
	testwait.Until(t, "the worker has started", func() bool { return strings.Contains(output.String(), "msg=working") })
	c := p.temporal()
	slow := p.fromUI(c, "slow", workflows.FeaturesType, `{"pipeline":"slow"}`)
	tasks := func() (pending, begun int) {
		state, err := c.DescribeWorkflow(t.Context(), slow.GetID(), "")
		must(t, err)
		for _, task := range state.RawResponse.GetPendingActivities() {
			pending++
			if task.GetHeartbeatDetails() != nil {
				begun++
			}
		}
		return pending, begun
	}
	loading := func() bool {
		pending, begun := tasks()
		return pending == 3 && begun == 1
	}
	testwait.Until(t, "the load, which takes 25 minutes, has the worker's one slot", loading)

	p.hasWorker = true
	for _, p.name = range []string{"quick", "users"} {
		equal(t, "the run of "+p.name, p.do(0, "run").Outcome, receipt.Published)
	}
	pending, _ := tasks()
	equal(t, "the tasks that the long load has left", pending, 3)
	must(t, c.CancelWorkflow(t.Context(), slow.GetID(), ""))
	equal(t, "the long load", p.receiptOf(slow).Outcome, receipt.Cancelled)
}

func TestAStepThatNoWorkerTakesAlertsAndSparesTheBreaker(t *testing.T) {
	p := newTagsProject(t, editionTags+"breaker: 1\nbudget: {fetch: {total: 2s}}")
	p.write("users.csv", users(20, "a"))
	cfg, err := config.Load(filepath.Join(p.dir, "feeder.yaml"))
	must(t, err)
	opened, _ := p.open()
	// This worker polls no load queue.
	c := p.temporal()
	light := worker.New(c, workflows.TaskQueue(p.site), worker.Options{DeadlockDetectionTimeout: testwait.Patience})
	workers.RegisterWorkflows(light)
	activities.Register(activities.Env{Config: cfg, Stores: opened}, light, light)
	must(t, light.Start())
	defer light.Stop()

	r := p.receiptOf(p.fromUI(c, "run", workflows.TagsType, `{"pipeline":"users"}`))
	equal(t, "the kind of failure", r.ErrorKind, fault.Stuck)
	contains(t, r.Error, "fetch spent its budget waiting for a worker")
	equal(t, "alerts", p.alerts(), "stuck")
	l, err := opened.Ledger(t.Context(), p.name)
	must(t, err)
	state, err := tags.Load(t.Context(), l)
	must(t, err)
	equal(t, "the failures that count against the source", state.Failures.Count, 0)
}
