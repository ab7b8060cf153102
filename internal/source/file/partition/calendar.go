package partition

import (
	"time"

	"feeder/internal/record"
	"feeder/internal/spec"
)

const day = 24 * time.Hour

// Calendar places partitions in time. It counts on the wall clock, so that a day
// is a calendar day in the zone even when it has 23 or 25 hours.
type Calendar struct {
	Covers spec.Covers
	Zone   *time.Location
}

// Start returns the instant in a partition's name.
func (c Calendar) Start(t Time) time.Time { return record.InZone(t.Wall, c.Zone).UTC() }

// Covered returns the exclusive end of what a partition covers.
func (c Calendar) Covered(t Time) time.Time {
	if c.Covers.AtStart {
		return c.Start(t)
	}
	return c.Start(c.add(t, 1))
}

// Expected returns the latest partition that is due, counting whole periods from a
// known one. That is the known one itself if no later one is due.
func (c Calendar) Expected(known Time, due time.Time) Time {
	limit := due.Add(-c.Covers.Lag)
	periods := 0
	for step := 1 << 30; step > 0; step /= 2 {
		if c.within(known, periods+step) && !c.Covered(c.add(known, periods+step)).After(limit) {
			periods += step
		}
	}
	return c.add(known, periods)
}

// within keeps a count of periods from overflowing a duration.
func (c Calendar) within(t Time, periods int) bool {
	const horizon = 250 * 365 * day
	return time.Duration(periods) <= horizon/c.period(t)
}

func (c Calendar) add(t Time, periods int) Time {
	if t.Unit == Month && c.Covers.Period <= 0 {
		return Time{Wall: t.Wall.AddDate(0, periods, 0), Unit: t.Unit}
	}
	return Time{Wall: t.Wall.Add(time.Duration(periods) * c.period(t)), Unit: t.Unit}
}

func (c Calendar) period(t Time) time.Duration {
	if c.Covers.Period > 0 {
		return c.Covers.Period
	}
	return [...]time.Duration{Month: 31 * day, Day: day, Hour: time.Hour, Minute: time.Minute, Second: time.Second}[t.Unit]
}
