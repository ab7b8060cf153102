package parquet

import (
	"math"
	"math/big"

	"github.com/parquet-go/parquet-go/encoding"

	"feeder/internal/record"
	"feeder/internal/source/format/table"
)

const (
	maxScale = 76
	// Below these, both sides of a division are exact floats, so that it rounds correctly.
	maxExactUnscaled = 1 << 53
	maxExactScale    = 22
)

func decimalScalar(scale int) (scalar, bool) {
	typ := record.Float
	if scale == 0 {
		typ = record.Int64
	}
	return scalar{typ, func(data encoding.Values, to goal) getter {
		load, divisor := unscaled(data), math.Pow10(scale)
		var n big.Int
		return func(i int) (record.Value, error) {
			load(i, &n)
			switch small := n.Int64(); {
			case !n.IsInt64():
			case scale == 0:
				return record.IntValue(small), nil
			case to.typ == record.Float && scale <= maxExactScale && -maxExactUnscaled < small && small < maxExactUnscaled:
				return record.FloatValue(float64(small) / divisor), nil
			}
			return record.Parse(table.DecimalText(&n, scale), to.typ, to.zone)
		}
	}}, scale >= 0 && scale <= maxScale
}

func unscaled(data encoding.Values) func(i int, n *big.Int) {
	switch data.Kind() {
	case encoding.Int32:
		values := data.Int32()
		return func(i int, n *big.Int) { n.SetInt64(int64(values[i])) }
	case encoding.Int64:
		values := data.Int64()
		return func(i int, n *big.Int) { n.SetInt64(values[i]) }
	default:
		at, one := byteStrings(data), big.NewInt(1)
		var modulus big.Int
		return func(i int, n *big.Int) {
			// The bytes are big-endian two's complement.
			bytes := at(i)
			n.SetBytes(bytes)
			if len(bytes) > 0 && bytes[0] >= 0x80 {
				n.Sub(n, modulus.Lsh(one, uint(8*len(bytes))))
			}
		}
	}
}
