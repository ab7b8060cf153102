package versions

import (
	"context"
	"testing"

	"feeder/activities/step"
	"feeder/internal/run/catalog"
	"feeder/internal/source"
	"feeder/internal/spec"
	"feeder/internal/spec/spectest"
)

// sameBytes is a source whose data never changes.
type sameBytes struct{ source.Source }

func (sameBytes) Digest(context.Context, source.Input, source.Progress) (string, error) {
	return "same", nil
}

func TestEverySettingThatChangesWhatIsReadMeansANewVersion(t *testing.T) {
	fingerprint := func(p spec.Pipeline) string {
		// Events have checkpoints of their own, and the limits have no say in what is read.
		p.Realtime, p.Validate = spec.Realtime{}, spec.Validate{}
		a := &step.Attempt{Pipeline: p}
		origin, err := identify(t.Context(), a, sameBytes{}, source.Input{}, &catalog.Catalog{})
		noError(t, err)
		return origin.Fingerprint
	}
	spectest.CheckHash(t, fingerprint, "Realtime", "Validate",
		// These belong to other kinds.
		"Sync", "Rules",
		// These say when to read, or what to do with a version.
		"Name", "Kind", "Target", "Schedule", "Followers", "Wait", "Freshness", "Confirm", "Keep", "Throttle", "Budget", "Covers.Lag",
		// These tell a worker whether it can take a run.
		"Servers", "Unset", "Disputed",
		// These lead to the input, whose data and times are hashed in their place.
		"Source.File", "Source.Root", "Source.Marker", "Source.Options", "Covers.Partition", "Covers.AtStart", "Covers.Period", "Covers.Zone",
	)
}
