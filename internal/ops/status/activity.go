package status

import (
	"time"

	"feeder/internal/run/receipt"
)

// Activity is what Temporal knows of a pipeline.
type Activity struct {
	// Schedules are those of the config.
	Schedules []Schedule `json:"schedules,omitempty"`
	// SkippedRuns, SchedulePaused and NextRun sum them up. NextRun leaves out reconciling.
	SkippedRuns    int64     `json:"skipped_runs"`
	SchedulePaused bool      `json:"schedule_paused"`
	NextRun        time.Time `json:"next_run,omitzero"`
	// Running is oldest first. It has a resident workflow only while that waits for a worker.
	Running []Run `json:"running,omitempty"`
	// ResidentMissing says that the pipeline needs a resident workflow, and none is running.
	ResidentMissing bool `json:"-"`
	// Workers has when each `feeder worker` of the site last asked for a task, by its name.
	Workers map[string]time.Time `json:"-"`
}

// Schedule is the state of one.
type Schedule struct {
	// Action is what its runs do.
	Action receipt.Action `json:"action"`
	Cron   string         `json:"cron"`
	// Applied is false while Temporal does not have it.
	Applied bool      `json:"applied"`
	Paused  bool      `json:"paused"`
	Note    string    `json:"note,omitempty"`
	Next    time.Time `json:"next,omitzero"`
	// Skipped counts the runs that did not start because the last one was still going.
	Skipped int64 `json:"skipped"`
	// Workflow and Run find the last run that it started.
	Workflow string `json:"workflow_id,omitempty"`
	Run      string `json:"run_id,omitempty"`
}

// Add takes in a schedule.
func (a *Activity) Add(s Schedule) {
	a.Schedules, a.SkippedRuns, a.SchedulePaused = append(a.Schedules, s), a.SkippedRuns+s.Skipped, a.SchedulePaused || s.Paused
	if s.Action != receipt.Reconcile && !s.Next.IsZero() && (a.NextRun.IsZero() || s.Next.Before(a.NextRun)) {
		a.NextRun = s.Next
	}
}

// Run is a run that has not ended. Of a step's tasks, it describes the one that is worst off.
type Run struct {
	Workflow string    `json:"workflow_id"`
	Run      string    `json:"run_id"`
	Started  time.Time `json:"started"`
	// Step is empty before the first, and between two.
	Step      string    `json:"step,omitempty"`
	StepBegan time.Time `json:"step_began,omitzero"`
	Position  string    `json:"position,omitempty"`
	Attempt   int32     `json:"attempt,omitempty"`
	LastError string    `json:"last_error,omitempty"`
	FailedAt  time.Time `json:"failed_at,omitzero"`
	// Since is when it last got further or, if Unclaimed, from when a worker could have taken it.
	Since     time.Time `json:"since"`
	Unclaimed bool      `json:"unclaimed,omitempty"`
	// Progressed is the latest attempt that made progress.
	Progressed int32 `json:"-"`
	// Retrying says that it waits for its next attempt.
	Retrying bool `json:"retrying,omitempty"`
}
