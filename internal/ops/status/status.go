// Package status describes a pipeline's state, as `feeder status --json` prints it. An engine and the monitor fill it in.
package status

import (
	"time"

	"feeder/internal/kafka/consumer"
	"feeder/internal/record"
	"feeder/internal/run/alerting"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/receipt"
	"feeder/internal/source"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
	"feeder/internal/store/redis/rulestore"
)

// Pipeline is one pipeline's state.
type Pipeline struct {
	Name string    `json:"pipeline"`
	Kind spec.Kind `json:"kind"`
	Live *Version  `json:"live"`
	Held *Version  `json:"held,omitempty"`
	// Loading is a version that a run is loading, or left for the next to resume.
	Loading *Version `json:"loading,omitempty"`
	// Cursor is set for a tags pipeline.
	Cursor *Cursor `json:"cursor,omitempty"`
	// Stream is set for a pipeline with events or a topic, and Reconciled for rules.
	Stream     *Stream           `json:"stream,omitempty"`
	Reconciled *rulestore.Report `json:"last_reconcile,omitempty"`
	// AliasServes is the collection that answers through a vectors pipeline's alias.
	AliasServes string `json:"alias_serves,omitempty"`
	// Paused says that, since a rollback, new versions are held.
	Paused bool `json:"paused"`
	// FreshnessSeconds is now less the time that the live version covers, if that is known.
	FreshnessSeconds *int64 `json:"freshness_seconds"`
	// FreshnessLimitSeconds is zero where the pipeline sets no `freshness`.
	FreshnessLimitSeconds int64 `json:"freshness_limit_seconds,omitempty"`
	// Times has each of the latest run that had it. Once events or changes have been applied, EndToEnd is theirs.
	Times   receipt.Delays   `json:"times"`
	LastRun *receipt.Receipt `json:"last_run"`
	// Activity and Probe are filled in by internal/ops/monitor. Probe is nil until there has been one.
	Activity
	Probe *ledger.Probe `json:"probe,omitempty"`
	// DeadLetters counts those stored for the latest load.
	DeadLetters int64            `json:"dead_letters"`
	Alerts      []alerting.Alert `json:"alerts"`
	// DeadLettersAccrue says that they add up from run to run. Otherwise each load has its own.
	DeadLettersAccrue bool `json:"-"`
	// Error says why the rest is incomplete.
	Error string `json:"error,omitempty"`
}

// Version is what people need to know of a version, an index, or something that a sync holds.
type Version struct {
	ID         string        `json:"version"`
	State      catalog.State `json:"state"`
	Rows       int64         `json:"rows"`
	Input      string        `json:"input,omitempty"`
	Alias      string        `json:"alias,omitempty"`
	Collection string        `json:"collection,omitempty"`
	// Space is that of the version's vectors, and Lists the number of its lists.
	Space       spec.Space      `json:"space,omitzero"`
	Lists       int64           `json:"lists,omitempty"`
	Covers      time.Time       `json:"covers_until,omitzero"`
	PublishedAt time.Time       `json:"published_at,omitzero"`
	Key         []string        `json:"key"`
	Columns     record.Schema   `json:"columns"`
	Failed      checks.Findings `json:"failed_checks,omitempty"`
}

// Describe returns nil for nil.
func Describe(v *catalog.Version) *Version {
	if v == nil {
		return nil
	}
	return &Version{
		ID: v.ID, State: v.State, Rows: v.Review.Profile.Rows, Lists: v.Review.Profile.Lists, Input: v.Origin.Input,
		Covers: v.Review.Covers, PublishedAt: v.PublishedAt, Key: v.Key, Columns: v.Schema,
		Failed: v.Review.Failed, Space: v.Vector.Space,
	}
}

// Kept describes the versions of a catalog that are not retired, newest first.
func Kept(c catalog.Catalog) (versions []*Version) {
	for _, v := range c.Versions {
		if v.State != catalog.Retired {
			versions = append(versions, Describe(&v))
		}
	}
	return versions
}

// Unknown returns what can be said of p without a store.
func Unknown(p spec.Pipeline) Pipeline {
	return Pipeline{Name: p.Name, Kind: p.Kind, FreshnessLimitSeconds: int64(p.Freshness.Seconds())}
}

// Cursor is where a sync stands.
type Cursor struct {
	// Value is empty if there is none, and the next run is then a full scan.
	Value source.Mark `json:"value"`
	// NextFrom is the lower bound of the next run.
	NextFrom source.Mark `json:"next_from"`
	// Unfinished says that a scan is under way, or was left for the next run to resume.
	Unfinished bool         `json:"unfinished_scan"`
	LastChange time.Time    `json:"last_change,omitzero"`
	QuietRuns  int          `json:"quiet_runs"`
	Late       receipt.Late `json:"late,omitzero"`
}

// Stream is the state of a pipeline's events, or of its changes of rules.
type Stream struct {
	consumer.Lag
	// Totals counts deliveries since the start, so a message that came twice is read twice.
	Totals receipt.Counts `json:"totals"`
	// DeadLetters is the stream's part of the pipeline's.
	DeadLetters int64 `json:"dead_letters,omitempty"`

	Watermark time.Time `json:"watermark,omitzero"`
	// Horizon is the time of the oldest event that can still be added to a sum.
	Horizon time.Time `json:"horizon,omitzero"`
	// LateDropped counts the stored events that the live version's sums leave out as late.
	LateDropped int64 `json:"late_dropped,omitempty"`
	// LastRun is the last that applied partitions.
	LastRun *receipt.Receipt `json:"last_run,omitempty"`

	LateTakedowns ledger.Late `json:"late_takedowns,omitzero"`
}
