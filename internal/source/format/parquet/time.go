package parquet

import (
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/format"

	"feeder/internal/record"
)

func openDate(data encoding.Values, to goal) getter {
	days := data.Int32()
	return func(i int) (record.Value, error) {
		return dateValue(time.Unix(int64(days[i])*secondsPerDay, 0), to), nil
	}
}

func openDateMillis(data encoding.Values, to goal) getter {
	millis := data.Int64()
	return func(i int) (record.Value, error) { return dateValue(time.UnixMilli(millis[i]), to), nil }
}

func dateValue(midnight time.Time, to goal) record.Value {
	if to.typ == record.String {
		return record.StringValue(midnight.UTC().Format(time.DateOnly))
	}
	return record.TimeValue(record.InZone(midnight.UTC(), to.zone))
}

// scaleOf returns a unit as digits of a second.
func scaleOf(unit format.TimeUnit) int {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return 3
	case *format.MicroSeconds:
		return 6
	case *format.NanoSeconds:
		return 9
	}
	return unknownScale
}

// timeByScale reads a count since 1970.
var timeByScale = map[int]func(int64) time.Time{
	0: func(seconds int64) time.Time { return time.Unix(seconds, 0) },
	3: time.UnixMilli,
	6: time.UnixMicro,
	9: func(nanos int64) time.Time { return time.Unix(0, nanos) },
}

func timestampScalar(scale int, inUTC bool) (scalar, bool) {
	timeOf, known := timeByScale[scale]
	if !known {
		return scalar{}, false
	}
	return scalar{record.Timestamp, func(data encoding.Values, to goal) getter {
		values, zone := data.Int64(), to.zone
		if inUTC {
			zone = time.UTC
		}
		return func(i int) (record.Value, error) {
			return record.TimeValue(record.InZone(timeOf(values[i]), zone)), nil
		}
	}}, true
}

const secondsPerDay = 24 * 60 * 60

func openInt96(data encoding.Values, _ goal) getter {
	values := data.Int96()
	return func(i int) (record.Value, error) { return record.TimeValue(int96Time(values[i])), nil }
}

func openLocalInt96(data encoding.Values, to goal) getter {
	values := data.Int96()
	return func(i int) (record.Value, error) {
		return record.TimeValue(record.InZone(int96Time(values[i]), to.zone)), nil
	}
}

// int96Time counts in microseconds that may wrap, which undoes Spark's overflow on far dates.
func int96Time(v deprecated.Int96) time.Time {
	const julianDayOfEpoch = 2_440_588
	nanos, days := int64(v[1])<<32|int64(v[0]), int64(int32(v[2]))-julianDayOfEpoch
	return time.UnixMicro(days*secondsPerDay*1e6 + nanos/1e3).Add(time.Duration(nanos % 1e3))
}
