package realtime

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"feeder/internal/kafka/message"
	"feeder/internal/kind/features"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
)

const logWholeRows = "set REPLICA IDENTITY FULL on the table; the next baseline that covers the change mends the sums"

// A change is what a database did to a row. The sums follow it, so that they stay those of the table.
type change struct {
	message.Decoded
	// at is when the database made it.
	at time.Time
	// id is the same when Debezium sends it again. It is empty if nothing but its place in the topic tells it from another.
	id string
	// logged says that the id has its position in the database's log.
	logged bool
	// mayRepeat marks a snapshot's row that an earlier message may have given, with nothing to tell.
	mayRepeat bool
}

func changeOf(decoded message.Decoded, row gjson.Result, r reading) *change {
	c := &change{Decoded: decoded, at: cmp.Or(decoded.Time, r.arrival)}
	position := decoded.Position()
	if c.logged = position != ""; !c.logged && decoded.Time.IsZero() {
		return c
	}
	// A snapshot or a bulk insert has one position for many rows.
	var rows uint64
	if !c.logged || !c.amends() {
		rows = hashColumns(row, hashColumns(decoded.Before, 0))
	}
	c.id = fmt.Sprint(decoded.Op, " ", position, decoded.Time.UnixNano(), " ", rows)
	return c
}

// hashColumns passes over the fields that flattening adds, some of which differ between deliveries.
func hashColumns(row gjson.Result, hash uint64) uint64 {
	for name, value := range row.ForEach {
		if !strings.HasPrefix(name.Str, "__") {
			hash = xxh3.HashStringSeed(value.Raw, hash)
		}
	}
	return hash
}

// amends reports whether the change may be one to a row that was there before. It may be called on nil.
func (c *change) amends() bool { return c != nil && c.Op != "c" && c.Op != "r" }

// beginRow lets an inserted row count once for each time that it is inserted, however often that is sent.
func (b *batch) beginRow(e *features.Event, r reading) {
	c := r.change
	if len(b.Pipeline.Realtime.ID) > 0 && c.id != "" || c.logged && c.Op == "c" {
		e.ID, e.Row, e.Begins, e.Logged = c.id, e.ID, true, c.logged && c.Op == "c"
	}
	e.Sent = r.arrival
	if c.Op == "r" {
		b.stampSnapshotRow(e, r)
	}
	switch {
	case b.view.Arrival != "":
	case c.Op == "r":
		// A snapshot has rows of every age, so its own time makes none of them late.
		e.Bucket.Arrival = e.Bucket.Event
	case c.Time.Sub(e.Time) > clockSlack:
		e.Bucket = b.amendedBucket(e.Time, c.at)
	}
}

// amendedBucket has one span for all the rows that every baseline has.
func (b *batch) amendedBucket(row, changed time.Time) catalog.Bucket {
	kept := b.plan.kept
	bucket := catalog.BucketOf(later(row, kept.Floor.Add(-kept.Bucket)), changed, kept.Bucket)
	bucket.Amends = true
	return bucket
}

// errUnplaced marks a row without a key or a time, which is in no sum.
var errUnplaced = errors.New("is missing or empty")

// share returns what one image of a row adds to the sums.
func (b *batch) share(r reading) (features.Event, error) {
	d := decoder{view: b.view, reading: r}
	e := features.Event{Sums: d.sums(), Arrival: r.change.at, Tag: d.tag}
	if d.err != nil || len(e.Sums) == 0 {
		return e, d.err
	}
	for _, path := range append([]string{d.timeField()}, d.KeyFrom...) {
		if !d.has(path) {
			return features.Event{}, fmt.Errorf("%s %w", path, errUnplaced)
		}
	}
	e.Key, e.Time = d.key(), d.time(d.timeField(), b.now)
	if id := b.Pipeline.Realtime.ID; len(id) > 0 {
		e.Row = d.joined(d.verbatim, id)
	}
	return e, d.err
}

// amendments returns the events that take back what a row added before a change, and add what it does now.
func (b *batch) amendments(r reading) ([]features.Event, error) {
	c, row := r.change, r.change.Records[0]
	summed := slices.IndexFunc(b.view.Sum, func(name string) bool { return lookup(row, b.view.Path(name)).Exists() })
	if len(b.view.Sum) == 0 || summed < 0 && !c.Before.Exists() {
		return nil, nil
	}
	unknown := func(why string) error {
		return fieldError{b.view.Path(b.view.Sum[max(summed, 0)]), "is summed, but " + why}
	}
	now, err := b.share(r)
	var then features.Event
	switch {
	case c.Deleted && c.MayHaveOnlyKey() && (err != nil || len(now.Sums) == 0):
		return nil, unknown("the delete does not show what the row added, as when PostgreSQL logs only its key; " + logWholeRows)
	case c.Deleted && errors.Is(err, errUnplaced):
		return nil, nil
	case c.Deleted:
		then, now = now, features.Event{}
	case c.Op == "":
		return nil, unknown("the flattened change does not say whether it is an insert or an update; " +
			"take ExtractNewRecordState off the connector, or set its add.fields=op; if Debezium did not write it, set envelope: none")
	case !c.Before.Exists():
		return nil, unknown("the update does not show what the row added before; send the change in its envelope, and " + logWholeRows)
	default:
		var unread error
		if then, unread = b.share(b.before(r)); unread != nil && !errors.Is(unread, errUnplaced) {
			return nil, fmt.Errorf("in the row before the update, %w", unread)
		}
		if errors.Is(err, errUnplaced) && len(then.Sums) > 0 {
			err = nil
		}
	}
	if err != nil {
		return nil, err
	}
	return b.replace(then, now, r)
}

// before returns the reading of the row that an update has replaced.
func (b *batch) before(r reading) reading {
	c := r.change
	r.get, r.verbatim = b.inStatedUnits(b.fields(c.Decoded, c.Before)), b.fields(message.Decoded{}, c.Before)
	return r
}

// replace returns the events that turn one share of a row into another.
func (b *batch) replace(then, now features.Event, r reading) (events []features.Event, err error) {
	c := r.change
	id := c.id
	if id == "" && c.Deleted && then.Row != "" {
		id = fmt.Sprint(then.Row, " ", then.Time.UnixNano())
	}
	id = cmp.Or(id, r.place())
	sameRow := then.Key == now.Key && then.Row == now.Row
	// A time that each update sets dates the change, and not the row.
	restamped := c.at.Sub(now.Time).Abs() <= clockSlack
	if sameRow && now.Row != "" && then.Time.Equal(now.Time) && !now.Time.Before(b.plan.kept.Floor) {
		// If the insert was missed, a snapshot will bring the row with this difference in it.
		now.Before, now.Stamp = then.Sums, b.stampOf(&now, c)
	}
	if sameRow && (then.Time.Equal(now.Time) || restamped) {
		now.Sums, err = difference(now.Sums, then.Sums)
		then.Sums = nil
	} else {
		then.Sums, err = difference(nil, then.Sums)
	}
	if err != nil {
		return nil, err
	}
	then.ID, then.Ends = "before "+id, !sameRow && then.Row != ""
	now.ID, now.Begins, now.Logged = "after "+id, !sameRow && now.Row != "", c.logged
	now.Sent = r.arrival
	for _, e := range []features.Event{then, now} {
		if len(e.Sums) > 0 {
			e.Bucket = b.amendedBucket(e.Time, c.at)
			events = append(events, e)
		}
	}
	return events, nil
}

// difference leaves out the columns that come to zero.
func difference(sums, less []features.Cell) ([]features.Cell, error) {
	for _, old := range less {
		i := slices.IndexFunc(sums, func(sum features.Cell) bool { return sum.Column == old.Column })
		if i < 0 {
			i, sums = len(sums), append(sums, features.Cell{Column: old.Column, Value: record.IntValue(0)})
		}
		var fits bool
		if sums[i].Value, fits = subtract(sums[i].Value, old.Value); !fits {
			return nil, fieldError{old.Column, "changes by more than its type can hold"}
		}
	}
	return slices.DeleteFunc(sums, func(sum features.Cell) bool { return sum.Value.Float() == 0 }), nil
}

func subtract(a, b record.Value) (_ record.Value, fits bool) {
	if a.Type() == record.Int64 && b.Type() == record.Int64 {
		n := a.Int() - b.Int()
		return record.IntValue(n), (n < a.Int()) == (b.Int() > 0)
	}
	f := a.Float() - b.Float()
	return record.FloatValue(f), !math.IsInf(f, 0)
}
