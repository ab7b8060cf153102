package versions

import (
	"context"

	"feeder/activities/step"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/source"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

const (
	// maxTasks keeps a load of any number of shards within the limits of a workflow's history.
	maxTasks = 200
	// minTaskRows keeps many small parts from costing an activity each.
	minTaskRows = 50_000
)

// LoadTask is a run of shards, First to End-1, that one activity loads.
type LoadTask struct {
	Version string `json:"version"`
	First   int    `json:"first"`
	End     int    `json:"end"`
}

func wholeTask(version string, plan source.Plan) LoadTask {
	return LoadTask{Version: version, End: len(plan.Shards)}
}

func splitTasks(version string, plan source.Plan) []LoadTask {
	var (
		tasks       []LoadTask
		first, rows = 0, int64(0)
		taskRows    = max(plan.Rows()/maxTasks+1, minTaskRows)
	)
	for i, shard := range plan.Shards {
		rows += shard.Rows
		if last := i == len(plan.Shards)-1; rows >= taskRows || last && rows > 0 {
			tasks = append(tasks, LoadTask{Version: version, First: first, End: i + 1})
			first, rows = i+1, 0
		}
	}
	return tasks
}

// Loaded is the result of one task.
type Loaded struct {
	// Resumed counts the records that earlier attempts had dealt with.
	Resumed int64 `json:"resumed,omitempty"`
}

// load writes a task's shards to the candidate.
func load(ctx context.Context, a *step.Attempt, task LoadTask) (Loaded, error) {
	_, j, err := candidate(ctx, a, task.Version)
	if err != nil {
		return Loaded{}, err
	}
	return kindOf(a).load(ctx, j, task)
}

// streamRows writes a task's rows as they are read, from its checkpoint on.
func streamRows(ctx context.Context, a *step.Attempt, j job, task LoadTask, newSink func() sink) (Loaded, error) {
	from, err := a.Ledger.Load(j.version.ID).Checkpoint(ctx, task.First)
	if err != nil {
		return Loaded{}, err
	}
	loaded := Loaded{Resumed: from.Tally.Read()}
	save := checkpoints(a, j)
	loop, err := newLoop(a, j, paced(a, newSink), func(ctx context.Context, p ledger.Progress) error {
		err := save(ctx, p)
		if read := p.Checkpoint.Tally.Read(); err == nil && read > loaded.Resumed {
			a.Tries.Reach(read)
		}
		return err
	})
	if err != nil {
		return loaded, err
	}
	return loaded, loop.run(ctx, task.First, task.End, from)
}

func checkpoints(a *step.Attempt, j job) commit {
	return func(ctx context.Context, p ledger.Progress) error {
		return a.Ledger.Load(j.version.ID).Commit(ctx, p, a.Pipeline.Keep.DeadLetters)
	}
}

func fitsThrottle(p spec.Pipeline, v *catalog.Version) error {
	if p.LoadsInFetch() {
		return p.Throttle.Fits(v.Size.Rows, p.BudgetFor(spec.StepFetch).Attempt, "budget.fetch.attempt")
	}
	return p.Throttle.Fits(v.Size.Rows, p.BudgetFor(spec.StepLoad).Total, "budget.load.total")
}

// paced makes the sinks of one loop write by the pipeline's throttle, if it has one.
func paced(a *step.Attempt, newSink func() sink) func() sink {
	p := a.Pacer()
	if p == nil {
		return newSink
	}
	return func() sink { return &pacedSink{sink: newSink(), pacer: p, most: a.Pipeline.Throttle.Rows()} }
}

type pacedSink struct {
	sink
	pacer *step.Pacer
	most  int
	rows  int
}

func (p *pacedSink) Add(row record.Row) {
	p.sink.Add(row)
	p.rows++
}

func (p *pacedSink) Full() bool { return p.rows >= p.most || p.sink.Full() }

func (p *pacedSink) Write(ctx context.Context) error {
	rows := p.rows
	p.rows = 0
	return p.pacer.Write(ctx, rows, p.sink.Write)
}
