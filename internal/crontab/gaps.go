package crontab

import (
	"slices"
	"strings"
	"time"
)

// MakeUps returns the moments between two times at which the clocks go forward over a time that the line names.
// Crontab then runs the job at once, unless its minute or hour starts with a star. Temporal would skip it.
func MakeUps(line string, from, until time.Time) ([]time.Time, error) {
	calendars, err := Parse(line)
	if fields, _ := split(line); err != nil || strings.Contains(fields[0][:1]+fields[1][:1], "*") {
		return nil, err
	}
	fires := func(t time.Time) bool {
		return slices.ContainsFunc(calendars, func(c Calendar) bool { return c.has(t) })
	}
	var moments []time.Time
	for t := from; ; {
		name, offset := t.Zone()
		_, change := t.ZoneBounds()
		if change.IsZero() || change.After(until) {
			return moments, nil
		}
		_, next := change.Zone()
		// The old zone's clock goes on through the times that are skipped.
		skipped := change.In(time.FixedZone(name, offset))
		for range (next - offset) / 60 {
			if fires(skipped) {
				moments = append(moments, change)
				break
			}
			skipped = skipped.Add(time.Minute)
		}
		t = change.Add(24 * time.Hour)
	}
}

func (c Calendar) has(t time.Time) bool {
	return slices.Contains(c.Minute, t.Minute()) && slices.Contains(c.Hour, t.Hour()) && slices.Contains(c.DayOfMonth, t.Day()) &&
		slices.Contains(c.Month, int(t.Month())) && slices.Contains(c.DayOfWeek, int(t.Weekday()))
}
