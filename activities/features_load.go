package activities

import (
	"context"

	"feeder/internal/features"
	"feeder/internal/intake"
	"feeder/internal/ledger"
	"feeder/internal/record"
	"feeder/internal/source"
)

const (
	// maxTasks keeps a load of any number of shards within the limits of a workflow's history.
	maxTasks = 200
	// minTaskRows keeps many small parts from costing an activity each.
	minTaskRows = 50_000

	writeRows  = 16384
	writeBytes = 2 << 20
)

// LoadTask is a run of shards, First to End-1, that one activity loads.
type LoadTask struct {
	Version string `json:"version"`
	First   int    `json:"first"`
	End     int    `json:"end"`
}

// splitTasks depends on the plan alone, so a resumed load finds its checkpoints.
func splitTasks(version string, plan source.Plan) []LoadTask {
	var (
		tasks       []LoadTask
		first, rows = 0, int64(0)
		taskRows    = max(plan.Rows()/maxTasks+1, minTaskRows)
	)
	for i, shard := range plan.Shards {
		if rows += shard.Rows; rows >= taskRows || rows > 0 && i == len(plan.Shards)-1 {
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

// load writes a task's shards to the candidate, from its checkpoint on.
func (s *session) load(ctx context.Context, task LoadTask) (Loaded, error) {
	_, v, plan, err := s.candidate(ctx, task.Version)
	if err != nil {
		return Loaded{}, err
	}
	entry := s.ledger.Load(v.ID)
	from, err := entry.Checkpoint(ctx, task.First)
	if err != nil {
		return Loaded{}, err
	}
	loaded := Loaded{Resumed: from.Tally.Read()}
	loop := syncLoop{
		plan:    plan,
		newSink: func() sink { return &featureSink{store: s.store, version: v.ID} },
		commit: func(ctx context.Context, p ledger.Progress) error {
			return entry.Commit(ctx, p, s.pipeline.Keep.DeadLetters)
		},
		report: s.report,
	}
	if loop.source, err = intake.Reopen(s.pipeline, s.ledger.Spool()); err != nil {
		return loaded, err
	}
	if loop.inspector, err = newInspector(s.pipeline, plan, v); err != nil {
		return loaded, err
	}
	return loaded, loop.run(ctx, task.First, task.End, from)
}

type featureSink struct {
	store   features.Store
	version string
	batch   features.Batch
}

func (f *featureSink) Add(row record.Row) { f.batch.Add(row) }

func (f *featureSink) Full() bool {
	return f.batch.Len() >= writeRows || f.batch.Bytes() >= writeBytes
}

func (f *featureSink) Write(ctx context.Context) error {
	defer f.batch.Reset()
	return f.store.BatchUpdate(ctx, f.version, &f.batch)
}
