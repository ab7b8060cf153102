// Package receipt is the account that every run gives of itself. It is a
// workflow's result, an entry in the ledger, and what `--json` prints.
package receipt

import (
	"fmt"
	"time"

	"feeder/internal/fault"
	"feeder/internal/run/checks"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// Action is what a run set out to do.
type Action string

// The actions.
const (
	Run       Action = "run"
	DryRun    Action = "dry_run"
	Approve   Action = "approve"
	Reject    Action = "reject"
	Rollback  Action = "rollback"
	Reconcile Action = "reconcile"
	Realtime  Action = "realtime"
	Confirm   Action = "confirm"

	// These take effect at once, with no workflow.
	SetCursor       Action = "cursor_set"
	ResetCursor     Action = "cursor_reset"
	DropDeadLetters Action = "dlq_drop"
	Pause           Action = "pause"
	Resume          Action = "resume"
	Apply           Action = "apply"
)

// Undoes reports whether the action only takes something back. Such an action must work in
// an emergency, so it needs none of the source's settings.
func (a Action) Undoes() bool { return a == Rollback || a == Reject }

// Outcome is how a run ended.
type Outcome string

// The outcomes. A dry run ends in Passed, and reconciling in Matches, Differs or Repaired.
// An action with no workflow ends in Done or Failed.
const (
	Published  Outcome = "published"
	Unchanged  Outcome = "unchanged"
	Passed     Outcome = "passed"
	Held       Outcome = "held"
	Failed     Outcome = "failed"
	Cancelled  Outcome = "cancelled"
	Rejected   Outcome = "rejected"
	RolledBack Outcome = "rolled_back"
	Matches    Outcome = "matches"
	Differs    Outcome = "differs"
	Repaired   Outcome = "repaired"
	Done       Outcome = "done"
)

// Operator says who asked for an action, and why.
type Operator struct {
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Receipt records one run, or one action of an operator.
type Receipt struct {
	Pipeline string  `json:"pipeline"`
	Action   Action  `json:"action"`
	Outcome  Outcome `json:"outcome"`
	// Operator is empty for a run that nobody asked for, such as a scheduled one.
	Operator
	// Change says what an action with no workflow has changed.
	Change string `json:"change,omitempty"`
	// Workflow and Run find it in Temporal.
	Workflow string `json:"workflow_id"`
	Run      string `json:"run_id"`
	// Trace is the id of its trace, if one was recorded.
	Trace string `json:"trace_id,omitempty"`

	Version string    `json:"version,omitempty"`
	Input   string    `json:"input,omitempty"`
	Covers  time.Time `json:"covers_until,omitzero"`
	Counts  Counts    `json:"counts"`
	// Resumed is how many of the rows read were taken from checkpoints and not written again.
	Resumed int64 `json:"resumed,omitempty"`
	Times   Times `json:"times"`
	// Steps are in the order in which they began.
	Steps    Timeline        `json:"steps,omitempty"`
	Findings checks.Findings `json:"checks,omitempty"`

	// Window is set by a sync, and Differences by reconciling.
	Window      *Window      `json:"window,omitempty"`
	Differences *Differences `json:"differences,omitempty"`
	// Events is set by a run that applied real-time partitions, or replayed a stream's dead letters.
	Events *Events `json:"events,omitempty"`

	// Followers are the runs that it started, of the pipelines that come after it.
	Followers []Started `json:"followers,omitempty"`

	// Step, ErrorKind and Error say where and why a run stopped short.
	Step      string     `json:"step,omitempty"`
	ErrorKind fault.Kind `json:"error_kind,omitempty"`
	Error     string     `json:"error,omitempty"`
	Warnings  []string   `json:"warnings,omitempty"`
}

// Started is a run that another has started.
type Started struct {
	Pipeline string `json:"pipeline"`
	Workflow string `json:"workflow_id"`
}

// Counts accounts for every row: Read is the sum of the others. They cover
// what has been counted in the target: a whole load, or a sync's chunks so far.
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

// Add folds in other's counts.
func (c *Counts) Add(other Counts) {
	c.Read += other.Read
	c.Written += other.Written
	c.Unchanged += other.Unchanged
	c.Superseded += other.Superseded
	c.Filtered += other.Filtered
	c.DeadLettered += other.DeadLettered
}

// Events is what a run did with events or with changes of rules.
type Events struct {
	// Partitions counts those that were new or had changed.
	Partitions int       `json:"partitions,omitempty"`
	Counts     Counts    `json:"counts"`
	Watermark  time.Time `json:"watermark,omitzero"`
}

// Window is what a sync read.
type Window struct {
	// From is the inclusive lower bound, or none for a full scan.
	From source.Mark `json:"from"`
	// Cursor is where the cursor stands after the run.
	Cursor source.Mark `json:"cursor"`
	// Rebuilt says that the run put a new index in place.
	Rebuilt bool `json:"rebuilt,omitempty"`
	Late    Late `json:"late,omitzero"`
	// WriteSeconds is the time spent in the write step.
	WriteSeconds float64 `json:"write_seconds,omitempty"`
}

// Late describes the changes that arrived with a cursor value that the cursor had already passed.
type Late struct {
	Rows int64 `json:"rows"`
	// Behind is how far the latest of them lay behind the cursor, and Share is that as part of the overlap.
	Behind string     `json:"behind"`
	Share  spec.Share `json:"share_of_overlap"`
}

// Add folds in other's rows.
func (l *Late) Add(other Late) {
	l.Rows += other.Rows
	if other.Rows > 0 && other.Share >= l.Share {
		l.Behind, l.Share = other.Behind, other.Share
	}
}

// Differences is how a target differs from its source.
type Differences struct {
	// Missing rows are not in the target, Stale ones are there with other values, and Extra ones should not be there.
	Missing int64 `json:"missing"`
	Stale   int64 `json:"stale"`
	Extra   int64 `json:"extra"`
	// Of all those, Late came later than the overlap, so no run would take them.
	// Pending changed after the cursor, so the next run will.
	Late    int64 `json:"late"`
	Pending int64 `json:"pending"`
	// Examples names the first few, such as: missing "7".
	Examples []string `json:"examples,omitempty"`
}

// Total returns the number of rows that differ.
func (d *Differences) Total() int64 { return d.Missing + d.Stale + d.Extra }

// Note keeps a row as an example, if there is room for it.
func (d *Differences) Note(how, key string) {
	if len(d.Examples) < 10 {
		d.Examples = append(d.Examples, fmt.Sprintf("%s %.100q", how, key))
	}
}

func (d *Differences) String() string {
	return fmt.Sprintf("%d missing, %d stale, %d extra", d.Missing, d.Stale, d.Extra)
}

// Progress is what a step's heartbeat says.
type Progress struct {
	// Doing is for people, such as "users.csv line 81200".
	Doing string `json:"doing"`
	Rows  int64  `json:"rows,omitempty"`
	// Rate is rows a second in this attempt, and At when it last got further.
	Rate float64   `json:"rows_per_second,omitempty"`
	At   time.Time `json:"at,omitzero"`
	// LastError is that of the latest attempt that failed.
	LastError string `json:"last_error,omitempty"`
	Best      Best   `json:"best,omitzero"`
}

// Best is the furthest that a step has got in all its attempts.
type Best struct {
	// Attempt is the latest that made progress. Only those after it count against the step's budget.
	Attempt int32 `json:"attempt,omitempty"`
	// Rows is the most that were written, in a step that counts them.
	Rows int64 `json:"rows,omitempty"`
}
