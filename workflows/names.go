// Package workflows holds the order of each kind's steps, and what is undone when one fails.
// Its code is deterministic and does no I/O.
package workflows

import (
	"strings"

	"feeder/activities/step"
	"feeder/internal/run/receipt"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// The workflow types, as Temporal and its UI know them.
const (
	FeaturesType  = "features"
	VectorsType   = "vectors"
	ListsType     = "lists"
	RulesType     = "rules"
	RealtimeType  = "realtime"
	StreamType    = "stream"
	TagsType      = "tags"
	ReconcileType = "reconcile"
	ApproveType   = "approve"
	RejectType    = "reject"
	RollbackType  = "rollback"
	ConfirmType   = "confirm"
)

// What a resident workflow answers to.
const (
	// ChangesSignal takes rules.Changes, and PullSignal a PullRequest or nothing.
	ChangesSignal = "changes"
	PullSignal    = "pull"
	// LookSignal takes nothing. A worker sends it when the pipeline's stores or config have changed.
	LookSignal = "look"
	// StatusQuery gives a StreamStatus.
	StatusQuery = "status"
)

// StreamID returns the id of a pipeline's resident workflow.
func StreamID(site, pipeline string) string { return site + "/" + pipeline + "/stream" }

// Reason says why rules are pulled.
type Reason string

// The reasons.
const (
	ReasonStart   Reason = "start"
	ReasonDue     Reason = "due"
	ReasonGap     Reason = "gap"
	ReasonRequest Reason = "request"
)

// PullRequest asks a resident workflow for a pull.
type PullRequest struct {
	Reason Reason `json:"reason,omitempty"`

	// mistake says what is wrong with the signal as it was typed.
	mistake string
}

// TaskQueue returns the queue of a site's workflows and light steps.
func TaskQueue(site string) string { return "feeder-" + site }

// WorkerPrefix starts the name, in Temporal, of a worker that reports its config to the ledger. A command's own worker does not.
const WorkerPrefix = "feeder-worker/"

// siteOf takes any of a site's queues.
func siteOf(taskQueue string) string {
	site, _, _ := strings.Cut(strings.TrimPrefix(taskQueue, TaskQueue("")), "/")
	return site
}

// LoadQueues returns what the queues of the steps that move data start with, given the site's main one.
func LoadQueues(taskQueue string) string { return taskQueue + "/load" }

// LoadQueue returns the queue of a pipeline's steps that move data.
func LoadQueue(taskQueue, pipeline string) string { return LoadQueues(taskQueue) + "/" + pipeline }

// Subject says which pipeline a workflow is about.
type Subject struct {
	Pipeline string `json:"pipeline"`
	// Spec, if set, is used in place of the worker's config. A command that brings its own
	// worker sets it, so that another worker on the queue cannot start from an older config.
	Spec *spec.Pipeline `json:"spec,omitempty"`
	// Given is the pipeline in the config of a command that brings no worker. The run goes by it, or fails.
	Given *spec.Pipeline `json:"given,omitempty"`
	// Continued is set only by a long run that hands over to a fresh history.
	Continued *Continued `json:"continued,omitempty"`

	// mistake says what is wrong with the input as it was typed, and dryRun that it asks for a dry run.
	mistake string
	dryRun  bool
}

// About is for interceptors, which see an input of any type.
func (s Subject) About() Subject { return s }

// Continued is a run so far.
type Continued struct {
	Run     step.Run        `json:"run"`
	Receipt receipt.Receipt `json:"receipt"`
}

// RunInput starts a pipeline. {"pipeline":"users"} is complete.
type RunInput struct {
	Subject
	// Partition names the partition to take, such as 2026-03-01. The run fails if it is not ready.
	Partition string `json:"partition,omitempty"`
	// Republish loads the input even if a version of it exists.
	Republish bool `json:"republish,omitempty"`
	// AllowOlder lets the input replace a version that covers a later time.
	AllowOlder bool `json:"allow_older,omitempty"`
	// DryRun reads and checks the input, and writes nothing.
	DryRun bool `json:"dry_run,omitempty"`
	// Replay applies the dead letters of events, or of changes to rules, again.
	Replay bool `json:"replay,omitempty"`
	// Reason is set by the resident workflow that starts a pull.
	Reason Reason `json:"reason,omitempty"`

	// From backfills a tags pipeline from a time or an integer, given as a string. Full reads
	// its whole source again, and Rebuild does so into a new index.
	From    source.Mark `json:"from,omitzero"`
	Full    bool        `json:"full,omitempty"`
	Rebuild bool        `json:"rebuild,omitempty"`
}

func (in RunInput) action() receipt.Action {
	if in.DryRun {
		return receipt.DryRun
	}
	return receipt.Run
}

func (in RunInput) choice() step.Choice {
	return step.Choice{Partition: in.Partition, AllowOlder: in.AllowOlder}
}

// ReconcileInput starts a comparison of a pipeline's source and target.
type ReconcileInput struct {
	Subject
	Repair bool `json:"repair,omitempty"`
}

// ConfirmInput starts the confirmation of a version that its run left unconfirmed.
type ConfirmInput struct {
	Subject
}

// VersionInput starts an operator's action.
type VersionInput struct {
	Subject
	// Version may be left out: it is then the held version or, for a rollback, the previous one.
	Version string `json:"version,omitempty"`
}
