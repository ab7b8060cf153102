package activities

import (
	"time"

	"go.temporal.io/sdk/worker"

	"feeder/internal/run/catalog"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// The steps that every kind shares.
var (
	Prepare = Step[receipt.Action, spec.Pipeline]{Name: "prepare", Budget: spec.StepPrepare, do: (*session).prepare}
	Wait    = Step[time.Time, None]{Name: "wait", Budget: spec.StepWait, do: (*session).wait}
	Lease   = Step[None, Leased]{Name: "lease", Budget: spec.StepLease, do: (*session).lease}
	Finish  = Step[Ending, None]{Name: "finish", Budget: spec.StepFinish, do: (*session).finish}
)

// The steps of a pipeline that publishes whole versions. Those that take a string take a version's id.
var (
	Fetch    = Step[FetchOptions, Fetched]{Name: ".fetch", Budget: spec.StepFetch, leased: true, needsLasting: true, do: (*session).fetch}
	Load     = Step[LoadTask, Loaded]{Name: ".load", Budget: spec.StepLoad, Heavy: true, leased: true, do: (*session).load}
	Validate = Step[Validation, Validated]{Name: ".validate", Budget: spec.StepValidate, leased: true, do: (*session).validate}
	Publish  = Step[catalog.Commit, None]{Name: ".publish", Budget: spec.StepPublish, leased: true, do: (*session).publish}
	Confirm  = Step[string, None]{Name: ".confirm", Budget: spec.StepConfirm, leased: true, do: (*session).confirm}
	Retire   = Step[None, None]{Name: ".retire", Budget: spec.StepRetire, do: (*session).retire}
	Discard  = Step[string, Discarded]{Name: ".discard", Budget: spec.StepDiscard, do: (*session).discard}
	Rehearse = Step[FetchOptions, Rehearsed]{Name: ".rehearse", Budget: spec.StepLoad, Heavy: true, do: (*session).rehearse}

	// FetchAndLoad is Fetch for a pipeline that loads in that step, and so among the heavy ones.
	FetchAndLoad = Step[FetchOptions, Fetched]{
		Name: ".snapshot.fetch", Budget: spec.StepFetch, Heavy: true, leased: true, needsLasting: true, do: (*session).fetch,
	}

	FindUnconfirmed = Step[None, Unconfirmed]{Name: ".find_unconfirmed", Budget: spec.StepPrepare, do: (*session).findUnconfirmed}

	ChooseHeld    = Step[string, Chosen]{Name: ".choose_held", Budget: spec.StepPrepare, needsLasting: true, do: (*session).chooseHeld}
	ChooseEarlier = Step[string, Chosen]{Name: ".choose_earlier", Budget: spec.StepPrepare, do: (*session).chooseEarlier}
	Reject        = Step[Chosen, None]{Name: ".reject", Budget: spec.StepDiscard, do: (*session).reject}
	RollBack      = Step[Chosen, None]{Name: ".rollback", Budget: spec.StepRollback, do: (*session).rollBack}
	Compare       = Step[None, Reconciled]{Name: ".reconcile", Budget: spec.StepReconcile, Heavy: true, do: (*session).compareVersion}
)

// The further steps of a vectors pipeline.
var (
	Sift       = Step[string, None]{Name: "vectors.sift", Budget: spec.StepSift, Heavy: true, leased: true, do: (*session).siftVectors}
	BuildIndex = Step[string, None]{Name: "vectors.index", Budget: spec.StepIndex, leased: true, polls: true, do: (*session).buildIndex}
	Warm       = Step[string, None]{Name: "vectors.warm", Budget: spec.StepWarm, leased: true, polls: true, do: (*session).warm}
)

// The steps of a tags pipeline. Those that take a string take a chunk's id, or that of what is held.
var (
	OpenScan      = Step[ScanOptions, Opened]{Name: "tags.open", Budget: spec.StepAdvance, leased: true, needsLasting: true, do: (*session).openScan}
	FetchChunk    = Step[None, FetchedChunk]{Name: "tags.fetch", Budget: spec.StepFetch, Heavy: true, leased: true, do: (*session).fetchChunk}
	ValidateChunk = Step[string, CheckedChunk]{Name: "tags.validate", Budget: spec.StepValidate, Heavy: true, leased: true, do: (*session).validateChunk}
	WriteChunk    = Step[string, receipt.Counts]{Name: "tags.write", Budget: spec.StepWrite, Heavy: true, leased: true, do: (*session).writeChunk}
	ConfirmChunk  = Step[string, None]{Name: "tags.confirm", Budget: spec.StepConfirm, leased: true, do: (*session).confirmChunk}
	Advance       = Step[string, Advanced]{Name: "tags.advance", Budget: spec.StepAdvance, leased: true, do: (*session).advance}
	RehearseScan  = Step[ScanOptions, Rehearsed]{Name: "tags.rehearse", Budget: spec.StepReconcile, Heavy: true, do: (*session).rehearseScan}
	ReconcileTags = Step[Reconciling, Reconciled]{Name: "tags.reconcile", Budget: spec.StepReconcile, Heavy: true, leased: true, do: (*session).reconcileTags}

	ChooseHold  = Step[string, ChosenHold]{Name: "tags.choose_held", Budget: spec.StepPrepare, needsLasting: true, do: (*session).chooseHold}
	ReleaseHold = Step[string, string]{Name: "tags.approve", Budget: spec.StepAdvance, leased: true, do: (*session).releaseHold}
	DropHold    = Step[string, None]{Name: "tags.reject", Budget: spec.StepDiscard, leased: true, do: (*session).dropHold}
)

// The steps of a rules pipeline. Those that take a string take a held snapshot's id.
// A snapshot may bring takedowns, so an evicting Redis fails a run only once they are written.
var (
	PullRules     = Step[Pull, Reconciled]{Name: "rules.reconcile", Budget: spec.StepReconcile, leased: true, do: (*session).pull}
	ConfirmRules  = Step[None, string]{Name: "rules.confirm", Budget: spec.StepConfirm, leased: true, needsLasting: true, do: (*session).confirmRules}
	ApplyChanges  = Step[Changes, receipt.Counts]{Name: "rules.apply", Budget: spec.StepApply, urgent: true, do: (*session).applyChanges}
	ReplayChanges = Step[None, receipt.Events]{Name: "rules.replay", Budget: spec.StepReconcile, do: (*session).replayChanges}

	ChooseSnapshot  = Step[string, string]{Name: "rules.choose_held", Budget: spec.StepPrepare, do: (*session).chooseSnapshot}
	ApproveSnapshot = Step[string, Reconciled]{Name: "rules.approve", Budget: spec.StepReconcile, leased: true, do: (*session).approveSnapshot}
	RejectSnapshot  = Step[string, None]{Name: "rules.reject", Budget: spec.StepDiscard, do: (*session).rejectSnapshot}
)

// The steps of events, and of a resident workflow. None is heavy, as none may wait behind a baseline's load.
var (
	ApplyEvents = Step[bool, receipt.Events]{Name: "features.realtime", Budget: spec.StepRealtime, leased: true, needsLasting: true, do: (*session).applyEvents}
	Outline     = Step[None, spec.Pipeline]{Name: "stream.prepare", Budget: spec.StepPrepare, do: (*session).outline}
	Tend        = Step[None, Tended]{Name: "stream.tend", Budget: spec.StepRetire, do: (*session).tend}
)

// Register adds every step to the worker of its task queue.
func Register(env Env, light, heavy worker.ActivityRegistry) {
	steps := []interface {
		register(env Env, light, heavy worker.ActivityRegistry)
	}{
		Prepare, Wait, Lease, Finish,
		Fetch, FetchAndLoad, Load, Validate, Publish, Confirm, Retire, Discard, Rehearse, FindUnconfirmed,
		ChooseHeld, ChooseEarlier, Reject, RollBack, Compare,
		Sift, BuildIndex, Warm,
		OpenScan, FetchChunk, ValidateChunk, WriteChunk, ConfirmChunk, Advance, RehearseScan, ReconcileTags,
		ChooseHold, ReleaseHold, DropHold,
		PullRules, ConfirmRules, ApplyChanges, ReplayChanges, ChooseSnapshot, ApproveSnapshot, RejectSnapshot,
		ApplyEvents, Outline, Tend,
	}
	for _, step := range steps {
		step.register(env, light, heavy)
	}
}
