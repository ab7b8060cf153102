package workflows

import (
	"go.temporal.io/sdk/workflow"

	"feeder/activities/versions"
	"feeder/internal/run/catalog"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// Vectors rebuilds a pipeline's index as a new collection, and switches to it.
func Vectors(ctx workflow.Context, in RunInput) (receipt.Receipt, error) {
	return executeVersions(ctx, in, spec.Vectors, publishVectors)
}

func publishVectors(r versionRun, opts versions.FetchOptions) error {
	if err := r.takeLease(); err != nil {
		return err
	}
	fetched, err := r.fetch(opts)
	if err != nil {
		return err
	}
	if fetched.State != catalog.Loading {
		return r.reuse(fetched)
	}
	if !fetched.Filled() {
		if err := do(r.run, versions.Dedupe, fetched.Version); err != nil {
			return r.keepOrDiscard(err)
		}
	}
	if err := r.load(fetched); err != nil {
		return r.keepOrDiscard(err)
	}
	if err := do(r.run, versions.BuildIndex, fetched.Version); err != nil {
		return r.keepOrDiscard(err)
	}
	if err := r.validate(opts); err != nil {
		return r.keepOrDiscard(err)
	}
	if err := warm(r); err != nil {
		return r.discard(err)
	}
	return r.switchTo(false)
}

// warm comes before every switch to a collection: a publish, an approval and a rollback.
func warm(r versionRun) error { return do(r.run, versions.Warm, r.receipt.Version) }
