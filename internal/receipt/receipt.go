// Package receipt is the account that every run gives of itself. It is a
// workflow's result, an entry in the ledger, and what `--json` prints.
package receipt

import (
	"time"

	"feeder/internal/checks"
	"feeder/internal/fault"
)

// Action is what a run set out to do.
type Action string

// The actions.
const (
	Run      Action = "run"
	DryRun   Action = "dry_run"
	Approve  Action = "approve"
	Reject   Action = "reject"
	Rollback Action = "rollback"
)

// Undoes reports whether the action only takes something back. Such an action must work in
// an emergency, so it needs no lease and none of the source's settings.
func (a Action) Undoes() bool { return a == Rollback || a == Reject }

// Outcome is how a run ended.
type Outcome string

// The outcomes. A dry run is Passed, Unchanged, Held or Failed.
const (
	Published  Outcome = "published"
	Unchanged  Outcome = "unchanged"
	Passed     Outcome = "passed"
	Held       Outcome = "held"
	Failed     Outcome = "failed"
	Cancelled  Outcome = "cancelled"
	Rejected   Outcome = "rejected"
	RolledBack Outcome = "rolled_back"
)

// Receipt records one run.
type Receipt struct {
	Pipeline string  `json:"pipeline"`
	Action   Action  `json:"action"`
	Outcome  Outcome `json:"outcome"`
	// Workflow and Run find it in Temporal.
	Workflow string `json:"workflow_id"`
	Run      string `json:"run_id"`

	Version string    `json:"version,omitempty"`
	Input   string    `json:"input,omitempty"`
	Covers  time.Time `json:"covers_until,omitzero"`
	Counts  Counts    `json:"counts"`
	// Resumed is how many of the rows read were taken from checkpoints and not written again.
	Resumed  int64           `json:"resumed,omitempty"`
	Times    Times           `json:"times"`
	Findings checks.Findings `json:"checks,omitempty"`

	// Step, ErrorKind and Error say where and why a run stopped short.
	Step      string     `json:"step,omitempty"`
	ErrorKind fault.Kind `json:"error_kind,omitempty"`
	Error     string     `json:"error,omitempty"`
	Warnings  []string   `json:"warnings,omitempty"`
}

// Counts accounts for every row: Read is the sum of the others. They are
// filled in once a load is complete and has been counted in the target.
type Counts struct {
	Read    int64 `json:"read"`
	Written int64 `json:"written"`
	// Unchanged rows were in the target already.
	Unchanged int64 `json:"unchanged"`
	// Superseded rows gave way to a later one with the same key.
	Superseded   int64 `json:"superseded"`
	Filtered     int64 `json:"filtered"`
	DeadLettered int64 `json:"dead_lettered"`
}

// Times marks a run's way from upstream to its readers. A time not reached is left out.
type Times struct {
	// UpstreamReady is when the input was complete.
	UpstreamReady time.Time `json:"upstream_ready,omitzero"`
	Start         time.Time `json:"start"`
	// Written is when the target had acknowledged every row.
	Written time.Time `json:"written,omitzero"`
	// Loaded is when the version was live in the target.
	Loaded time.Time `json:"loaded,omitzero"`
	// Confirmed is when a reader had seen it.
	Confirmed time.Time `json:"confirmed,omitzero"`
	End       time.Time `json:"end"`
}

// Progress is what a step's heartbeat says.
type Progress struct {
	// Doing is for people, such as "users.csv line 81200".
	Doing string `json:"doing"`
	Rows  int64  `json:"rows,omitempty"`
}
