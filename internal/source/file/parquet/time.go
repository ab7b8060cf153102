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
		midnight := time.Unix(int64(days[i])*secondsPerDay, 0).UTC()
		if to.typ == record.String {
			return record.StringValue(midnight.Format(time.DateOnly)), nil
		}
		return record.TimeValue(record.InZone(midnight, to.zone)), nil
	}
}

func timestampScalar(logical *format.TimestampType) (scalar, bool) {
	var instant func(int64) time.Time
	switch logical.Unit.Value.(type) {
	case *format.MilliSeconds:
		instant = time.UnixMilli
	case *format.MicroSeconds:
		instant = time.UnixMicro
	case *format.NanoSeconds:
		instant = func(nanos int64) time.Time { return time.Unix(0, nanos) }
	default:
		return scalar{}, false
	}
	return scalar{record.Timestamp, func(data encoding.Values, to goal) getter {
		values, zone := data.Int64(), to.zone
		if logical.IsAdjustedToUTC {
			zone = time.UTC
		}
		return func(i int) (record.Value, error) {
			return record.TimeValue(record.InZone(instant(values[i]), zone)), nil
		}
	}}, true
}

const secondsPerDay = 24 * 60 * 60

func openInt96(data encoding.Values, _ goal) getter {
	values := data.Int96()
	return func(i int) (record.Value, error) { return record.TimeValue(int96Time(values[i])), nil }
}

// int96Time counts in microseconds that may wrap, which undoes Spark's overflow on far dates.
func int96Time(v deprecated.Int96) time.Time {
	const julianDayOfEpoch = 2_440_588
	nanos, days := int64(v[1])<<32|int64(v[0]), int64(int32(v[2]))-julianDayOfEpoch
	return time.UnixMicro(days*secondsPerDay*1e6 + nanos/1e3).Add(time.Duration(nanos % 1e3))
}
