package parquet

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go/encoding"

	"feeder/internal/record"
)

// periodScalar reads pandas' periods as pandas prints them. A period is stored as a count from 1970.
func periodScalar(frequency string) (scalar, bool) {
	spell := periodSpelling(frequency)
	return scalar{record.String, func(data encoding.Values, _ goal) getter {
		values := data.Int64()
		return func(i int) (record.Value, error) { return record.StringValue(spell(values[i])), nil }
	}}, spell != nil
}

// periodSpelling returns nil for an unknown frequency. The capital forms of the small units are those of pandas 2.1 and earlier.
func periodSpelling(frequency string) func(n int64) string {
	// A multiple, as in 2M, does not change the count.
	unit, anchor, _ := strings.Cut(strings.TrimLeft(frequency, "0123456789"), "-")
	switch unit {
	case "Y", "A":
		return func(n int64) string { return strconv.FormatInt(1970+n, 10) }
	case "Q":
		return func(n int64) string { return fmt.Sprintf("%dQ%d", 1970+n>>2, n&3+1) }
	case "M":
		return func(n int64) string {
			return time.Date(1970, time.January+time.Month(n), 1, 0, 0, 0, 0, time.UTC).Format("2006-01")
		}
	case "W":
		return weekSpelling(anchor)
	case "D":
		return dayText
	case "B":
		return businessDayText
	case "h", "H":
		return func(n int64) string { return time.Unix(n*3600, 0).UTC().Format("2006-01-02 15:04") }
	case "min", "T":
		return func(n int64) string { return time.Unix(n*60, 0).UTC().Format("2006-01-02 15:04") }
	case "s", "S":
		return func(n int64) string { return time.Unix(n, 0).UTC().Format(time.DateTime) }
	case "ms", "L":
		return func(n int64) string { return time.UnixMilli(n).UTC().Format(time.DateTime + ".000") }
	case "us", "U":
		return func(n int64) string { return time.UnixMicro(n).UTC().Format(time.DateTime + ".000000") }
	case "ns", "N":
		return func(n int64) string { return time.Unix(0, n).UTC().Format(time.DateTime + ".000000000") }
	}
	return nil
}

func dayText(day int64) string { return time.Unix(day*secondsPerDay, 0).UTC().Format(time.DateOnly) }

// weekSpelling gives a week's first and last day. The anchor is the weekday on which weeks end.
func weekSpelling(anchor string) func(n int64) string {
	const sundayBeforeEpoch = -4
	weekday := slices.Index([]string{"SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"}, anchor)
	if weekday < 0 {
		return nil
	}
	return func(n int64) string {
		last := sundayBeforeEpoch + int64(weekday) + 7*n
		return dayText(last-6) + "/" + dayText(last)
	}
}

func businessDayText(n int64) string {
	const mondayBeforeEpoch = -3
	sinceMonday := n - mondayBeforeEpoch
	weekday := (sinceMonday%5 + 5) % 5
	return dayText(mondayBeforeEpoch + (sinceMonday-weekday)/5*7 + weekday)
}
