// Package source is the contract between the runs and the drivers, which read the places that data comes from. Every driver is a Feed.
package source

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"feeder/internal/fault"
	"feeder/internal/record"
)

// Source is one pipeline's input. A run calls Find, Digest and Plan once, then Open
// for each shard, concurrently and from any worker, and last Verify. Any call may be
// repeated. An error with a fault.Kind ends the run; any other is retried.
type Source interface {
	// Find returns the newest ready input, without reading its data. A scheduled run
	// passes its time as due, and is then given only an input that this time implies,
	// or a newer one. While there is none, the error's kind is fault.NotReady.
	Find(ctx context.Context, due time.Time) (Input, error)

	// FindPartition returns the partition for the time that name gives, such as 2026-03-01. The error's kind
	// is fault.NotReady if it is missing or not ready, and fault.Config if the source has no partitions.
	FindPartition(ctx context.Context, name string) (Input, error)

	// Digest hashes the input's data. Names, times and the manifest do not count.
	Digest(ctx context.Context, in Input, progress Progress) (string, error)

	// Plan settles the schema and splits the input into shards.
	Plan(ctx context.Context, in Input, want Want, progress Progress) (Plan, error)

	// Opener does once what all of a plan's shards need, which for many parts is most of the work. It reads nothing.
	Opener(plan Plan) (Opener, error)

	// Verify fails with fault.BadInput if the input is no longer as Find saw it.
	Verify(ctx context.Context, in Input) error
}

// Progress is told how many more bytes a long call has got through.
type Progress func(bytes int64)

// Reader streams one shard. It is used by one goroutine at a time.
type Reader interface {
	// Read replaces the batch's content with the next records, reusing its memory, and
	// returns io.EOF with an empty batch after the last. It returns io.EOF only if the
	// whole shard was read from data that had not changed: a broken read is an error.
	Read(ctx context.Context, batch *Batch) error
	Close() error
}

// Batch is a run of consecutive records: those that could be read, and those that could not.
type Batch struct {
	// Rows hold one value per column of the plan's schema, each null or of the column's
	// type. Key is left empty. Values are immutable and may be kept; the slices may not.
	Rows    []record.Row
	Rejects []Reject
	// Filtered are the rows that the pipeline's `where` leaves out. Only their keys, cursor and deletion flag are of use.
	Filtered []record.Row
	// Cells backs the rows' Values.
	Cells []record.Value
}

// Len returns how many records the batch has.
func (b *Batch) Len() int { return len(b.Rows) + len(b.Rejects) + len(b.Filtered) }

// SortRejects puts the rejects back in source order, after rows have joined them.
func (b *Batch) SortRejects() {
	slices.SortFunc(b.Rejects, func(x, y Reject) int { return cmp.Compare(x.Position, y.Position) })
}

// Reject is a record that could not be read.
type Reject struct {
	Position int64
	// Key has the record's key columns, if they could be read.
	Key    []string
	Column string // empty where the fault is not in one column
	Reason string // such as: age "n/a!" is not an integer
	Record string // the record as the source has it, cut to MaxExcerpt bytes

	// Values are a row's, if the fault lies in single cells. Unread names those cells' columns, which are null.
	// With them, a sync can tell that a row is deleted whatever else it holds.
	Values []record.Value `json:"-"`
	Unread []string       `json:"-"`
	// Filtered says that `where` leaves the record out, by cells that could be read.
	Filtered bool `json:"-"`
}

// Blame notes that a column's cell could not be read. The first such cell gives the reason.
func (r *Reject) Blame(column string, err error) {
	if r.Reason == "" {
		r.Column, r.Reason = column, column+" "+err.Error()
	}
	r.Unread = append(r.Unread, column)
}

// Keep copies the record's cells, which are those of schema, unless its fault lies in none of them.
func (r *Reject) Keep(schema record.Schema, values []record.Value) {
	if len(r.Unread) == 0 {
		return
	}
	r.Values = slices.Clone(values)
	for _, column := range r.Unread {
		if i := schema.Index(column); i >= 0 {
			r.Values[i] = record.Value{}
		}
	}
}

// KeyOf returns a copy of a record's key columns as a Reject's Key, or nil if any is null.
func KeyOf(cells []record.Value) []string {
	var key []string
	for _, cell := range cells {
		if cell.IsNull() {
			return nil
		}
		key = append(key, strings.Clone(cell.Text()))
	}
	return key
}

// MaxExcerpt bounds Reject.Record.
const MaxExcerpt = 2048

// Excerpt returns a row that was read, and then found wanting, as a Reject's Record.
func Excerpt(schema record.Schema, values []record.Value) string {
	text := schema.AppendJSON(nil, values)
	return strings.ToValidUTF8(string(text[:min(len(text), MaxExcerpt)]), "")
}

// Input is one complete, ready set of data.
type Input struct {
	// Name is the file, directory or partition, as messages show it.
	Name string `json:"name"`
	// Path is where the source finds the input again.
	Path  string `json:"path,omitempty"`
	Parts []Part `json:"parts"`
	// Stamp is cheap to take and changes whenever the data may have.
	Stamp string `json:"stamp"`
	// ReadyAt is when upstream finished writing.
	ReadyAt time.Time `json:"ready_at,omitzero"`
	// Partition is the time in the partition's name.
	Partition time.Time `json:"partition,omitzero"`
	// Covers is the exclusive end of what the data covers, by the manifest or else
	// the partition. It is zero if neither says, or if it is to come from a column.
	Covers   time.Time `json:"covers,omitzero"`
	Manifest Manifest  `json:"manifest,omitzero"`
	// Warnings name the newer partitions that were passed over, as they are not ready.
	Warnings []string `json:"-"`
}

// Manifest is what upstream states about its output in _MANIFEST.json.
type Manifest struct {
	CoversUntil  time.Time `json:"covers_until,omitzero"`
	ArrivedUntil time.Time `json:"arrived_until,omitzero"`
	Rows         *int64    `json:"rows,omitempty"`
	Space        string    `json:"space,omitempty"`
}

// Part is one file of an input.
type Part struct {
	Path  string `json:"path"`
	Size  int64  `json:"size"`
	Stamp string `json:"stamp"`
}

// Want is what a pipeline asks of its source's columns.
type Want struct {
	// Key columns must exist. They come first in the schema, in this order, as strings.
	Key []string
	// ForeignKeys are string columns that name the records of other pipelines. A text file reads them as it does keys.
	ForeignKeys []string
	// Select, if set, names the only other columns to read. They must exist.
	Select []string
	// Also names columns that must exist where all are read, and that a source may have only if asked.
	Also []string
	// Optional names columns that an API may leave out of every record.
	Optional []string
	// Rare names columns that it may leave out too, unless it has one of nearly that name.
	Rare []string
	// Loose lets Select name columns that the source lacks, and reads a JSON number such as 7.0 as 7.
	Loose bool
	// Declared columns must exist and take these types. A value that does not fit is rejected.
	Declared map[string]record.Type
	// Held are the live version's types. They apply to undeclared columns wherever the
	// source has no types of its own, or has numbers that may convert exactly.
	Held map[string]record.Type
}

// An Opener reads one of its plan's shards from its start.
type Opener func(ctx context.Context, shard int) (Reader, error)

// futureSlack allows for any time zone, and for a partition named after the day that it is meant for.
const futureSlack = 48 * time.Hour

// RefuseFuture stops an input that would make every later one look older, and the data look fresh for good.
func (in Input) RefuseFuture(now time.Time) error {
	const stated = "%s: the manifest's %s, %s, is in the future; correct the manifest"
	limit := now.Add(futureSlack)
	switch {
	case in.Partition.After(limit):
		return fault.Refused.Errorf("%s is dated in the future, and hides every real partition; remove it", in.Name)
	case in.Manifest.CoversUntil.After(limit):
		return fault.Refused.Errorf(stated, in.Name, "covers_until", in.Manifest.CoversUntil.Format(time.RFC3339))
	case in.Manifest.ArrivedUntil.After(limit):
		return fault.Refused.Errorf(stated, in.Name, "arrived_until", in.Manifest.ArrivedUntil.Format(time.RFC3339))
	}
	return nil
}

// NoPartitions is the error for asking a source that has no partitions for one.
func NoPartitions(name string) error {
	return fault.Config.Errorf("%s has no partitions to choose from; "+
		"leave out --partition, which needs a source such as `file: lake/users/dt=*`", name)
}
