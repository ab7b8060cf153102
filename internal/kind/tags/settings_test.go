package tags

import (
	"testing"

	"feeder/internal/config/keys"
	"feeder/internal/spec"
	"feeder/internal/spec/spectest"
)

func TestEverySettingThatChangesWhatIsReadMeansAFullScan(t *testing.T) {
	spectest.CheckHash(t, Settings, []keys.Effect{keys.Data, keys.Place},
		// These belong to other kinds.
		"Select", "Vector", "List", "Realtime", "Rules",
		// These are second fields of keys that do not count.
		"Sync.Cursor.OverlapRows", "Sync.SilentRuns", "Validate.InvalidRowsSet",
	)
}

// Cursors hold this hash, so another would make every pipeline read its whole source again.
func TestSettingsHashAsTheyAreStored(t *testing.T) {
	p := spec.Pipeline{
		Source: spec.Source{
			File: "/etc/lake/dt=*", Root: "/etc", Marker: "_DONE", Options: "ab12", Zone: "Asia/Tokyo",
			Database: spec.Database{Table: "films", PageSize: 7},
			HTTP:     spec.HTTP{Items: "data", Paging: spec.Paging{Limit: "n", Size: 9}, Interval: 1, Timeout: 2},
		},
		Covers: spec.Covers{Partition: "dt", AtStart: true, Period: 3, Lag: 4, Zone: "UTC"},
		Key:    []string{"id"},
		Sync:   spec.Sync{Tags: []string{"genres"}, Cursor: spec.Cursor{Column: "at", Nulls: spec.FailOnNulls}, ChunkRows: 5},
	}
	if got, want := Settings(p), "2qimkiloqyemt"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
