package versions

import (
	"context"
	"testing"

	"feeder/activities/step"
	"feeder/internal/config/keys"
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
		p.Realtime = spec.Realtime{} // events have checkpoints of their own
		a := &step.Attempt{Pipeline: p}
		origin, err := identify(t.Context(), a, sameBytes{}, source.Input{}, &catalog.Catalog{})
		noError(t, err)
		return origin.Fingerprint
	}
	spectest.CheckHash(t, fingerprint, []keys.Effect{keys.Data, keys.Pace, keys.Checks}, "Realtime", "Sync", "Rules")
}

// Versions hold this fingerprint, so another would make every pipeline load its input again.
func TestFingerprintIsAsItIsStored(t *testing.T) {
	p := spec.Pipeline{
		Source: spec.Source{
			File: "/etc/lake/dt=*", Root: "/etc", Marker: "_DONE", Options: "ab12", Zone: "Asia/Tokyo",
			Database: spec.Database{Table: "films", PageSize: 7},
			HTTP:     spec.HTTP{Items: "data", Paging: spec.Paging{Limit: "n", Size: 9}, Interval: 1, Timeout: 2},
		},
		Covers: spec.Covers{Partition: "dt", AtStart: true, Period: 3, Lag: 4, Zone: "UTC"},
		Key:    []string{"id"},
	}
	origin, err := identify(t.Context(), &step.Attempt{Pipeline: p}, sameBytes{}, source.Input{}, &catalog.Catalog{})
	noError(t, err)
	if want := "ce60b1ad777603484a2952697142dff9"; origin.Fingerprint != want {
		t.Errorf("got %s, want %s", origin.Fingerprint, want)
	}
}
