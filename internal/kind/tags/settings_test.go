package tags

import (
	"testing"

	"feeder/internal/spec/spectest"
)

func TestEverySettingThatChangesWhatIsReadMeansAFullScan(t *testing.T) {
	spectest.CheckHash(t, Settings,
		// These belong to other kinds.
		"Select", "Vector", "List", "Realtime", "Rules",
		// These say when and how fast to read, or what to do with the rows.
		"Name", "Kind", "Target", "Schedule", "Followers", "Wait", "Freshness", "Validate", "Confirm", "Keep", "Throttle", "Budget", "Covers.Lag",
		// These tell a worker whether it can take a run.
		"Servers", "Unset", "Disputed",
		"Source.Root", "Source.Database.PageSize", "Source.HTTP.Paging.Size", "Source.HTTP.Interval", "Source.HTTP.Timeout",
		"Sync.Cursor.Overlap", "Sync.Cursor.OverlapRows", "Sync.BlockOnInvalid", "Sync.ChunkRows", "Sync.SilentAfter", "Sync.SilentRuns", "Sync.Breaker", "Sync.Reconcile",
		// These apply to the next new index, and change no document.
		"Sync.IndexSettings",
		// The address stands for this.
		"Source.Options",
	)
}
