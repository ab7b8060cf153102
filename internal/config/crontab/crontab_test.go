package crontab_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"feeder/internal/config/crontab"
)

// firings returns the first n times from Thursday 1 January 2026, matching all fields as Temporal does.
func firings(calendars []crontab.Calendar, n int) string {
	var times []string
	for at := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC); len(times) < n && at.Year() < 2030; at = at.Add(time.Minute) {
		if slices.ContainsFunc(calendars, func(c crontab.Calendar) bool {
			return slices.Contains(c.Minute, at.Minute()) && slices.Contains(c.Hour, at.Hour()) &&
				slices.Contains(c.DayOfMonth, at.Day()) && slices.Contains(c.Month, int(at.Month())) &&
				slices.Contains(c.DayOfWeek, int(at.Weekday()))
		}) {
			times = append(times, at.Format("Mon Jan 2 15:04"))
		}
	}
	return strings.Join(times, ", ")
}

func TestFirings(t *testing.T) {
	for line, want := range map[string]string{
		"0 2 * * *":       "Thu Jan 1 02:00, Fri Jan 2 02:00",
		" */25\t*  * * *": "Thu Jan 1 00:00, Thu Jan 1 00:25, Thu Jan 1 00:50, Thu Jan 1 01:00",
		"0 0 * * 7":       "Sun Jan 4 00:00, Sun Jan 11 00:00",
		"0 0 * * 6-7":     "Sat Jan 3 00:00, Sun Jan 4 00:00, Sat Jan 10 00:00",
		"0 0 * feb MON":   "Mon Feb 2 00:00, Mon Feb 9 00:00",
		"0 0 6 * fri":     "Fri Jan 2 00:00, Tue Jan 6 00:00, Fri Jan 9 00:00",
		"0 0 */2 * fri":   "Fri Jan 9 00:00, Fri Jan 23 00:00",
		"0 0 1-31 * fri":  "Thu Jan 1 00:00, Fri Jan 2 00:00, Sat Jan 3 00:00",
		"0 0 30 2 mon":    "Mon Feb 2 00:00, Mon Feb 9 00:00",
		"0 0 29 2 *":      "Tue Feb 29 00:00",
		"@hourly":         "Thu Jan 1 00:00, Thu Jan 1 01:00",
		"@daily":          "Thu Jan 1 00:00, Fri Jan 2 00:00",
		"@weekly":         "Sun Jan 4 00:00, Sun Jan 11 00:00",
		"@monthly":        "Thu Jan 1 00:00, Sun Feb 1 00:00",
		"@yearly":         "Thu Jan 1 00:00, Fri Jan 1 00:00",
	} {
		calendars, err := crontab.Parse(line)
		if got := firings(calendars, strings.Count(want, ",")+1); err != nil || got != want {
			t.Errorf("%q fires at %s (%v), want %s", line, got, err, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	for line, want := range map[string]string{
		"":                 "found 0",
		"0 0 2 * * *":      "found 6",
		"60 * * * *":       `"60" is not a valid minute`,
		", * * * *":        `"," is not a valid minute`,
		"*/90 * * * *":     "a step must",
		"*/0 * * * *":      "a step must",
		"0 0 L * *":        "day of the month",
		"0 0 * 13 *":       "month (1-12",
		"0 0 * * 8":        "day of the week",
		"0 0 31 4,6 *":     "never fires",
		"@every 5m":        "unknown shorthand",
		"@reboot":          "unknown shorthand",
		"TZ=UTC 0 2 * * *": "give the zone beside the line",
	} {
		if _, err := crontab.Parse(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", line, err, want)
		}
	}
}
