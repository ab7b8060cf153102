package parquet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/format"

	"feeder/internal/record"
)

// Spark 2, and a later Spark in its LEGACY mode, count days before the reform of 1582 by the Julian calendar.
// Before 1900 they also have their own idea of the offset of a time zone.
var (
	calendarReform = time.Date(1582, time.October, 15, 0, 0, 0, 0, time.UTC)
	offsetsAgree   = time.Date(1900, time.January, 1, 0, 0, 0, 0, time.UTC)
)

// withSparkCalendar gives early dates and times as the job saw them, such as the 0001-01-01 that stands for "always".
func withSparkCalendar(footer *parquet.File, typ parquet.Type, s scalar) scalar {
	mark := "org.apache.spark.legacyDateTime"
	if typ.Kind() == parquet.Int96 {
		mark = "org.apache.spark.legacyINT96"
	}
	version, _ := footer.Lookup("org.apache.spark.version")
	if _, marked := footer.Lookup(mark); !marked && !strings.HasPrefix(version, "2.") {
		return s
	}
	switch logical := annotation(typ).(type) {
	case *format.DateType:
		return scalar{record.Timestamp, openJulianDate}
	case *format.TimestampType:
		if !logical.IsAdjustedToUTC {
			return s
		}
	}
	zone, _ := footer.Lookup("org.apache.spark.timeZone")
	return julianTimestamps(s, slices.Contains([]string{"UTC", "Etc/UTC", "GMT", "Z"}, zone))
}

func openJulianDate(data encoding.Values, to goal) getter {
	days := data.Int32()
	return func(i int) (record.Value, error) {
		return dateValue(fromJulian(time.Unix(int64(days[i])*secondsPerDay, 0).UTC()), to), nil
	}
}

func julianTimestamps(s scalar, inUTC bool) scalar {
	return scalar{record.Timestamp, func(data encoding.Values, to goal) getter {
		get := s.open(data, to)
		return func(i int) (record.Value, error) {
			v, err := get(i)
			switch {
			case err != nil || !v.Time().Before(offsetsAgree):
				return v, err
			case inUTC:
				return record.TimeValue(fromJulian(v.Time())), nil
			}
			return record.Value{}, fmt.Errorf("%s is before 1900 in Spark's legacy calendar; write it with the rebase mode CORRECTED, or in UTC", v)
		}
	}}
}

// fromJulian returns the time whose date is spelt as the Julian calendar spells that of t.
func fromJulian(t time.Time) time.Time {
	if !t.Before(calendarReform) {
		return t
	}
	// Julian years repeat in fours, as Gregorian years do from 1970 to 1973. The Julian 1970 began on January 14.
	const cycle, newYear = (4*365 + 1) * secondsPerDay, 13 * secondsPerDay
	seconds := t.Unix() - newYear
	within := (seconds%cycle + cycle) % cycle
	like := time.Unix(within, 0).UTC()
	year := like.Year() + 4*int((seconds-within)/cycle)
	return time.Date(year, like.Month(), like.Day(), like.Hour(), like.Minute(), like.Second(), t.Nanosecond(), time.UTC)
}
