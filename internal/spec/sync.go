package spec

import "time"

// Sync holds the settings of a pipeline that writes changes, not whole versions.
type Sync struct {
	// Tags are the columns that hold lists of tags, and Fields the others that are stored for filtering.
	Tags   []string `json:"tags"`
	Fields []string `json:"fields,omitempty"`
	// Deleted names the column that marks a row as deleted.
	Deleted string `json:"deleted,omitempty"`
	Cursor  Cursor `json:"cursor,omitzero"`
	// BlockOnInvalid keeps the cursor from passing a dead letter until it is mended or dropped.
	BlockOnInvalid bool `json:"block_on_invalid,omitempty"`
	// ChunkRows bounds how many rows are checked and written at a time.
	ChunkRows int `json:"chunk_rows"`
	// IndexSettings are given to each new index, by their names without "index.".
	IndexSettings map[string]string `json:"index_settings,omitempty"`
	// SilentAfter and SilentRuns raise an alert when nothing has changed for so long. Zero turns each off.
	SilentAfter time.Duration `json:"silent_after,omitempty"`
	SilentRuns  int           `json:"silent_runs,omitempty"`
	// Breaker is how many runs in a row may fail on one window before scheduled runs stop. Zero is no limit.
	Breaker   int       `json:"breaker,omitempty"`
	Reconcile Reconcile `json:"reconcile,omitzero"`
}

// Cursor says which column tells when a row changed, and how far back each run reaches.
type Cursor struct {
	// Column is empty where every run reads everything, or where change folders keep the order.
	Column string `json:"column,omitempty"`
	// Overlap is for a time, and OverlapRows for an integer. The user sets at most one.
	Overlap     *time.Duration `json:"overlap,omitempty"`
	OverlapRows *int64         `json:"overlap_rows,omitempty"`
	Nulls       NullRule       `json:"nulls,omitempty"`
}

// The overlaps that apply where the user sets none.
const (
	DefaultOverlap           = 48 * time.Hour
	DefaultOverlapRows int64 = 1000
)

// NullRule says what happens to a row whose cursor is null. Empty is IncludeNulls.
type NullRule string

// The rules for null cursors.
const (
	IncludeNulls    NullRule = "include"
	DeadLetterNulls NullRule = "dead_letter"
	FailOnNulls     NullRule = "fail"
)

// Reconcile schedules the comparison of source and target. An empty Schedule turns it off.
type Reconcile struct {
	Schedule Schedule `json:"schedule,omitzero"`
	Repair   bool     `json:"repair,omitempty"`
}

// DefaultReconcileCron says when source and target are compared, unless the config does.
const DefaultReconcileCron = "17 4 * * *"
