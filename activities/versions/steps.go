// Package versions is the engine of features, vectors and lists. It loads a whole input as a candidate, checks it, and switches to it.
package versions

import (
	"feeder/activities/step"
	"feeder/internal/spec"
)

// The steps of all three kinds. Those that take a string take a version's id.
var (
	Fetch    = step.New(".fetch", spec.StepFetch, fetch, step.UnderLease, step.NeedsLasting)
	Load     = step.New(".load", spec.StepLoad, load, step.Heavy, step.UnderLease)
	Validate = step.New(".validate", spec.StepValidate, validate, step.UnderLease)
	Publish  = step.New(".publish", spec.StepPublish, publish, step.UnderLease)
	Confirm  = step.New(".confirm", spec.StepConfirm, confirm, step.UnderLease)
	Retire   = step.New(".retire", spec.StepRetire, retire)
	Discard  = step.New(".discard", spec.StepDiscard, discard)
	DryRun   = step.New(".rehearse", spec.StepLoad, dryRun, step.Heavy)

	// FetchAndLoad is Fetch for a pipeline that loads in that step, and so among the heavy ones.
	FetchAndLoad = step.New(".snapshot.fetch", spec.StepFetch, fetch, step.Heavy, step.UnderLease, step.NeedsLasting)

	FindUnconfirmed = step.New(".find_unconfirmed", spec.StepPrepare, findUnconfirmed)
	ChooseHeld      = step.New(".choose_held", spec.StepPrepare, chooseHeld, step.NeedsLasting)
	ChooseEarlier   = step.New(".choose_earlier", spec.StepPrepare, chooseEarlier)
	Reject          = step.New(".reject", spec.StepDiscard, reject)
	RollBack        = step.New(".rollback", spec.StepRollback, rollBack)
	Compare         = step.New(".reconcile", spec.StepReconcile, compare, step.Heavy)
)

// The further steps of a vectors pipeline.
var (
	Dedupe     = step.New("vectors.sift", spec.StepSift, dedupeVectors, step.Heavy, step.UnderLease)
	BuildIndex = step.New("vectors.index", spec.StepIndex, buildIndex, step.UnderLease, step.Polls)
	Warm       = step.New("vectors.warm", spec.StepWarm, warm, step.UnderLease, step.Polls)
)

// Steps lists them all.
func Steps() []step.Any {
	return []step.Any{
		Fetch, FetchAndLoad, Load, Validate, Publish, Confirm, Retire, Discard, DryRun,
		FindUnconfirmed, ChooseHeld, ChooseEarlier, Reject, RollBack, Compare, Dedupe, BuildIndex, Warm,
	}
}
