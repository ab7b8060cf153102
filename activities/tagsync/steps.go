// Package tagsync is the engine of tags. It scans a source from its cursor on, and checks and writes one chunk at a time.
package tagsync

import (
	"feeder/activities/step"
	"feeder/internal/spec"
)

// The steps. Those that take a string take a chunk's id, or that of what is held.
var (
	Open      = step.New("tags.open", spec.StepAdvance, openScan, step.UnderLease, step.NeedsLasting)
	Fetch     = step.New("tags.fetch", spec.StepFetch, fetchChunk, step.Heavy, step.Short, step.UnderLease)
	Validate  = step.New("tags.validate", spec.StepValidate, validateChunk, step.Heavy, step.Short, step.UnderLease)
	Write     = step.New("tags.write", spec.StepWrite, writeChunk, step.Heavy, step.Short, step.UnderLease)
	Confirm   = step.New("tags.confirm", spec.StepConfirm, confirmChunk, step.UnderLease)
	Advance   = step.New("tags.advance", spec.StepAdvance, advance, step.UnderLease)
	DryRun    = step.New("tags.rehearse", spec.StepReconcile, dryRun, step.Heavy)
	Reconcile = step.New("tags.reconcile", spec.StepReconcile, reconcile, step.Heavy, step.UnderLease)

	ChooseHeld = step.New("tags.choose_held", spec.StepPrepare, chooseHold, step.NeedsLasting)
	Approve    = step.New("tags.approve", spec.StepAdvance, releaseHold, step.UnderLease)
	Reject     = step.New("tags.reject", spec.StepDiscard, dropHold, step.UnderLease)
)

// Steps lists them.
func Steps() []step.Any {
	return []step.Any{Open, Fetch, Validate, Write, Confirm, Advance, DryRun, Reconcile, ChooseHeld, Approve, Reject}
}
