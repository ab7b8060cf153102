package features

import (
	"context"
	"slices"
	"time"

	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
)

// RealtimeStore holds what events have changed. It belongs to no version: each version says
// which part of it a read takes. As in a Store, every call may be repeated or arrive late.
type RealtimeStore interface {
	RealtimeView
	TrailStore

	// Adopt records how events are read for the versions that do not say, as catalog.Catalog.Adopt does.
	Adopt(ctx context.Context, reading spec.Reading) error
	// RealtimeUpdate applies events, each atomically, and returns an outcome for each.
	// The result does not depend on the order of events, nor on how often one is applied, but for
	// a float sum's last digits, and for two deliveries of one id that differ: the first to be applied counts,
	// with the earliest arrival of any. Order also matters to an event that withdraws, and to a row that begins twice.
	RealtimeUpdate(ctx context.Context, events []Event) ([]Outcome, error)
	// Progress returns how far each part of the source has been applied.
	Progress(ctx context.Context) (map[string]Progress, error)
	// SaveProgress stores one part's progress, and forgets the parts named in drop.
	SaveProgress(ctx context.Context, part string, p Progress, drop ...string) error
	// RaiseFloor moves the catalog's floor up to what its versions still need, and the horizon
	// up to the given time or, if that is zero, to where the versions put it.
	RaiseFloor(ctx context.Context, horizon time.Time) (catalog.Increments, error)
	// Sweep deletes some of what is below the floor or has expired. It starts with an
	// empty cursor, and is called again with the one that it returns until that is empty.
	Sweep(ctx context.Context, cursor string) (next string, err error)
	// CountEvents returns how many events with increments each bucket has had, as the live version reads them.
	CountEvents(ctx context.Context) ([]BucketCount, error)
}

// RealtimeView is the part of a RealtimeStore that readers need.
type RealtimeView interface {
	// ReadRealtime returns what is held for each key, with the named recent columns.
	ReadRealtime(ctx context.Context, keys, recent []string) (Changes, error)
}

// Event is one change to an entity.
type Event struct {
	Key string
	// ID, with Key, is the same for two deliveries of the event.
	ID   string
	Time time.Time
	// Arrival and then Sequence order events of one Time.
	Arrival  time.Time
	Sequence int64
	// Bucket is where its increments go.
	Bucket catalog.Bucket
	// Tag is that of the versions whose reading made the event. Its columns have their stored names.
	Tag string
	// Sums hold numbers. A null in Latest clears its column.
	Sums, Latest []Cell
	Recent       []Sighting
	// Row names the table's row that the sums stand for, if Begins or Ends is set. The sums of an event
	// that begins a row are a repeat, whatever its ID, unless the row is new or has ended.
	Row          string
	Begins, Ends bool
	// Logged says that the ID is a place in the database's log, so two such events that begin one row are not repeats.
	Logged bool
	// Sent is when its message was written. Nor is a snapshot's row a repeat of a logged event that was sent after it.
	Sent time.Time
	// Stamp names a row with its present Time. The sums of an event that Restamps only record the Stamp, for their columns,
	// and those of any other event with that Stamp are then a repeat.
	Stamp    string
	Restamps bool
	// Before has what the Row added before an update whose Sums are the difference. If the Row has not begun,
	// an event with the same Stamp that was Sent later adds the earliest Before in place of its own Sums.
	Before []Cell
	// Withdraws makes the event remove, and not set, those of its Latest and Recent that are held with its Time.
	Withdraws bool
}

// Cell is a value of a column.
type Cell struct {
	Column string
	Value  record.Value
}

// Sighting is a value for a recent column, which keeps Max.
type Sighting struct {
	Column, Value string
	Max           int
	// Row names the table's row that has the value, if any. A value that is withdrawn goes back to the newest other row that has it.
	// An event is passed over if one that was Sent later has set or withdrawn the same row's value.
	Row string
}

// Outcome is what became of an event.
type Outcome byte

const (
	// Applied means that it changed something.
	Applied Outcome = 'a'
	// Repeated means that it had been applied before.
	Repeated Outcome = 'r'
	// Superseded means that newer events stand in its place.
	Superseded Outcome = 's'
	// BeyondHorizon means that its increments were left out, as its id may have been forgotten. The rest of it was applied.
	BeyondHorizon Outcome = 'h'
	// Overflowed means that an increment was left out, as its sum would not fit.
	Overflowed Outcome = 'o'
	// BegunTwice means that an increment was left out, as another logged event has begun its row. It counts if it is
	// applied again once the row has ended.
	BegunTwice Outcome = 't'
)

// Changes is the answer to one ReadRealtime.
type Changes struct {
	Entities []Changed
	// Watermark is the event time that the source has been applied up to, or zero.
	Watermark time.Time
	// Columns has each distinct Progress.Columns of the parts that give the watermark.
	Columns [][]string
}

// NewChanges returns room for so many entities, with what the parts' progress says.
func NewChanges(entities int, parts map[string]Progress) Changes {
	changes := Changes{Entities: make([]Changed, entities), Watermark: Watermark(parts)}
	for _, p := range parts {
		listed := slices.ContainsFunc(changes.Columns, func(columns []string) bool { return slices.Equal(columns, p.Columns) })
		if !listed && len(p.Columns) > 0 {
			changes.Columns = append(changes.Columns, p.Columns)
		}
	}
	return changes
}

// watermarkOf is zero for a version with a column that some part has not begun to be read for.
func (c Changes) watermarkOf(b *catalog.Boundary) time.Time {
	for _, column := range Columns(b.AsStored()) {
		if slices.ContainsFunc(c.Columns, func(written []string) bool { return !slices.Contains(written, column) }) {
			return time.Time{}
		}
	}
	return c.Watermark
}

// Changed is what events have left for one key.
type Changed struct {
	Increments []Increment
	Latest     []Timed
	// Recent has each column's values, as strings, newest first.
	Recent []Timed
}

// Increment is the total of one column's deltas in one bucket.
type Increment struct {
	Cell
	Bucket catalog.Bucket
}

// Timed is a value and the time of its event.
type Timed struct {
	Cell
	Time time.Time
}

// BucketCount is the number of events in a bucket.
type BucketCount struct {
	Bucket catalog.Bucket
	Events int64
}

// Progress is how far one Kafka partition or one folder has been applied.
type Progress struct {
	// Offset is the first that some column lacks. For a folder it is the offset of the mark that vouches for it.
	Offset int64 `json:"offset,omitempty"`
	// Head is where new messages are being read, while older ones are read again from Offset.
	Head int64 `json:"head,omitempty"`
	// TopicID is that of the topic which the offsets belong to. It is empty if that is not known.
	TopicID string `json:"topic_id,omitempty"`
	// Stamp is that of the folder as it was read.
	Stamp string `json:"stamp,omitempty"`
	// Epoch is that of the marks which say how much of this progress the store has kept. Without one, it has kept all.
	Epoch string `json:"epoch,omitempty"`
	// Columns are those that were being written. One that is not among them needs the source read again.
	Columns []string `json:"columns"`
	// Gap is set while a partition cannot be read on for lack of its oldest messages.
	Gap Gap `json:"gap,omitzero"`
	// Newest is the latest event time so far, and Behind says that more was waiting.
	Newest time.Time `json:"newest,omitzero"`
	Behind bool      `json:"behind,omitempty"`
}

// Columns names columns as progress and marks do.
func Columns(s spec.Served) []string {
	var names []string
	for _, name := range s.Sum {
		names = append(names, "sum "+name+" from "+s.Path(name))
	}
	for _, name := range s.Latest {
		names = append(names, "latest "+name+" from "+s.Path(name))
	}
	for _, r := range s.Recent {
		names = append(names, "recent "+r.Name+" from "+r.From)
	}
	return names
}

// Gap says that a partition began at Oldest at a time, so all that it has lost is from before then.
type Gap struct {
	Oldest int64     `json:"oldest"`
	Seen   time.Time `json:"seen"`
}

// Watermark is the newest time of the part that is furthest behind or, if none is behind, of any.
func Watermark(parts map[string]Progress) time.Time {
	var newest time.Time
	for _, p := range parts {
		if p.Newest.After(newest) {
			newest = p.Newest
		}
	}
	for _, p := range parts {
		if p.Behind && p.Newest.Before(newest) {
			newest = p.Newest
		}
	}
	return newest
}

// Sweep is where the sweeping of events stands.
type Sweep struct {
	// At is when the last sweep ended, and Floor is the floor as it was when the last began.
	At    time.Time `redis:"at"`
	Floor time.Time `redis:"floor"`
	// Cursor is set while one is unfinished.
	Cursor string `redis:"cursor"`
}
