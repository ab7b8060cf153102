package step

import (
	"time"

	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// None is the input or result of a step that has none.
type None struct{}

// Run is what every step is told about the run that it belongs to.
type Run struct {
	// ID is unique to the run, and stays the same if the run is reset.
	ID string `json:"id"`
	// Action is what it set out to do.
	Action receipt.Action `json:"action,omitempty"`
	// Pipeline is as the first step recorded it. Before that, it has only its name.
	Pipeline spec.Pipeline `json:"pipeline"`
	// Realtime says that the run applies events, under their own lease, receipts and alerts.
	Realtime bool `json:"realtime,omitempty"`
	// Leased is zero while the run does not hold the lease.
	Leased Leased `json:"leased,omitzero"`
	// Given is set for the first step only, if a command has started the run: it is the pipeline in the command's config.
	Given *spec.Pipeline `json:"given,omitempty"`
}

// Call is an activity's whole input.
type Call[In any] struct {
	Run   Run `json:"run"`
	Input In  `json:"input"`
}

// PipelineName is for interceptors, which see a call of any type.
func (c Call[In]) PipelineName() string { return c.Run.Pipeline.Name }

// Leased is what a run saw when it took the pipeline's lease.
type Leased struct {
	Turn       catalog.FencingToken `json:"turn"`
	Generation int64                `json:"generation"`
}

// Choice says which partition a run takes.
type Choice struct {
	// Partition names it. Without a name, it is the newest that is ready.
	Partition string `json:"partition,omitempty"`
	// AllowOlder lets it replace data that covers a later time.
	AllowOlder bool `json:"allow_older,omitempty"`
}

// Summary names a version and what it was made from.
type Summary struct {
	Version string    `json:"version,omitempty"`
	Input   string    `json:"input"`
	ReadyAt time.Time `json:"ready_at,omitzero"`
	Covers  time.Time `json:"covers,omitzero"`
}

// Validated is what the checks found. The candidate is held if any of them failed.
type Validated struct {
	Covers   time.Time       `json:"covers,omitzero"`
	Counts   receipt.Counts  `json:"counts"`
	Findings checks.Findings `json:"findings"`
}

// DryRun is what a run would find.
type DryRun struct {
	Summary
	Validated Validated `json:"validated"`
	Warnings  []string  `json:"warnings,omitempty"`
}

// Reconciled is how a target differs from its source, and what was done about it.
type Reconciled struct {
	Summary
	Counts      receipt.Counts      `json:"counts"`
	Differences receipt.Differences `json:"differences"`
	// Findings are the checks on a repair. If one failed, Version names what is held.
	Findings checks.Findings `json:"findings,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
}

// Ending is how a run ended.
type Ending struct {
	Receipt receipt.Receipt `json:"receipt"`
	// Alert asks for a failure to be raised as an alert.
	Alert bool `json:"alert,omitempty"`
	// NoWorker says that the step which failed had waited for a worker.
	NoWorker bool `json:"no_worker,omitempty"`
}
