package realtime

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"feeder/internal/kafka/message"
	"feeder/internal/kind/features"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
)

// clockSlack is how far ahead of this machine's a producer's clock may be.
const clockSlack = 5 * time.Minute

// earliestEvent keeps a zero that stands for no time from passing as one.
var earliestEvent = time.Date(1971, time.January, 1, 0, 0, 0, 0, time.UTC)

// errIrrelevant marks a record that has none of the pipeline's columns.
var errIrrelevant = errors.New("it has no real-time column")

type getter = func(path string, as record.Type) (record.Value, error)

// A reading is one record of either source.
type reading struct {
	// get returns the field at a path as the given type, or as it comes if that is Unknown. A missing one is null.
	get getter
	// verbatim is get for fields that only tell one event from another, and so need no meaning.
	verbatim getter
	arrival  time.Time
	// place names the message or the partition, and nth counts the records in it that have had the same key and time.
	place func() string
	nth   func(key string, at time.Time) int
	// sequence orders events of one time and arrival.
	sequence int64
	// image says that the record is a whole row, whose nulls clear their columns.
	image bool
	// deletedAt is set if the row was deleted.
	deletedAt time.Time
	// messageKey is that of an image's message, which is the row's primary key. It is empty if the table has none.
	messageKey []byte
	// change is set for Debezium's records.
	change *change
}

// counter returns a reading's nth, for the records of one message or partition.
func counter() func(key string, at time.Time) int {
	var seen map[uint64]int
	return func(key string, at time.Time) int {
		if seen == nil {
			seen = map[uint64]int{}
		}
		hash := xxh3.HashStringSeed(key, uint64(at.UnixNano()))
		seen[hash]++
		return seen[hash]
	}
}

// A fieldError is a fault in one field of a record.
type fieldError struct{ path, problem string }

func (e fieldError) Error() string { return e.path + " " + e.problem }

// A decoder turns readings into events. It notes its first error, so that callers check once.
type decoder struct {
	*view
	reading
	err error
}

func (b *batch) decode(r reading) (features.Event, error) {
	d, settings, now := decoder{view: b.view, reading: r}, &b.Pipeline.Realtime, b.now
	e := features.Event{Key: d.key(), Arrival: r.arrival, Sequence: r.sequence, Tag: d.tag}
	if r.deletedAt.IsZero() {
		e.Time = d.time(d.timeField(), now)
		if d.Arrival != "" {
			e.Arrival = d.time(d.Arrival, now)
		}
	} else {
		// The image of a deleted row may have nothing but its key.
		last, _ := r.get(d.timeField(), record.Timestamp)
		if e.Time = r.deletedAt; !last.IsNull() && last.Time().After(e.Time) && last.Time().Before(now.Add(clockSlack)) {
			e.Time = last.Time()
		}
	}
	// A record is counted whatever else it holds, so that mending it, or adding a column, renumbers no other.
	unplaced, nth := d.err, 0
	if unplaced == nil && len(settings.ID) == 0 {
		nth = r.nth(e.Key, e.Time)
	}
	d.err = nil
	d.fill(&e)
	if d.err == nil && len(e.Sums)+len(e.Latest)+len(e.Recent) == 0 {
		return e, errIrrelevant
	} else if unplaced != nil {
		return e, unplaced
	}
	switch {
	case len(settings.ID) > 0 && len(e.Sums) > 0:
		e.ID = d.joined(d.verbatim, settings.ID)
	case settings.Batch != "" && len(e.Sums) > 0:
		e.ID = fmt.Sprint(e.Time.UnixNano(), " ", nth, " ", d.joined(d.verbatim, []string{settings.Batch}))
	default:
		e.ID = fmt.Sprint(e.Time.UnixNano(), " ", nth, " ", r.place())
	}
	e.Bucket = catalog.BucketOf(e.Time, e.Arrival, b.plan.kept.Bucket)
	if r.change != nil && len(e.Sums) > 0 {
		b.beginRow(&e, r)
	}
	b.nameRow(&e, r)
	return e, d.err
}

func (d *decoder) key() string {
	key := d.joined(d.get, d.KeyFrom)
	if len(key) > record.MaxKeyBytes {
		d.fail(d.KeyFrom[0], fmt.Sprintf("has %d bytes, and the limit is %d", len(key), record.MaxKeyBytes))
	}
	return key
}

// timeField returns the view's own, unless the record lacks that and has another version's. So renaming the field loses no event.
func (d *decoder) timeField() string {
	if len(d.otherTimes) == 0 || d.has(d.Time) {
		return d.Time
	}
	if i := slices.IndexFunc(d.otherTimes, d.has); i >= 0 {
		return d.otherTimes[i]
	}
	return d.Time
}

func (d *decoder) has(path string) bool {
	v, err := d.get(path, record.Unknown)
	return err != nil || !v.IsNull()
}

func (d *decoder) fill(e *features.Event) {
	deleted := !d.deletedAt.IsZero()
	for _, name := range d.Latest {
		var v record.Value
		changed := true
		if !deleted {
			v, changed = d.updated(d.Path(name), d.types[name])
		}
		if changed && (!v.IsNull() || d.image || deleted) {
			e.Latest = append(e.Latest, features.Cell{Column: name, Value: v})
		}
	}
	if deleted {
		return
	}
	if !d.change.amends() {
		e.Sums = d.sums()
	}
	e.Recent = d.sightings()
}

func (d *decoder) sightings() (seen []features.Sighting) {
	for _, r := range d.Recent {
		v, _ := d.updated(r.From, d.types[r.Name].Elem())
		if v, err := record.Convert(v, record.String, d.zone); err != nil {
			d.fail(r.From, err.Error())
		} else if len(v.Text()) > record.MaxKeyBytes {
			d.fail(r.From, fmt.Sprintf("has %d bytes, and the limit is %d", len(v.Text()), record.MaxKeyBytes))
		} else if v.Text() != "" {
			seen = append(seen, features.Sighting{Column: r.Name, Value: v.Text(), Max: r.Max})
		}
	}
	return seen
}

func (d *decoder) sums() (sums []features.Cell) {
	for _, name := range d.Sum {
		if delta := d.delta(d.Path(name), d.types[name]); !delta.IsNull() {
			sums = append(sums, features.Cell{Column: name, Value: delta})
		}
	}
	return sums
}

func (d *decoder) fail(path, problem string) {
	if d.err == nil {
		d.err = fieldError{path, problem}
	}
}

// updated returns a field, and reports false for one that the record has left out because it is as it was.
func (d *decoder) updated(path string, as record.Type) (_ record.Value, changed bool) {
	v, err := d.get(path, as)
	if errors.Is(err, message.ErrUnchanged) {
		return record.Value{}, false
	}
	if err != nil {
		d.fail(path, err.Error())
	}
	return v, true
}

// delta returns null for one that adds nothing. In a column with no type, a whole number stays exact.
func (d *decoder) delta(path string, as record.Type) record.Value {
	v, err := d.get(path, record.Int64)
	if as == record.Float || err != nil && as != record.Int64 {
		v, err = d.get(path, record.Float)
	}
	switch {
	case err != nil:
		d.fail(path, err.Error())
	case math.IsInf(v.Float(), 0):
		d.fail(path, "is infinite")
	case !v.IsNaN() && v.Float() != 0:
		return v
	}
	return record.Value{}
}

func (d *decoder) joined(get getter, fields []string) string {
	parts := make([]string, len(fields))
	for i, field := range fields {
		v, err := get(field, record.String)
		parts[i] = v.Text()
		if err != nil {
			d.fail(field, err.Error())
		} else if parts[i] == "" {
			d.fail(field, "is missing or empty")
		}
	}
	return record.JoinKey(parts)
}

func (d *decoder) time(path string, now time.Time) time.Time {
	v, err := d.get(path, record.Timestamp)
	switch {
	case err != nil:
		d.fail(path, err.Error())
	case v.IsNull():
		d.fail(path, "is missing or empty")
	case v.Time().After(now.Add(clockSlack)):
		d.fail(path, v.String()+" is in the future")
	case v.Time().Before(earliestEvent):
		d.fail(path, v.String()+" is before 1971")
	}
	return v.Time()
}
