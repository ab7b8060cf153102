// Package activities holds the steps that every run shares, and registers those of the engines:
// versions for features, vectors and lists, tagsync for tags, and rules.
package activities

import (
	"context"
	"slices"

	"go.temporal.io/sdk/worker"

	"feeder/activities/rules"
	"feeder/activities/step"
	"feeder/activities/stream"
	"feeder/activities/tagsync"
	"feeder/activities/versions"
	"feeder/internal/spec"
)

// The steps that every kind shares.
var (
	Prepare = step.New("prepare", spec.StepPrepare, prepare)
	Wait    = step.New("wait", spec.StepWait, wait)
	Lease   = step.New("lease", spec.StepLease, lease)
	Finish  = step.New("finish", spec.StepFinish, finish)
)

// Register adds every step to a worker.
func Register(env step.Env, registry worker.ActivityRegistry) {
	shared := []step.Any{Prepare, Wait, Lease, Finish}
	for _, s := range slices.Concat(shared, versions.Steps(), tagsync.Steps(), rules.Steps(), stream.Steps()) {
		s.Register(env, registry)
	}
}

// hooks are what the shared steps need from an engine.
type hooks struct {
	// held describes what waits for approval, if anything does, and names what is spooled for it.
	held func(context.Context, *step.Attempt) (description string, spooled []string, err error)
	// ended, which may be nil, is told how a run has ended.
	ended func(context.Context, *step.Attempt, step.Ending) error
	// takedowns says that a run may bring some, and so cannot wait long for a worker with the site's config.
	takedowns bool
}

func hooksOf(kind spec.Kind) hooks {
	switch kind {
	case spec.Tags:
		return hooks{held: tagsync.Held, ended: tagsync.CountFailure}
	case spec.Rules:
		return hooks{held: rules.Held, takedowns: true}
	default:
		return hooks{held: versions.Held}
	}
}
