// Package partition reads the time in a partition's path and says what it covers.
package partition

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"feeder/internal/spec"
)

// Unit is the finest part of a time that a name states.
type Unit int

// The units are in the order in which a time is written.
const (
	year Unit = iota
	Month
	Day
	Hour
	Minute
	Second
)

// Time is the time in a partition's name, as a clock shows it. The zero Time is undated.
type Time struct {
	Wall time.Time
	Unit Unit
}

// Dated reports whether the name had a time.
func (t Time) Dated() bool { return t.Unit >= Month }

// Is reports whether t is the partition that a name means. A day's is meant by its midnight too, but no hour by its day.
func (t Time) Is(named Time) bool { return t.Wall.Equal(named.Wall) && t.Unit <= named.Unit }

func (t Time) String() string {
	layouts := [...]string{"2006", "2006-01", time.DateOnly, "2006-01-02 15:04", "2006-01-02 15:04", time.DateTime}
	return t.Wall.Format(layouts[t.Unit])
}

const (
	datePattern  = `(\d{4})[-_.]?(\d\d)[-_.]?(\d\d)`
	clockPattern = `(\d\d)(?:[-_:]?(\d\d)(?:[-_:]?(\d\d))?)?Z?`
)

var (
	wholeValue = regexp.MustCompile(`^` + datePattern + `(?:[-_T ]?` + clockPattern + `)?$`)
	monthValue = regexp.MustCompile(`^(\d{4})-?(\d\d)$`)
	// In users-20260301-01.csv the 01 may be an hour or a part. As an hour it would hide
	// the other parts, so it counts only where the pipeline expects several inputs a day.
	dayInName  = regexp.MustCompile(`(?:^|\D)` + datePattern + `(?:T?` + clockPattern + `)?(?:\D|$)`)
	hourInName = regexp.MustCompile(`(?:^|\D)` + datePattern + `(?:[-_T ]?` + clockPattern + `)?(?:\D|$)`)

	unitKeys = map[string]Unit{
		"year": year, "yyyy": year, "month": Month, "day": Day, "dd": Day,
		"hour": Hour, "hr": Hour, "hh": Hour, "h": Hour, "minute": Minute, "min": Minute,
	}
)

// Parse reads the time out of consecutive names of a path, and reports which of them
// add to it. It fails if they state two times and covers does not say which one counts.
func Parse(names []string, covers spec.Covers) (Time, []bool, error) {
	var fields []int
	used := make([]bool, len(names))
	first, named := "", covers.Partition == ""
	for i, name := range names {
		key, value, keyed := strings.Cut(name, "=")
		if !keyed {
			key, value = "", name
		}
		if unescaped, err := url.PathUnescape(value); err == nil {
			value = unescaped
		}
		chosen := key == covers.Partition
		if n, ok := nextField(fields, key, value); ok {
			fields, used[i], named = append(fields, n), true, named || chosen
			continue
		}
		stated := stamp(value, keyed, covers)
		if stated == nil || !chosen && covers.Partition != "" {
			continue
		}
		if len(fields) > int(Month) && !agree(fields, stated) {
			return Time{}, nil, fmt.Errorf("%s and %s are both times; say which one counts with `covers: {partition: NAME}`", first, name)
		}
		if len(stated) > len(fields) {
			fields, used[i] = stated, true
		}
		first, named = name, true
	}
	if !named {
		return Time{}, used, nil
	}
	return build(fields), used, nil
}

// Named reads a time as a user names a partition: a value such as 2026-03-01, or folders such as dt=2026-03-01/hour=14.
func Named(text string) (Time, bool) {
	names := strings.Split(strings.TrimSuffix(text, "/"), "/")
	if wholeValue.MatchString(names[0]) || monthValue.MatchString(names[0]) {
		names[0] = "t=" + names[0]
	}
	if !strings.Contains(names[0], "=") && len(names[0]) != len("2006") {
		return Time{}, false
	}
	t, used, err := Parse(names, spec.Covers{})
	return t, err == nil && t.Dated() && !slices.Contains(used, false)
}

// nextField reads names such as month=03, or the 03 of 2026/03/01, that add one field to a time.
func nextField(fields []int, key, value string) (int, bool) {
	n, err := strconv.ParseUint(value, 10, 16)
	next := Unit(len(fields))
	if err != nil || next > Minute || next == year && (len(value) != 4 || !plausibleYear(int(n))) || next > year && len(value) > 2 {
		return 0, false
	}
	if key == "" {
		return int(n), len(value) >= 2
	}
	unit, ok := unitKeys[strings.ToLower(key)]
	return int(n), ok && unit == next
}

// stamp returns the fields of a date, with its time of day if it has one, or nil.
func stamp(value string, keyed bool, covers spec.Covers) []int {
	match := wholeValue.FindStringSubmatch(value)
	switch {
	case match != nil:
	case keyed && monthValue.MatchString(value):
		match = monthValue.FindStringSubmatch(value)
	case keyed:
		return nil
	case covers.Period > 0 && covers.Period < day:
		match = hourInName.FindStringSubmatch(value)
	default:
		match = dayInName.FindStringSubmatch(value)
	}
	var fields []int
	for i := 1; i < len(match) && match[i] != ""; i++ {
		n, _ := strconv.Atoi(match[i])
		fields = append(fields, n)
	}
	if !build(fields).Dated() {
		return nil
	}
	return fields
}

func agree(a, b []int) bool {
	n := min(len(a), len(b))
	return slices.Equal(a[:n], b[:n])
}

func build(fields []int) Time {
	if len(fields) <= int(Month) || !plausibleYear(fields[0]) {
		return Time{}
	}
	f := [6]int{Day: 1}
	copy(f[:], fields)
	t := time.Date(f[0], time.Month(f[1]), f[2], f[3], f[4], f[5], 0, time.UTC)
	if f != [6]int{t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second()} {
		return Time{}
	}
	return Time{Wall: t, Unit: Unit(len(fields) - 1)}
}

func plausibleYear(n int) bool { return n >= 1970 && n < 2200 }
