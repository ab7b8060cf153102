package operations

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"go.temporal.io/sdk/worker"

	"feeder/activities"
	"feeder/activities/step"
	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/kind/tags"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
	"feeder/workers"
	"feeder/workflows"
)

const editionTags = "source: {file: users.csv}\nkey: id\ntags: edition\n"

func TestALongLoadKeepsNoOtherPipelineWaiting(t *testing.T) {
	p := e2e.NewTagsProject(t, editionTags)
	p.Others = `  slow: {kind: features, target: {connection: redis}, source: {file: slow.parquet}, key: ID, throttle: {rate: 100/s}}
  quick: {kind: features, target: {connection: redis}, source: {file: users.csv}, key: id}
`
	p.Configure(editionTags)
	p.Write("users.csv", e2e.Users(20, "a"))
	rows := make([]struct{ ID, Age int64 }, 150_000)
	for i := range rows {
		rows[i].ID = int64(i)
	}
	e2e.Must(t, parquet.WriteFile(filepath.Join(p.Dir, "slow.parquet"), rows, parquet.MaxRowsPerRowGroup(50_000)))
	_, output := p.Process("worker", "--loads", "1")
	testwait.Until(t, "the worker has started", func() bool { return strings.Contains(output.String(), "msg=working") })
	c := p.Temporal()
	slow := p.FromUI(c, "slow", workflows.FeaturesType, `{"pipeline":"slow"}`)
	tasks := func() (pending, begun int) {
		state, err := c.DescribeWorkflow(t.Context(), slow.GetID(), "")
		e2e.Must(t, err)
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

	p.HasWorker = true
	for _, p.Name = range []string{"quick", "users"} {
		e2e.Equal(t, "the run of "+p.Name, p.Do(0, "run").Outcome, receipt.Published)
	}
	pending, _ := tasks()
	e2e.Equal(t, "the tasks that the long load has left", pending, 3)
	e2e.Must(t, c.CancelWorkflow(t.Context(), slow.GetID(), ""))
	e2e.Equal(t, "the long load", p.ReceiptOf(slow).Outcome, receipt.Cancelled)
}

func TestAStepThatNoWorkerTakesAlertsAndSparesTheBreaker(t *testing.T) {
	p := e2e.NewTagsProject(t, editionTags+"breaker: 1\nbudget: {fetch: {total: 2s}}")
	p.Write("users.csv", e2e.Users(20, "a"))
	cfg, err := config.Load(filepath.Join(p.Dir, "feeder.yaml"))
	e2e.Must(t, err)
	opened, _ := p.Open()
	// This worker polls no load queue.
	c := p.Temporal()
	light := worker.New(c, workflows.TaskQueue(p.Site), worker.Options{DeadlockDetectionTimeout: testwait.Timeout})
	workers.RegisterWorkflows(light)
	activities.Register(step.Env{Config: cfg, Stores: opened}, light)
	e2e.Must(t, light.Start())
	defer light.Stop()

	r := p.ReceiptOf(p.FromUI(c, "run", workflows.TagsType, `{"pipeline":"users"}`))
	e2e.Equal(t, "the kind of failure", r.ErrorKind, fault.Stuck)
	e2e.Contains(t, r.Error, "fetch spent its budget waiting for a worker")
	e2e.Equal(t, "alerts", p.Alerts(), "stuck")
	l, err := opened.Ledger(t.Context(), p.Name)
	e2e.Must(t, err)
	state, err := tags.Load(t.Context(), l)
	e2e.Must(t, err)
	e2e.Equal(t, "the failures that count against the source", state.Failures.Count, 0)
}
