package database

import (
	"fmt"
	"strings"
	"time"

	"feeder/internal/record"
)

// A wall time is what clocks show, held in a time.Time as if it were UTC.

const (
	timeLayout = "2006-01-02 15:04:05.999999"
	// firstDay is the least real cursor value. Before it lie only stand-ins for "never":
	// zero dates, -infinity, and the first day of year 1 in some zone.
	firstDay = "0001-01-03"
)

// endOfTime stands for PostgreSQL's infinity.
var endOfTime = time.Date(9999, time.December, 31, 23, 59, 59, 999_999_000, time.UTC)

func isZeroDate(s string) bool { return s == "-infinity" || strings.HasPrefix(s, "0000-00-00") }

// isBlankTime reports whether s is before firstDay, and so counts as a NULL cursor.
func isBlankTime(s string) bool { return s < firstDay || strings.HasSuffix(s, " BC") }

func parseWall(s string) (time.Time, error) {
	layout := timeLayout
	if len(s) == len(time.DateOnly) {
		layout = time.DateOnly
	}
	wall, err := time.Parse(layout, strings.TrimSuffix(s, "+00"))
	if err != nil {
		return wall, fmt.Errorf("%q is not a real date in the years 1 to 9999", s)
	}
	return wall, nil
}

// zoneOf returns the zone in which the column's values are spelled.
func (c column) zoneOf(zone *time.Location) *time.Location {
	if c.kind == instant {
		return time.UTC
	}
	return zone
}

func (c column) time(s string, zone *time.Location) (time.Time, error) {
	if s == "infinity" {
		return endOfTime, nil
	}
	wall, err := parseWall(s)
	return record.InZone(wall, c.zoneOf(zone)), err
}

// spell rounds a wall time down to a day or a microsecond. No value of the column lies in
// what is cut off, so neither >= nor <= can lose a row.
func (c column) spell(wall time.Time) string {
	if wall.After(endOfTime) {
		wall = endOfTime
	}
	if c.kind == date {
		return wall.Format(time.DateOnly)
	}
	return wall.Format(timeLayout)
}

func offsetAt(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

func wallAt(t time.Time, zone *time.Location) time.Time { return t.UTC().Add(offsetAt(t, zone)) }

// earliestWall is a wall time that no row from t on precedes, whichever way clocks change near t.
func earliestWall(t time.Time, zone *time.Location) time.Time {
	const near = 24 * time.Hour
	return t.UTC().Add(min(offsetAt(t.Add(-near), zone), offsetAt(t, zone), offsetAt(t.Add(near), zone)))
}

// shiftAt is how far clocks jump at a change: back, if negative.
func shiftAt(change time.Time, zone *time.Location) time.Duration {
	if change.IsZero() {
		return 0
	}
	return offsetAt(change, zone) - offsetAt(change.Add(-time.Second), zone)
}

// settledWall is the latest wall time that clocks will not show again after now. While an hour
// repeats, that is the moment before it. A cursor that entered the hour's first pass would skip
// the rows of its second, and their changes would look older than those they replace.
func settledWall(now time.Time, zone *time.Location) time.Time {
	last, next := now.In(zone).ZoneBounds()
	for _, change := range []time.Time{last, next} {
		if back := -shiftAt(change, zone); !now.Before(change.Add(-back)) && now.Before(change.Add(back)) {
			return wallAt(change, zone).Add(-time.Microsecond)
		}
	}
	return wallAt(now, zone)
}
