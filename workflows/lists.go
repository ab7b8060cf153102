package workflows

import (
	"go.temporal.io/sdk/workflow"

	"feeder/activities/versions"
	"feeder/internal/run/catalog"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// Lists ranks a pipeline's newest input, and publishes all its lists as a new version.
func Lists(ctx workflow.Context, in RunInput) (receipt.Receipt, error) {
	return executeVersions(ctx, in, spec.Lists, publishLists)
}

func publishLists(r versionRun, opts versions.FetchOptions) error {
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
	if err := r.load(fetched); err != nil {
		if r.keep(err) {
			return err // with no word of resuming, as lists are ranked from the top each time
		}
		return r.discard(err)
	}
	if err := r.validate(opts); err != nil {
		return r.keepOrDiscard(err)
	}
	return r.switchTo(false)
}
