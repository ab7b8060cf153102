package catalog

import (
	"cmp"
	"slices"
	"time"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/spec"
)

// compensationReach is how long before its oldest cut a pipeline that compensates takes late events by default.
const compensationReach = 72 * time.Hour

// StateArrivedUntil is the advice for changes to old rows that are left out as late.
const StateArrivedUntil = "have it read the table as of the edge of a bucket, and give that time as arrived_until in its _MANIFEST.json"

// Boundary says which events a version's baseline lacks, and how a read adds them.
// It is part of the version, so it switches and rolls back with the data.
type Boundary struct {
	spec.Served
	Reading spec.Reading `json:"reading,omitzero"`
	// Tag and Stored keep apart the events of versions that read them differently. The catalog sets both: see Meaning.
	Tag    string            `json:"tag,omitempty"`
	Stored map[string]string `json:"stored,omitempty"`
	// Cut is the exclusive end of the event times in the baseline, if that is stated.
	Cut time.Time `json:"cut,omitzero"`
	// Arrived is the exclusive end of the arrivals that the batch job saw, if that is stated.
	Arrived time.Time `json:"arrived,omitzero"`
	// Written is when the batch job had finished, so it saw nothing later.
	Written time.Time `json:"written,omitzero"`
	// KeyZone is the baseline's zone, in which a date in a key starts.
	KeyZone string `json:"key_zone,omitempty"`
}

// Bucket places events by the starts, in Unix seconds, of the spans in which they happened and arrived.
type Bucket struct {
	Event, Arrival int64
	// Amends marks what a database did at Arrival to its rows of the span Event.
	Amends bool `json:"Amends,omitempty"`
}

// BucketOf returns an event's bucket.
func BucketOf(event, arrival time.Time, span time.Duration) Bucket {
	return Bucket{Event: event.Truncate(span).Unix(), Arrival: arrival.Truncate(span).Unix()}
}

// Late reports whether a bucket's events are dated before the cut, but were not seen by the
// batch job. Where no arrival cut-off is stated, all that arrived after the cut may be so.
func (b *Boundary) Late(bucket Bucket) bool {
	arrived := b.Arrived
	if arrived.IsZero() {
		arrived = b.Cut
	}
	if bucket.Amends {
		arrived = arrived.Truncate(b.Bucket) // the job cannot have seen all the changes of the bucket in which it read the table
	}
	return bucket.Event < b.Cut.Unix() && bucket.Arrival >= arrived.Unix()
}

// Adds reports whether a read adds a bucket's increments to the baseline.
func (b *Boundary) Adds(bucket Bucket) bool {
	return bucket.Event >= b.Cut.Unix() || b.Compensate && b.Late(bucket) || bucket.Amends && b.precedes(bucket.Arrival)
}

// precedes reports whether the batch job surely saw nothing from a Unix second on.
func (b *Boundary) precedes(second int64) bool {
	seen := b.Arrived
	if seen.IsZero() {
		seen = b.Written
	}
	return !seen.IsZero() && second >= b.Cut.Unix() && !time.Unix(second, 0).Before(seen)
}

// HasSums may be called on nil.
func (b *Boundary) HasSums() bool { return b != nil && len(b.Sum) > 0 }

// Check fails unless events fit the baseline's columns, and every increment falls wholly on one side of the boundary.
func (b *Boundary) Check(baseline record.Schema) error {
	for _, column := range baseline {
		isRecent := slices.ContainsFunc(b.Recent, func(r spec.Recent) bool { return r.Name == column.Name })
		switch t := column.Type; {
		case t == record.Unknown:
		case slices.Contains(b.Sum, column.Name) && !t.IsNumber():
			return fault.Config.Errorf("realtime.sum needs numbers, but %q was read as %s; declare its type under columns:", column.Name, t)
		case isRecent && !t.IsList():
			return fault.Config.Errorf("realtime.recent makes %q a list, but it was read as %s; declare it as a list under columns:", column.Name, t)
		}
	}
	offEdge := func(t time.Time) bool { return !t.Truncate(b.Bucket).Equal(t) }
	const mend = "is not on the edge of a bucket of %s, so some increments would count twice or not at all; " +
		"mend it, or choose a realtime.bucket that divides it"
	switch {
	case !b.HasSums():
	case b.Cut.IsZero():
		return fault.Config.Errorf("realtime.sum needs to know what time the baseline covers: " +
			"name its partitions by date, or give covers_until in a _MANIFEST.json")
	case b.Compensate && b.Arrived.IsZero():
		return fault.Config.Errorf("late: compensate needs to know which events the batch job saw: give arrived_until in its _MANIFEST.json")
	case offEdge(b.Cut):
		return fault.Refused.Errorf("the baseline's cut, %s, "+mend, b.Cut.Format(time.RFC3339Nano), b.Bucket)
	case b.Compensate && offEdge(b.Arrived):
		return fault.Refused.Errorf("the manifest's arrived_until, %s, "+mend, b.Arrived.Format(time.RFC3339Nano), b.Bucket)
	}
	return nil
}

// Increments says which of them a store has. It is in the catalog, so that no version can
// begin on increments that a sweep is about to delete.
type Increments struct {
	// Bucket and Identity are fixed by the first version that has sums.
	Bucket   time.Duration `json:"bucket,omitempty"`
	Identity string        `json:"identity,omitempty"`
	// Plain is what the columns mean that are stored under their own names. It never changes once it is set.
	Plain *Meaning `json:"plain,omitempty"`
	// A bucket is kept if its events are from Floor on, or arrived from LateFloor on. Neither ever falls.
	// That holds under drop too, as the next version may compensate.
	Floor     time.Time `json:"floor,omitzero"`
	LateFloor time.Time `json:"late_floor,omitzero"`
	// ArrivalFloor is the earliest arrival cut-off of the versions that compensate, or zero if none does.
	ArrivalFloor time.Time `json:"arrival_floor,omitzero"`
	// Horizon is the time of the oldest event whose id is remembered. An older one is not added.
	Horizon time.Time `json:"horizon,omitzero"`
}

// CheckIdentity refuses a new way of telling events apart, under which those that are read again would count twice.
func (kept Increments) CheckIdentity(identity string) error {
	if identity == kept.Identity {
		return nil
	}
	return fault.Config.Errorf("stored increments are told apart by %s, not by %s, so some could count twice; "+
		"set it back, or publish under a new target.name", kept.Identity, identity)
}

// admitBoundary refuses a new version whose increments are not all there. Otherwise it names the version's stored columns.
func (c *Catalog) admitBoundary(b *Boundary) error {
	if err := c.admitSums(b); err != nil {
		return err
	}
	if b != nil && b.Reading.IsSet() {
		c.Adopt(b.Reading)
		c.name(b)
	}
	return nil
}

func (c *Catalog) admitSums(b *Boundary) error {
	if !b.HasSums() {
		return nil
	}
	kept := &c.Increments
	// Nothing is written before the floor is first raised, but a version that may be read has had its cut checked.
	mayBeRead := func(v Version) bool { return v.Realtime.HasSums() && v.State != Loading && v.State != Retired }
	if kept.Floor.IsZero() && !slices.ContainsFunc(c.Versions, mayBeRead) {
		kept.Bucket, kept.Identity = b.Bucket, b.Identity
	}
	switch {
	case kept.Bucket != b.Bucket:
		return fault.Config.Errorf("realtime.bucket is %s, but earlier versions add increments in buckets of %s; "+
			"set it back, or publish under a new target.name", b.Bucket, kept.Bucket)
	case kept.Identity != b.Identity:
		return kept.CheckIdentity(b.Identity)
	case b.Cut.Before(kept.Floor):
		return fault.Refused.Errorf("the baseline covers until %s, but increments are kept only from %s on",
			b.Cut.Format(time.RFC3339), kept.Floor.Format(time.RFC3339))
	case b.Compensate && b.Arrived.Before(kept.LateFloor):
		return fault.Refused.Errorf("the baseline saw arrivals until %s, but late increments are kept only from %s on",
			b.Arrived.Format(time.RFC3339), kept.LateFloor.Format(time.RFC3339))
	}
	return nil
}

// RaiseFloor gives up the increments that no version in the catalog needs, not even a retired one
// that a reader may have pinned. The horizon rises to the given time or, if that is zero, to the floor.
func (c *Catalog) RaiseFloor(horizon time.Time) {
	var floor, lateFloor, arrivalFloor time.Time
	published := false
	for _, v := range c.Versions {
		if b := v.Realtime; b.HasSums() {
			floor, published = earliest(floor, b.Cut), published || v.Confirmed
			if b.Compensate {
				arrivalFloor, lateFloor = earliest(arrivalFloor, b.Arrived), earliest(lateFloor, b.Arrived)
			} else {
				lateFloor = earliest(lateFloor, b.Cut)
			}
		}
	}
	if !published {
		return // a first candidate may yet give way to an older input
	}
	if horizon.IsZero() {
		horizon = floor
		if !arrivalFloor.IsZero() {
			horizon = floor.Add(-compensationReach)
		}
	}
	kept := &c.Increments
	kept.Floor, kept.ArrivalFloor = floor, arrivalFloor
	if lateFloor.After(kept.LateFloor) {
		kept.LateFloor = lateFloor
	}
	if horizon = horizon.Truncate(kept.Bucket); horizon.After(kept.Horizon) {
		kept.Horizon = horizon.UTC()
	}
}

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}

// Served returns what events must keep up so that any version in the catalog can be read.
func (c *Catalog) Served() spec.Served { return Served(c.Versions) }

// Served returns each column of each version by its stored name, with its path, the longest list and the latest expiry. It has no Types.
func Served(versions []Version) spec.Served {
	all := spec.Served{From: map[string]string{}, Expire: map[string]time.Duration{}}
	var lasting []string
	for _, v := range versions {
		if v.Realtime == nil {
			continue
		}
		b := v.Realtime.AsStored()
		all.Sum, all.Latest = append(all.Sum, b.Sum...), append(all.Latest, b.Latest...)
		for _, column := range slices.Concat(b.Sum, b.Latest) {
			all.From[column] = cmp.Or(all.From[column], b.Path(column))
		}
		timed := slices.Clone(b.Latest)
		for _, r := range b.Recent {
			timed = append(timed, r.Name)
			if i := slices.IndexFunc(all.Recent, func(other spec.Recent) bool { return other.Name == r.Name }); i >= 0 {
				all.Recent[i].Max = max(all.Recent[i].Max, r.Max)
			} else {
				all.Recent = append(all.Recent, r)
			}
		}
		for _, name := range timed {
			all.Expire[name] = max(all.Expire[name], b.Expire[name])
			if b.Expire[name] == 0 {
				lasting = append(lasting, name)
			}
		}
	}
	for _, name := range lasting {
		delete(all.Expire, name)
	}
	slices.Sort(all.Sum)
	slices.Sort(all.Latest)
	all.Sum, all.Latest = slices.Compact(all.Sum), slices.Compact(all.Latest)
	return all
}
