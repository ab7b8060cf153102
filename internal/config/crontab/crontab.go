// Package crontab turns a crontab line into calendars that mean the same to Temporal.
//
// The two disagree about days: where a line restricts both the day of the month
// and the day of the week, crontab fires on either, and Temporal only on both.
// They also disagree about a time that daylight saving skips or repeats: see MakeUps and Repeats.
package crontab

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

// Calendar matches the minutes at which all of its fields match. Each field lists
// all of its values in rising order, and is never empty. Sunday is 0.
type Calendar struct {
	Minute, Hour, DayOfMonth, Month, DayOfWeek []int
}

var shorthands = map[string]string{
	"@hourly":   "0 * * * *",
	"@daily":    "0 0 * * *",
	"@midnight": "0 0 * * *",
	"@weekly":   "0 0 * * 0",
	"@monthly":  "0 0 1 * *",
	"@yearly":   "0 0 1 1 *",
	"@annually": "0 0 1 1 *",
}

var fieldRules = []string{
	"minute (0-59)", "hour (0-23)", "day of the month (1-31)", "month (1-12 or jan-dec)", "day of the week (0-7 or sun-sat)",
}

// Parse reads five fields, or a shorthand such as @daily. The line fires whenever one of the calendars matches.
func Parse(line string) ([]Calendar, error) {
	fields, err := split(line)
	if err != nil {
		return nil, err
	}
	var c Calendar
	for i, target := range []*[]int{&c.Minute, &c.Hour, &c.DayOfMonth, &c.Month, &c.DayOfWeek} {
		if *target, err = parseField(i, fields[i]); err != nil {
			return nil, err
		}
	}
	calendars := []Calendar{c}
	// As in Vixie cron, a field that starts with a star, even */2, does not count as restricted.
	if !strings.ContainsAny(fields[2][:1]+fields[4][:1], "*?") {
		byDate, byWeekday := c, c
		byDate.DayOfWeek, byWeekday.DayOfMonth = values(everything, 0, 6), values(everything, 1, 31)
		calendars = []Calendar{byDate, byWeekday}
	}
	if calendars = slices.DeleteFunc(calendars, Calendar.never); len(calendars) == 0 {
		return nil, fmt.Errorf("this schedule never fires: month %s has no day %s", fields[3], fields[2])
	}
	return calendars, nil
}

func split(line string) ([]string, error) {
	line = strings.TrimSpace(line)
	if strings.HasPrefix(line, "TZ=") || strings.HasPrefix(line, "CRON_TZ=") {
		return nil, errors.New("give the zone beside the line, as in {cron: \"0 2 * * *\", zone: Europe/Berlin}")
	}
	if strings.HasPrefix(line, "@") {
		if line = shorthands[strings.ToLower(line)]; line == "" {
			return nil, errors.New("unknown shorthand: use @hourly, @daily, @weekly, @monthly, @yearly, or five fields such as \"*/10 * * * *\"")
		}
	}
	fields := strings.Fields(line)
	if len(fields) != len(fieldRules) {
		return nil, fmt.Errorf("expected five fields (minute, hour, day of the month, month, day of the week), as in \"0 2 * * *\", found %d",
			len(fields))
	}
	return fields, nil
}

// parseField parses one field among stars, so that an error can name it.
func parseField(i int, field string) ([]int, error) {
	line := []string{"*", "*", "*", "*", "*"}
	line[i] = field
	schedule, err := cron.ParseStandard(strings.Join(line, " "))
	if s, ok := schedule.(*cron.SpecSchedule); ok && err == nil {
		all := [][]int{values(s.Minute, 0, 59), values(s.Hour, 0, 23), values(s.Dom, 1, 31), values(s.Month, 1, 12), values(s.Dow, 0, 6)}
		if len(all[i]) > 0 {
			return all[i], nil
		}
	}
	if err != nil && strings.Contains(err.Error(), "step") {
		return nil, fmt.Errorf("%q is not a valid %s: a step must be above 0 and fit in its range", field, fieldRules[i])
	}
	return nil, fmt.Errorf("%q is not a valid %s", field, fieldRules[i])
}

const everything = ^uint64(0)

func values(bits uint64, first, last int) []int {
	var set []int
	for n := first; n <= last; n++ {
		if bits&(1<<n) != 0 {
			set = append(set, n)
		}
	}
	return set
}

// never needs no look at weekdays: over the years, every date falls on each of them.
func (c Calendar) never() bool {
	const leapYear = 2024
	return !slices.ContainsFunc(c.Month, func(month int) bool {
		return c.DayOfMonth[0] <= time.Date(leapYear, time.Month(month)+1, 0, 0, 0, 0, 0, time.UTC).Day()
	})
}
