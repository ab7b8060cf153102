package realtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"feeder/internal/kafka/consumer"
	"feeder/internal/kind/features"
	"feeder/internal/run/catalog"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

const (
	// writeEvents is how many go to the store at once, and writesPerSecond how finely a rate is paced.
	writeEvents     = 4096
	writesPerSecond = 20
)

// Writer applies one pipeline's events. It is safe for concurrent use.
type Writer struct {
	Pipeline spec.Pipeline
	Store    features.Store
	// Ledger is the pipeline's real-time one.
	Ledger Ledger

	// keyZone is the baseline's, in which a date in a key starts.
	keyZone *time.Location
	limiter *rate.Limiter
	plan    atomic.Pointer[plan]

	tombstones consumer.Tombstones
}

// NewWriter makes no call.
func NewWriter(p spec.Pipeline, store features.Store, l Ledger) (*Writer, error) {
	w := &Writer{Pipeline: p, Store: store, Ledger: l, limiter: rate.NewLimiter(rate.Inf, writeEvents)}
	if limit := p.Realtime.Rate; limit > 0 {
		w.limiter = rate.NewLimiter(rate.Limit(limit), min(max(limit/writesPerSecond, 1), writeEvents))
	}
	_, err := p.Realtime.Source.Location()
	if err == nil {
		w.keyZone, err = p.Source.Location()
	}
	return w, err
}

// errLostWrites is worth a retry, which reads again what was lost.
var errLostWrites = errors.New("the store has lost writes, as in a failover, so some events must be applied again")

// setMark fails with errLostWrites unless the store has all that was written on the trail.
func (w *Writer) setMark(ctx context.Context, trail features.Trail, mark features.Mark) error {
	whole, err := w.Store.Checkpoint(ctx, trail, mark)
	if err == nil && !whole {
		return errLostWrites
	}
	return err
}

// A batch is records on their way to the store, as one view reads them. Each ends in one of its counts.
type batch struct {
	*Writer
	plan    *plan
	view    *view
	trail   *features.Trail
	now     time.Time
	events  []features.Event
	origins []origin
	// outcomes has one for each event that has been written.
	outcomes []features.Outcome
	// opening is read for the first row of a snapshot that needs it.
	opening *opening
	tally
}

// A tally says what became of some records.
type tally struct {
	letters []dlq.StreamLetter
	counts  receipt.Counts
	// newest is the latest time of a valid event.
	newest time.Time
}

// An origin makes the dead letter of a record, but for its reason. It is called only if there is to be one.
// It is nil for an event that only keeps the store's memory of a row, which is in no count.
type origin func() dlq.StreamLetter

func (w *Writer) newBatch(p *plan, v *view, trail *features.Trail) *batch {
	return &batch{Writer: w, plan: p, view: v, trail: trail, now: time.Now()}
}

func (b *batch) add(r reading, from origin) {
	r.get = b.inStatedUnits(r.get)
	e, err := b.decode(r)
	var (
		amendments []features.Event
		unknown    error
	)
	if r.change.amends() {
		amendments, unknown = b.amendments(r)
	} else if err == nil {
		unknown = b.withholdSums(&e, r)
	}
	if unknown != nil && err == nil && len(e.Latest)+len(e.Recent) == 0 {
		err = errIrrelevant
	}
	if !r.deletedAt.IsZero() {
		withdrawal, unlisted := b.withdrawal(r)
		amendments, unknown = append(amendments, withdrawal...), cmp.Or(unknown, unlisted)
	}
	if !errors.Is(err, errIrrelevant) || len(amendments) == 0 && unknown == nil {
		b.take(e, err, from)
	}
	if unknown != nil {
		b.take(e, unknown, from)
	}
	for _, amendment := range amendments {
		b.take(amendment, nil, from)
	}
	notes := b.restamping(r)
	if err == nil {
		notes = append(notes, b.renaming(e, r)...)
	}
	for _, note := range notes {
		b.events, b.origins = append(b.events, note), append(b.origins, nil)
	}
}

// take counts an event, or the error that came in its place.
func (b *batch) take(e features.Event, err error, from origin) {
	b.counts.Read++
	switch {
	case errors.Is(err, errIrrelevant):
		b.counts.Filtered++
	case err != nil:
		field, _ := errors.AsType[fieldError](err)
		b.setAside(from, e.Key, field.path, err.Error())
	default:
		b.events, b.origins = append(b.events, e), append(b.origins, from)
		b.newest = later(b.newest, e.Time.UTC())
	}
}

// reject takes a record that could not be read at all.
func (b *batch) reject(from origin, reason string) {
	b.counts.Read++
	b.setAside(from, "", "", reason)
}

func (b *batch) setAside(from origin, key, column, reason string) {
	b.counts.DeadLettered++
	if b.view.past {
		return
	}
	letter := from()
	letter.Key, letter.Column, letter.Reason = key, column, reason
	// The records of one message share its letter.
	if last := len(b.letters) - 1; last >= 0 && b.letters[last].Place == letter.Place {
		b.letters[last].Reason = fmt.Sprintf("%.1000s", b.letters[last].Reason+"; "+reason)
	} else {
		b.letters = append(b.letters, letter)
	}
}

// write returns once every record is applied or set aside. A batch is written once.
func (b *batch) write(ctx context.Context) error {
	misspelt, err := b.misspeltKeys(ctx)
	if err != nil {
		return err
	}
	done := 0
	for events := range slices.Chunk(b.events, b.limiter.Burst()) {
		if err := b.limiter.WaitN(ctx, len(events)); err != nil {
			return err
		}
		outcomes, err := b.Store.Append(ctx, b.trail, events)
		if err != nil {
			return err
		}
		for _, outcome := range outcomes {
			e, from := &b.events[done], b.origins[done]
			switch {
			case from == nil:
			case misspelt[e.Key] != "":
				b.setAside(from, e.Key, "", misspelt[e.Key])
			default:
				b.account(e, from, outcome)
			}
			done++
		}
		b.outcomes = append(b.outcomes, outcomes...)
	}
	return b.Ledger.SetAside(ctx, b.letters, b.Pipeline.Keep.DeadLetters)
}

// account sets a late event aside even if it is a repeat, as the attempt that stored it may not have got this far.
// Its increments are stored all the same, for a rollback to a version with an earlier cut.
func (b *batch) account(e *features.Event, from origin, outcome features.Outcome) {
	boundary := b.plan.live.Realtime
	counted := len(e.Sums) > 0 && boundary.HasSums()
	late := counted && boundary.Late(e.Bucket) && !boundary.Adds(e.Bucket)
	switch {
	case late && e.Bucket.Amends:
		b.setAside(from, e.Key, "", fmt.Sprintf("late: it changed a row from before the cut, %s, at %s, which the batch job may have seen; "+
			catalog.StateArrivedUntil, stamp(boundary.Cut), stamp(e.Arrival)))
	case late:
		b.setAside(from, e.Key, "", fmt.Sprintf("late: it is dated %s and arrived %s, after the batch job that covers until %s; "+
			"with late: drop it is not added", stamp(e.Time), stamp(e.Arrival), stamp(boundary.Cut)))
	case counted && !boundary.Adds(e.Bucket):
		b.counts.Filtered++ // the baseline has it
	case outcome == features.BeyondHorizon:
		b.setAside(from, e.Key, "", fmt.Sprintf("beyond the horizon: it is dated %s, "+
			"too long ago to tell whether it was counted (see: realtime.horizon)", stamp(e.Time)))
	case outcome == features.Overflowed:
		b.setAside(from, e.Key, "", "its increment would overflow the sum")
	case outcome == features.BegunTwice && !b.identifiesEvents():
		b.setAside(from, e.Key, "", "a snapshot's row with the same content is counted, and nothing tells whether this is that row again; "+
			"give the table a primary key, or set add.fields=op,source.ts_ms on the connector")
	case outcome == features.BegunTwice:
		b.setAside(from, e.Key, "", "another insert with its id is counted, and no delete of that has been applied; "+
			"if the row was deleted in between, run feeder dlq replay once no event is waiting")
	case outcome == features.Applied:
		b.counts.Written++
	case outcome == features.Superseded:
		b.counts.Superseded++
	default:
		b.counts.Unchanged++
	}
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
