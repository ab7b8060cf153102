package record

import (
	"strconv"
	"strings"
	"time"
)

const minuteLayout = "2006-01-02 15:04"

func parseTimestamp(text string, zone *time.Location) (Value, error) {
	if t, ok := parseDateTime(text, zone); ok {
		return TimeValue(t), nil
	}
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return TimeValue(InZone(day, zone)), nil
	}
	var n number
	if n.scan(text) && !n.exponent && n.whole != "" {
		return parseEpoch(text, n)
	}
	return Value{}, misfit(text, "is not a time such as 2026-03-01T14:05:00Z")
}

// parseDateTime reads the ISO and SQL forms that have both a date and a time of day.
func parseDateTime(text string, zone *time.Location) (time.Time, bool) {
	if len(text) < len(minuteLayout) || text[4] != '-' || text[13] != ':' {
		return time.Time{}, false
	}
	clock, offset := text, ""
	if i := strings.IndexAny(text[len(minuteLayout):], "Zz+- "); i >= 0 {
		clock, offset = text[:len(minuteLayout)+i], strings.TrimPrefix(text[len(minuteLayout)+i:], " ")
	}
	layout := time.DateTime
	if text[len(time.DateOnly)] == 'T' {
		layout = "2006-01-02T15:04:05"
	}
	if len(clock) == len(minuteLayout) {
		layout = layout[:len(minuteLayout)]
	}
	wall, err := time.Parse(layout, clock)
	if err != nil {
		return time.Time{}, false
	}
	switch offset {
	case "":
		return InZone(wall, zone), true
	case "Z", "z", "UTC", "GMT":
		return wall, true
	}
	for _, layout := range []string{"-07:00", "-0700", "-07"} {
		if len(layout) == len(offset) {
			t, err := time.ParseInLocation(layout, offset, time.UTC)
			_, seconds := t.Zone()
			return wall.Add(-time.Duration(seconds) * time.Second), err == nil
		}
	}
	return time.Time{}, false
}

// parseEpoch tells the unit by magnitude, which is right for the years 1973 to 5138.
func parseEpoch(text string, n number) (Value, error) {
	whole, _, _ := strings.Cut(text, ".")
	count, err := strconv.ParseInt(whole, 10, 64)
	if err != nil {
		return Value{}, misfit(text, "is too large for an epoch time")
	}
	if isCompactDate(whole) {
		return Value{}, misfit(text, "could be a date or an epoch time; write a date as 2026-03-01")
	}
	// unit is the number of digits that the unit takes in nanoseconds.
	t, unit := time.Unix(0, count), 0
	switch digits := len(strings.TrimLeft(n.whole, "0")); {
	case digits <= 11:
		t, unit = time.Unix(count, 0), 9
	case digits <= 14:
		t, unit = time.UnixMilli(count), 6
	case digits <= 17:
		t, unit = time.UnixMicro(count), 3
	}
	if n.fraction == "" {
		return TimeValue(t), nil
	}
	_, nanos := scanDigits((n.fraction + "000000000")[:unit], 0, 0)
	if n.negative {
		return TimeValue(t.Add(-time.Duration(nanos))), nil
	}
	return TimeValue(t.Add(time.Duration(nanos))), nil
}

func isCompactDate(digits string) bool {
	const layout = "20060102150405"
	if len(digits) != 8 && len(digits) != 12 && len(digits) != 14 {
		return false
	}
	t, err := time.Parse(layout[:len(digits)], digits)
	return err == nil && t.Year() >= 1900 && t.Year() < 2100
}

// InZone returns the instant at which clocks in zone show what wall shows in UTC.
// A time that they show twice is the first. One that they skip moves forward by
// the gap. time.Date promises neither.
func InZone(wall time.Time, zone *time.Location) time.Time {
	if zone == nil || zone == time.UTC {
		return wall
	}
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offsetAt(wall.Add(-24*time.Hour)), offsetAt(wall.Add(24*time.Hour))
	if offsetAt(wall.Add(-before)) != before && offsetAt(wall.Add(-after)) == after {
		return wall.Add(-after)
	}
	return wall.Add(-before)
}
