package parquet

import (
	"math"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"

	"feeder/internal/record"
)

var (
	// endOfTime stands for infinity, as it does in a database source.
	endOfTime = record.TimeValue(time.Date(9999, time.December, 31, 23, 59, 59, 999_999_000, time.UTC))
	// notATime is pandas' NaT, taken for a count of nanoseconds.
	notATime = time.Unix(0, math.MinInt64)
)

// withSentinels reads the extreme counts to which a writer gives a meaning of its own. From other writers they are real times.
func withSentinels(footer *parquet.File, f field) scalar {
	isTime := f.scalar.typ == record.Timestamp
	switch physical := f.leaf.Type().Kind(); {
	case isTime && physical != parquet.Int96 && strings.HasPrefix(footer.Metadata().CreatedBy, "DuckDB"):
		return replacing(f.scalar, duckDBInfinities)
	case (isTime || f.sense == durations) && physical != parquet.Int32 && byFastparquet(footer):
		return replacing(f.scalar, fastparquetNaTs)
	}
	return f.scalar
}

// A sentinelFinder returns what the ith value of a page stands for, or false if it is an ordinary one.
type sentinelFinder func(i int) (record.Value, bool)

func replacing(s scalar, sentinelsOf func(encoding.Values) sentinelFinder) scalar {
	return scalar{s.typ, func(data encoding.Values, to goal) getter {
		get, find := s.open(data, to), sentinelsOf(data)
		return func(i int) (record.Value, error) {
			if v, found := find(i); found {
				return v, nil
			}
			return get(i)
		}
	}}
}

func duckDBInfinities(data encoding.Values) sentinelFinder {
	if data.Kind() == encoding.Int32 {
		return infinities(data.Int32(), math.MaxInt32)
	}
	return infinities(data.Int64(), math.MaxInt64)
}

func infinities[T int32 | int64](values []T, infinity T) sentinelFinder {
	return func(i int) (record.Value, bool) {
		if values[i] == infinity {
			return endOfTime, true
		}
		return record.Value{}, values[i] == -infinity
	}
}

// fastparquetNaTs finds the missing times of a column that has no nulls, as with has_nulls="infer".
func fastparquetNaTs(data encoding.Values) sentinelFinder {
	if data.Kind() == encoding.Int96 {
		values := data.Int96()
		return func(i int) (record.Value, bool) { return record.Value{}, int96Time(values[i]).Equal(notATime) }
	}
	values := data.Int64()
	return func(i int) (record.Value, bool) { return record.Value{}, values[i] == math.MinInt64 }
}
