package parquet

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/format"
	"github.com/x448/float16"

	"feeder/internal/record"
)

// getter returns the ith value of a page or dictionary. An error rejects the row.
type getter func(i int) (record.Value, error)

// goal is what a column's values are wanted as.
type goal struct {
	typ  record.Type
	zone *time.Location
}

// scalar is how one Parquet type is read.
type scalar struct {
	typ record.Type
	// open gives values of typ, or of the goal's type where going through typ would lose something.
	open func(data encoding.Values, to goal) getter
}

func scalarOf(element *format.SchemaElement, t parquet.Type) (scalar, bool) {
	if _, ok := element.LogicalType.Value.(*format.Float16Type); ok {
		return scalar{record.Float, openFloat16}, true
	}
	switch logical := annotation(t).(type) {
	case nil:
		if element.LogicalType.Value != nil || element.ConvertedType.Valid {
			return scalar{}, false
		}
	case *format.StringType, *format.EnumType, *format.JsonType:
	case *format.IntType:
		if !logical.IsSigned {
			return scalar{record.Int64, openUnsigned}, true
		}
	case *format.NullType:
		return scalar{record.Unknown, openNull}, true
	case *format.UUIDType:
		return scalar{record.String, openUUID}, true
	case *format.DateType:
		return scalar{record.Timestamp, openDate}, true
	case *format.TimestampType:
		return timestampScalar(scaleOf(logical.Unit), logical.IsAdjustedToUTC)
	case *format.DecimalType:
		return decimalScalar(int(logical.Scale))
	default:
		return scalar{}, false
	}
	return physicalScalar(t.Kind()), true
}

func physicalScalar(kind parquet.Kind) scalar {
	switch kind {
	case parquet.Boolean:
		return scalar{record.Bool, openBool}
	case parquet.Int32, parquet.Int64:
		return scalar{record.Int64, openSigned}
	case parquet.Int96:
		return scalar{record.Timestamp, openInt96}
	case parquet.Float, parquet.Double:
		return scalar{record.Float, openFloat}
	default:
		return scalar{record.String, openString}
	}
}

func openNull(encoding.Values, goal) getter {
	return func(int) (record.Value, error) { return record.Value{}, nil }
}

func openBool(data encoding.Values, _ goal) getter {
	bits := data.Boolean()
	return func(i int) (record.Value, error) { return record.BoolValue(bits[i/8]>>(i%8)&1 != 0), nil }
}

func openSigned(data encoding.Values, to goal) getter {
	if data.Kind() == encoding.Int32 {
		return integers(data.Int32(), to)
	}
	return integers(data.Int64(), to)
}

func integers[T int32 | int64 | uint32](values []T, to goal) getter {
	if to.typ != record.String {
		return func(i int) (record.Value, error) { return record.IntValue(int64(values[i])), nil }
	}
	// Most keys are integers, so their text is cut from blocks and not allocated one by one.
	var block strings.Builder
	return func(i int) (record.Value, error) {
		var digits [20]byte
		if block.Cap()-block.Len() < len(digits) {
			block.Reset()
			block.Grow(8 << 10)
		}
		start := block.Len()
		block.Write(strconv.AppendInt(digits[:0], int64(values[i]), 10))
		return record.StringValue(block.String()[start:]), nil
	}
}

func openUnsigned(data encoding.Values, to goal) getter {
	if data.Kind() == encoding.Int32 {
		return integers(data.Uint32(), to)
	}
	values := data.Uint64()
	return func(i int) (record.Value, error) {
		if values[i] > math.MaxInt64 {
			return record.Parse(strconv.FormatUint(values[i], 10), to.typ, to.zone)
		}
		return record.IntValue(int64(values[i])), nil
	}
}

func openFloat(data encoding.Values, _ goal) getter {
	if data.Kind() == encoding.Float {
		values := data.Float()
		return func(i int) (record.Value, error) { return record.Float32Value(values[i]), nil }
	}
	values := data.Double()
	return func(i int) (record.Value, error) { return record.FloatValue(values[i]), nil }
}

func openFloat16(data encoding.Values, _ goal) getter {
	at := byteStrings(data)
	return func(i int) (record.Value, error) {
		return record.Float32Value(float16.Frombits(binary.LittleEndian.Uint16(at(i))).Float32()), nil
	}
}

// openString copies the page once, as the library reuses its buffer.
func openString(data encoding.Values, _ goal) getter {
	if data.Kind() == encoding.FixedLenByteArray {
		bytes, size := data.FixedLenByteArray()
		text := string(bytes)
		return func(i int) (record.Value, error) { return checkedString(text[i*size : (i+1)*size]) }
	}
	bytes, offsets := data.ByteArray()
	text := string(bytes)
	if isASCII(bytes) {
		return func(i int) (record.Value, error) { return record.StringValue(text[offsets[i]:offsets[i+1]]), nil }
	}
	return func(i int) (record.Value, error) { return checkedString(text[offsets[i]:offsets[i+1]]) }
}

func checkedString(text string) (record.Value, error) {
	if !utf8.ValidString(text) {
		return record.Value{}, fmt.Errorf("%.40q is not valid UTF-8", text)
	}
	return record.StringValue(text), nil
}

func isASCII(bytes []byte) bool {
	var seen uint64
	for ; len(bytes) >= 8; bytes = bytes[8:] {
		seen |= binary.LittleEndian.Uint64(bytes)
	}
	for _, b := range bytes {
		seen |= uint64(b)
	}
	return seen&0x8080808080808080 == 0
}

func openUUID(data encoding.Values, _ goal) getter {
	at := byteStrings(data)
	return func(i int) (record.Value, error) { return record.StringValue(uuid.UUID(at(i)).String()), nil }
}

func byteStrings(data encoding.Values) func(i int) []byte {
	if data.Kind() == encoding.FixedLenByteArray {
		bytes, size := data.FixedLenByteArray()
		return func(i int) []byte { return bytes[i*size : (i+1)*size] }
	}
	bytes, offsets := data.ByteArray()
	return func(i int) []byte { return bytes[offsets[i]:offsets[i+1]] }
}
