package source

import (
	"context"
	"iter"
	"time"

	"feeder/internal/record"
)

// Feed is a source that is read in order, a window at a time. A run calls Head once, and then
// Scan, often from another worker, as many times as it takes to get through the window.
// Any call may be repeated. An error with a fault.Kind ends the run; any other is retried.
// No error holds a secret.
type Feed interface {
	// Head says how far the source reaches, before a scan begins.
	Head(ctx context.Context, req HeadRequest) (Head, error)

	// Scan yields pages in source order, each valid until the next, and then ends, or yields one
	// error. It ends without an error only if it has read everything that q asks for. It may
	// yield rows outside the window, which the caller filters. Stopping early releases everything.
	// Pages come often, even if empty, so that the caller can tell progress from a hang.
	Scan(ctx context.Context, q Query) iter.Seq2[*Page, error]
}

// Sharded is the Feed of a driver that states the ability Shards. Any other feed is read whole by package snapshot.
type Sharded interface {
	Feed
	// Source returns the same data, to be read whole.
	Source() Source
	// Through returns a feed that plans and reads each input through a wrapper of that source.
	Through(wrap func(Source) Source) Feed
}

// HeadRequest says what a run is about to read.
type HeadRequest struct {
	// Now is when the scan starts. No bound is later.
	Now time.Time
	// Due is a scheduled run's time. As in Source.Find, the input that it implies must be ready.
	Due time.Time
	// Lower is the window's lower bound, or none for a full scan.
	Lower Mark
	// Since is when the last complete scan started, if there was one.
	Since time.Time
	// Partition names the one to take, as in Source.FindPartition. Only a driver with the ability Partitions is asked for one.
	// Change folders are read up to it or, if that is later, up to Cursor.
	Partition string
	Cursor    Mark
}

// Head is the fixed upper end of a scan. It is stored as JSON.
type Head struct {
	// Name is the table, address or path, as messages show it.
	Name string `json:"name"`
	// Bounded says that the source could be asked for Upper. If not, the newest value seen counts.
	Bounded bool `json:"bounded,omitempty"`
	// Upper is the newest cursor value in the source that is not later than now, or none if it has
	// no such row. For change folders, it is the time in the name of the last one to be read.
	Upper Mark `json:"upper,omitzero"`
	// Watermark is what the source says its data is visible up to. The cursor does not pass it.
	Watermark Mark `json:"watermark,omitzero"`
	// Covers is the exclusive end of what a file's data covers, by its manifest or partition.
	Covers  time.Time `json:"covers,omitzero"`
	ReadyAt time.Time `json:"ready_at,omitzero"`
	// Stated is Covers where a manifest gives it, and not only a partition's name.
	Stated time.Time `json:"stated,omitzero"`
	// Partition is the time in the name of a file's partition.
	Partition time.Time `json:"partition,omitzero"`
	// Warnings are as an Input's.
	Warnings []string `json:"warnings,omitempty"`
	// Blocked, if set, explains that newer data is ready but waits behind a folder that is not.
	Blocked string `json:"blocked,omitempty"`
	// Detail is private to the feed.
	Detail []byte `json:"detail,omitempty"`
}

// Query asks a feed for rows.
type Query struct {
	Head Head
	Want Want
	// Lower is the window's inclusive lower bound, or none for a full scan. The window reaches up to
	// Head.Upper, inclusive. Rows with a null cursor, and rows after Future, are also read.
	Lower  Mark
	Future time.Time
	// Snapshot asks for every row whatever its cursor, as of one moment where the source can do that.
	// Such a scan is never resumed.
	Snapshot bool
	// AnyOrder lets a snapshot whose keys are unique be read in several parts at once.
	AnyOrder bool
	// Identity is the path of a record's id, where that is nested and so cannot be Want.Key.
	Identity string
	// Keys, if set, lets a snapshot leave out the rows with other keys. Each has a value for each key column.
	Keys [][]string
	// After is the Resume of the last page that was dealt with, or nil to begin.
	After []byte
}

// Page is some consecutive records of a feed. Positions rise within a page.
type Page struct {
	// Schema starts with the key columns, as strings. The rest may differ from page to page,
	// where the source has no schema of its own.
	Schema record.Schema
	Batch
	// Locate names one of the page's positions for people, such as "movies row 812".
	Locate func(position int64) string
	// Time is that of the partition which the page is from, if any.
	Time time.Time
	// Watermark is what the scan's first answer stated, which a cache can make older than the Head's.
	Watermark Mark
	// Resume makes a later Scan go on after this page. It must be set on every page.
	Resume []byte
}
