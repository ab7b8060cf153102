package workflows

import (
	"go.temporal.io/sdk/workflow"

	"feeder/activities/versions"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// Vectors rebuilds a pipeline's index as a new collection, and switches to it.
func Vectors(ctx workflow.Context, in RunInput) (receipt.Receipt, error) {
	return publishWhole(ctx, in, spec.Vectors)
}

// buildCollection finds the duplicate ids, inserts the other rows, and has Milvus index and load them.
func (r *run) buildCollection(fetched versions.Fetched) error {
	if !fetched.Filled() {
		if _, err := call(r, versions.Dedupe, r.receipt.Version); err != nil {
			return err
		}
	}
	if err := r.load(fetched); err != nil {
		return err
	}
	_, err := call(r, versions.BuildIndex, r.receipt.Version)
	return err
}

// warm comes before every switch to a collection: a publish, an approval and a rollback.
func (r *run) warm() error {
	if r.Pipeline.Kind != spec.Vectors {
		return nil
	}
	_, err := call(r, versions.Warm, r.receipt.Version)
	return err
}
