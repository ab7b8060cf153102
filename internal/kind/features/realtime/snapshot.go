package realtime

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kafka"
	"feeder/internal/kafka/consumer"
	"feeder/internal/kafka/message"
	"feeder/internal/kind/features"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
)

// These match the usual names of the columns that say when a row was last changed, and when it was inserted.
// An exchange and a credit are no updates.
var (
	updateTime = regexp.MustCompile(`(?i)updat|modif|(^|[^x])change|(^|[^r]|user)edit|(^|_)(upd|mtime)(_|$)`)
	insertTime = regexp.MustCompile(`(?i)creat|insert`)
)

func (w *Writer) identifiesEvents() bool {
	return len(w.Pipeline.Realtime.ID) > 0 || w.Pipeline.Realtime.Batch != ""
}

// An opening is the first message of a partition that the sums may have counted.
type opening struct {
	offset int64
	message.Decoded
}

// mayRepeat reports whether a message is a snapshot's row that has no id, and follows messages from before that snapshot.
// All the rows of one snapshot have one position in the database's log. So may those of two, if nothing changed between them.
// Rows with a primary key are then known by their content, and the others only by the time of their snapshot.
// An incremental snapshot has no position, and changes come between its rows.
func (b *batch) mayRepeat(ctx context.Context, topic *consumer.Topic, partition int32, m kafka.Message, row message.Decoded) (bool, error) {
	if row.Op != "r" || len(b.view.Sum) == 0 || b.identifiesEvents() {
		return false, nil
	}
	if b.opening == nil {
		first, err := b.readOpening(ctx, topic, partition)
		if err != nil {
			return false, err
		}
		b.opening = &first
	}
	sameSnapshot := b.opening.Op == "r" && b.opening.Position() == row.Position() && !row.IsIncrementalSnapshot()
	if len(m.Key) == 0 {
		sameSnapshot = sameSnapshot && b.opening.SourceTime().Equal(row.SourceTime())
	}
	return b.opening.offset < m.Offset && !sameSnapshot, nil
}

func (b *batch) readOpening(ctx context.Context, topic *consumer.Topic, partition int32) (first opening, err error) {
	if !b.plan.from.IsZero() {
		if first.offset, err = topic.Client.OffsetAt(ctx, topic.Name, partition, b.plan.from); err != nil {
			return first, err
		}
	}
	messages, err := topic.Client.Peek(ctx, topic.Name, partition, first.offset, 1)
	if err != nil || len(messages) == 0 {
		return first, err
	}
	first.offset = messages[0].Offset
	first.Decoded, err = topic.Decode(ctx, messages[0], nil)
	if fault.KindOf(err) == fault.BadInput {
		return first, nil
	}
	return first, err
}

// stampOf names a row as a snapshot would have it after the change: by its id and time or, if nothing identifies it, by its content.
func (b *batch) stampOf(e *features.Event, c *change) string {
	if b.identifiesEvents() {
		return fmt.Sprint(e.Row, " ", e.Time.UnixNano())
	}
	return fmt.Sprint(hashColumns(c.Records[0], 0))
}

// stampSnapshotRow lets the store know a row that an earlier change or snapshot has given.
func (b *batch) stampSnapshotRow(e *features.Event, r reading) {
	keyed := len(r.messageKey) > 0
	switch {
	case b.identifiesEvents():
		e.Stamp = b.stampOf(e, r.change)
	case keyed:
		e.Stamp = b.stampOf(e, r.change)
		e.Row, e.Begins = "snapshot "+e.Stamp, true
	case r.change.SourceTime().IsZero():
		// A second row with this content may or may not be the same one, so the store must say that it has met it.
		e.Row, e.Begins, e.Logged = "snapshot "+b.stampOf(e, r.change), true, true
	}
}

// restamping returns the event that tells the store of a change whose row a later snapshot would otherwise add again.
// That is an update of the row's time, or any change that only its content can be known by.
func (b *batch) restamping(r reading) []features.Event {
	c := r.change
	if c == nil || c.Deleted || c.Op == "r" {
		return nil
	}
	byContent := !b.identifiesEvents() && !c.logged && len(r.messageKey) > 0
	byTime := b.identifiesEvents() && c.Before.Exists()
	if !byContent && !byTime {
		return nil
	}
	e, err := b.share(r)
	if err != nil || len(e.Sums) == 0 {
		return nil
	}
	if byTime {
		d := decoder{view: b.view, reading: b.before(r)}
		if d.time(d.timeField(), b.now).Equal(e.Time) {
			return nil
		}
	}
	e.Stamp, e.Restamps = b.stampOf(&e, c), true
	e.ID, e.Bucket = e.Stamp, catalog.BucketOf(e.Time, e.Time, b.plan.kept.Bucket)
	return []features.Event{e}
}

// withholdSums takes the increments from a snapshot's row that may have been counted, and returns the reason.
func (b *batch) withholdSums(e *features.Event, r reading) error {
	c := r.change
	if c == nil || c.Op != "r" || len(e.Sums) == 0 || e.Time.Before(b.plan.kept.Floor) {
		return nil
	}
	const mend = "so it is not summed; if it was not, the next baseline that has it mends the sums"
	switch {
	case c.mayRepeat:
		e.Sums = nil
		return fault.BadInput.Errorf("the row is from a snapshot that follows earlier changes, "+
			"and without realtime.id nothing tells whether it was counted, %s", mend)
	case updateTime.MatchString(b.view.Time) && !b.insertedAt(e.Time, r):
		e.Sums = nil
		return fault.BadInput.Errorf("the row is from a snapshot, and %s may be the time of an update, which does not tell "+
			"whether the row was counted or in the baseline, %s; set realtime.time to a column that no update changes", b.view.Time, mend)
	}
	return nil
}

// insertedAt reports whether some column shows that the row was inserted in the bucket of t.
func (b *batch) insertedAt(t time.Time, r reading) bool {
	span := b.plan.kept.Bucket
	for name := range r.change.Records[0].ForEach {
		if !insertTime.MatchString(name.Str) {
			continue
		}
		inserted, err := r.get(name.Str, record.Timestamp)
		if err == nil && inserted.Time().Truncate(span).Equal(t.Truncate(span)) {
			return true
		}
	}
	return false
}
