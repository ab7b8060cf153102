// Package alerting names the states that need an operator. The ledger stores the alerts that fire.
package alerting

import (
	"slices"
	"time"
)

// Name names a state that needs an operator. A pipeline has at most one alert of each name.
type Name string

const (
	// Failed fires from a failed run until a run succeeds or is held.
	Failed Name = "failed"
	// Stuck takes its place where a step spent its budget.
	Stuck Name = "stuck"
	// Reconcile fires from a failed reconcile, or one that found differences, until one that leaves none.
	Reconcile Name = "reconcile"
	// Held fires while something waits for approval.
	Held Name = "held"
	// Stale is never stored. Readers work it out, so it shows when every worker is dead.
	Stale Name = "stale"
	// Damaged is worked out likewise: the live version no longer has all its rows.
	Damaged Name = "damaged"

	// Stream fires while a consumer keeps failing, and Gap after Kafka's retention has removed what it needed.
	Stream Name = "stream"
	Gap    Name = "gap"
	// Lag is worked out by readers: a message has waited too long.
	Lag Name = "consumer_lag"
	// LateTakedown is stored by a bridge that cannot apply one, and worked out by readers where no bridge runs.
	LateTakedown Name = "late_takedown"

	// The rest follow from a sync's stored state.

	// Silent fires when nothing has changed for too long.
	Silent Name = "silent"
	// Breaker fires when scheduled runs have stopped, as one window fails again and again.
	Breaker Name = "breaker"
	// Late fires when rows arrive nearly too late for the overlap, or sums leave out changes that the baseline may lack.
	Late Name = "late"

	// These are worked out by internal/ops/monitor.

	// NoProgress fires while a run gets no further, and Overlapping once one was skipped for another.
	NoProgress  Name = "no_progress"
	Overlapping Name = "overlapping"
	// DeadLetters fires while they have lately grown.
	DeadLetters Name = "dead_letters_growing"
	// Probe fires while the last probe has failed.
	Probe Name = "probe_failed"
	// Unreadable fires while the other alerts cannot all be known.
	Unreadable Name = "unreadable"
	// Restored fires while a store is behind what the ledger remembers of it.
	Restored Name = "restored"
	// Unconfirmed fires while a live version has no run left to confirm it.
	Unconfirmed Name = "unconfirmed"
	// Evicting fires while a Redis that the pipeline uses may evict its keys.
	Evicting Name = "evicting"
	// Schedule fires while Temporal lacks a schedule that the config has.
	Schedule Name = "schedule_missing"
	// Config fires while a worker runs another config for the pipeline.
	Config Name = "config_differs"
	// Scene fires while a scene cannot rank with the pipeline's live version.
	Scene Name = "cannot_rank"
)

// Names lists them all.
func Names() []Name {
	return []Name{
		Failed, Stuck, Held, Stale, NoProgress, Overlapping, Silent, DeadLetters, Lag,
		LateTakedown, Probe, Unreadable, Damaged, Reconcile, Stream, Gap, Breaker, Late,
		Restored, Unconfirmed, Evicting, Schedule, Config, Scene,
	}
}

// Severity is how urgent an alert is.
type Severity string

// The severities.
const (
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

// Severity is Warning where readers are still served as they should be.
func (n Name) Severity() Severity {
	if slices.Contains([]Name{Held, Reconcile, Silent, Late, Lag, Overlapping, DeadLetters}, n) {
		return Warning
	}
	return Critical
}

// Alert is a firing alert.
type Alert struct {
	Name    Name   `json:"name"`
	Message string `json:"message"`
	// Since is when it began to fire. Raising it again does not change that.
	Since time.Time `json:"since"`
	// Workflow and Run find the run that it is about, if there is one.
	Workflow string `json:"workflow_id,omitempty"`
	Run      string `json:"run_id,omitempty"`
	// Realtime says that it is about the pipeline's events, and not its baseline.
	Realtime bool `json:"realtime,omitempty"`
}
