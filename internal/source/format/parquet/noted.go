package parquet

import (
	"fmt"
	"math/big"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/format"

	"feeder/internal/record"
)

// unknownScale is that of a note which does not give the unit in which the file counts.
const unknownScale = -1

const durations = "a duration"

// applyNote chooses how the leaf is read, by its Parquet type and what the writer has noted of it.
func (f *field) applyNote(element *format.SchemaElement, n note) *refusal {
	typ := f.leaf.Type()
	plain, known := scalarOf(element, typ)
	noted, explained := notedScalar(typ, n)
	switch {
	case known && plain.typ == record.Unknown:
		f.scalar = plain
	case explained:
		f.scalar, f.sense = noted, senseOf(n)
	case !known:
		return &refusal{what: fmt.Sprint("of the Parquet type ", typ)}
	case n.kind == unreadable:
		return &refusal{what: n.name, step: n.step}
	case n.kind == period:
		return &refusal{what: fmt.Sprintf("a period of the frequency %q", n.name)}
	default:
		f.scalar = plain
		// Text, a UUID and a time speak for themselves. Bare numbers and bytes do not.
		if isBare(typ) && n.extension != "" {
			f.extension = n.extension
		}
	}
	return nil
}

// senseOf tells a column from another of the same type whose values mean something else.
func senseOf(n note) string {
	if n.kind == duration {
		return durations
	}
	return ""
}

func isBare(typ parquet.Type) bool {
	_, integer := annotation(typ).(*format.IntType)
	return integer || annotation(typ) == nil
}

// notedScalar reports false if the note adds nothing to the Parquet type, or does not fit it.
func notedScalar(typ parquet.Type, n note) (scalar, bool) {
	bareLong := isBare(typ) && typ.Kind() == parquet.Int64
	bareBytes := func(length int) bool {
		return isBare(typ) && typ.Kind() == parquet.FixedLenByteArray && typ.Length() == length
	}
	switch {
	case n.extension == "arrow.bool8" && typ.Kind() == parquet.Int32:
		return scalar{record.Bool, openBool8}, true
	case n.extension == "arrow.uuid" && bareBytes(16):
		return scalar{record.String, openUUID}, true
	case n.kind == duration && bareLong:
		return durationScalar(n.scale)
	case n.kind == duration && isMicrosOfDay(typ) && n.scale >= 6:
		// This is how fastparquet writes durations. It does not convert coarser units in every version, so those are refused.
		return durationScalar(6)
	case n.kind == period && bareLong:
		return periodScalar(n.name)
	case n.kind == dateMillis && bareLong:
		return scalar{record.Timestamp, openDateMillis}, true
	case (n.kind == localTime || n.kind == instant) && bareLong:
		return timestampScalar(n.scale, n.kind == instant)
	case n.kind == localTime && typ.Kind() == parquet.Int96:
		return scalar{record.Timestamp, openLocalInt96}, true
	case (n.kind == int128 || n.kind == uint128) && bareBytes(16):
		return int128Scalar(n.kind == int128), true
	case n.kind == halfFloat && bareBytes(2):
		return scalar{record.Float, openFloat16}, true
	}
	return scalar{}, false
}

func isMicrosOfDay(typ parquet.Type) bool {
	logical, ok := annotation(typ).(*format.TimeType)
	return ok && scaleOf(logical.Unit) == 6
}

// durationScalar reads seconds, whatever the unit. A duration is then a decimal whose scale is that unit.
func durationScalar(scale int) (scalar, bool) {
	seconds, ok := decimalScalar(scale)
	if scale > 0 {
		return seconds, ok
	}
	return scalar{record.Float, func(data encoding.Values, to goal) getter {
		whole := seconds.open(data, to)
		return func(i int) (record.Value, error) {
			v, err := whole(i)
			if err != nil {
				return v, err
			}
			return record.Convert(v, to.typ, to.zone)
		}
	}}, ok
}

func openBool8(data encoding.Values, _ goal) getter {
	values := data.Int32()
	return func(i int) (record.Value, error) { return record.BoolValue(values[i] != 0), nil }
}

// int128Scalar reads the widest integers of polars, which are little-endian.
func int128Scalar(signed bool) scalar {
	return scalar{record.Int64, func(data encoding.Values, to goal) getter {
		at, modulus := byteStrings(data), new(big.Int).Lsh(big.NewInt(1), 128)
		var n big.Int
		return func(i int) (record.Value, error) {
			bytes := [16]byte(at(i))
			slices.Reverse(bytes[:])
			n.SetBytes(bytes[:])
			if signed && bytes[0] >= 0x80 {
				n.Sub(&n, modulus)
			}
			if n.IsInt64() {
				return record.IntValue(n.Int64()), nil
			}
			return record.Parse(n.String(), to.typ, to.zone)
		}
	}}
}
