package activities

import (
	"context"

	"feeder/internal/source"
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

// load writes a task's shards to the candidate.
func (s *session) load(ctx context.Context, task LoadTask) (Loaded, error) {
	_, j, err := s.candidate(ctx, task.Version)
	if err != nil {
		return Loaded{}, err
	}
	return s.kind().load(ctx, j, task)
}

// stream writes a task's rows as they are read, from its checkpoint on.
func (s *session) stream(ctx context.Context, j job, task LoadTask, newSink func() sink) (Loaded, error) {
	from, err := s.ledger.Load(j.version.ID).Checkpoint(ctx, task.First)
	if err != nil {
		return Loaded{}, err
	}
	loaded := Loaded{Resumed: from.Tally.Read()}
	save := s.checkpoints(j)
	loop, err := s.loop(j, s.paced(newSink), func(ctx context.Context, p ledger.Progress) error {
		err := save(ctx, p)
		if read := p.Checkpoint.Tally.Read(); err == nil && read > loaded.Resumed {
			s.tries.reach(read)
		}
		return err
	})
	if err != nil {
		return loaded, err
	}
	return loaded, loop.run(ctx, task.First, task.End, from)
}

func (s *session) checkpoints(j job) commit {
	return func(ctx context.Context, p ledger.Progress) error {
		return s.ledger.Load(j.version.ID).Commit(ctx, p, s.pipeline.Keep.DeadLetters)
	}
}
