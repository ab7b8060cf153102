package realtime

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/zeebo/xxh3"

	"feeder/internal/catalog"
	"feeder/internal/features"
	"feeder/internal/record"
)

// clockSlack is how far ahead of this machine's a producer's clock may be.
const clockSlack = 5 * time.Minute

// earliestEvent keeps a zero that stands for no time from passing as one.
var earliestEvent = time.Date(1971, time.January, 1, 0, 0, 0, 0, time.UTC)

// errIrrelevant marks a record that has none of the pipeline's columns.
var errIrrelevant = errors.New("it has no real-time column")

// A reading is one record of either source.
type reading struct {
	// get returns the field at a path as the given type, or as it comes if that is Unknown. A missing one is null.
	get     func(path string, as record.Type) (record.Value, error)
	arrival time.Time
	// place names the message or the partition, and nth counts the records in it that have had the same key and time.
	place func() string
	nth   func(key string, at time.Time) int
	// sequence orders events of one time and arrival.
	sequence int64
	// image says that the record is a whole row, whose nulls clear their columns.
	image bool
	// deletedAt is set if the row was deleted.
	deletedAt time.Time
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
	*Writer
	plan *plan
	reading
	err error
}

func (w *Writer) decode(p *plan, r reading, now time.Time) (features.Event, error) {
	d, settings := decoder{Writer: w, plan: p, reading: r}, &w.Pipeline.Realtime
	e := features.Event{Arrival: r.arrival, Sequence: r.sequence}
	e.Key = d.joined(w.Pipeline.Key, settings.Mapping.Path)
	if len(e.Key) > record.MaxKeyBytes {
		d.fail(settings.Mapping.Path(w.Pipeline.Key[0]), fmt.Sprintf("has %d bytes, and the limit is %d", len(e.Key), record.MaxKeyBytes))
	}
	if r.deletedAt.IsZero() {
		e.Time = d.time(settings.Time, now)
		if settings.Arrival != "" {
			e.Arrival = d.time(settings.Arrival, now)
		}
	} else {
		// The image of a deleted row may have nothing but its key.
		last, _ := r.get(settings.Time, record.Timestamp)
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
	if d.columns(&e); d.err == nil && len(e.Sums)+len(e.Latest)+len(e.Recent) == 0 {
		return e, errIrrelevant
	} else if unplaced != nil {
		return e, unplaced
	}
	asIs := func(path string) string { return path }
	switch {
	case len(settings.ID) > 0 && len(e.Sums) > 0:
		e.ID = d.joined(settings.ID, asIs)
	case settings.Batch != "" && len(e.Sums) > 0:
		e.ID = fmt.Sprint(e.Time.UnixNano(), " ", nth, " ", d.joined([]string{settings.Batch}, asIs))
	default:
		e.ID = fmt.Sprint(e.Time.UnixNano(), " ", nth, " ", r.place())
	}
	e.Bucket = catalog.BucketOf(e.Time, e.Arrival, p.kept.Bucket)
	return e, d.err
}

func (d *decoder) columns(e *features.Event) {
	path, deleted := d.plan.Path, !d.deletedAt.IsZero()
	for _, name := range d.plan.Latest {
		var v record.Value
		if !deleted {
			v = d.value(path(name), d.plan.typeOf(name))
		}
		if !v.IsNull() || d.image || deleted {
			e.Latest = append(e.Latest, features.Cell{Column: name, Value: v})
		}
	}
	if deleted {
		return
	}
	for _, name := range d.plan.Sum {
		if delta := d.delta(path(name), d.plan.typeOf(name)); !delta.IsNull() {
			e.Sums = append(e.Sums, features.Cell{Column: name, Value: delta})
		}
	}
	for _, r := range d.plan.Recent {
		v := d.value(r.From, d.plan.typeOf(r.Name).Elem())
		if v, err := record.Convert(v, record.String, d.zone); err != nil {
			d.fail(r.From, err.Error())
		} else if len(v.Text()) > record.MaxKeyBytes {
			d.fail(r.From, fmt.Sprintf("has %d bytes, and the limit is %d", len(v.Text()), record.MaxKeyBytes))
		} else if v.Text() != "" {
			e.Recent = append(e.Recent, features.Sighting{Column: r.Name, Value: v.Text(), Max: r.Max})
		}
	}
}

func (d *decoder) fail(path, problem string) {
	if d.err == nil {
		d.err = fieldError{path, problem}
	}
}

func (d *decoder) value(path string, as record.Type) record.Value {
	v, err := d.get(path, as)
	if err != nil {
		d.fail(path, err.Error())
	}
	return v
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

func (d *decoder) joined(fields []string, path func(string) string) string {
	parts := make([]string, len(fields))
	for i, field := range fields {
		if parts[i] = d.value(path(field), record.String).Text(); parts[i] == "" {
			d.fail(path(field), "is missing or empty")
		}
	}
	return record.JoinKey(parts)
}

func (d *decoder) time(path string, now time.Time) time.Time {
	v := d.value(path, record.Timestamp)
	switch {
	case v.IsNull():
		d.fail(path, "is missing or empty")
	case v.Time().After(now.Add(clockSlack)):
		d.fail(path, v.String()+" is in the future")
	case v.Time().Before(earliestEvent):
		d.fail(path, v.String()+" is before 1971")
	}
	return v.Time()
}
