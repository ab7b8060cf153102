package features

import (
	"math"
	"math/bits"

	"feeder/internal/record"
)

// maxExactFloat is the greatest float below which every whole number is one.
const maxExactFloat = 1 << 53

// A total adds integers in 128 bits, so that only the result has to fit, whatever the order of its terms.
type total struct {
	high int64
	low  uint64
	// floats is the sum of the terms that are floats, if hasFloats.
	floats    float64
	hasFloats bool
	// infinite says that a term was, which only a baseline's can be.
	infinite bool
}

// add counts a null and a NaN as zero.
func (t *total) add(v record.Value) {
	switch {
	case v.IsNull() || v.IsNaN():
	case v.Type() == record.Int64:
		t.addInt(v.Int())
	default:
		t.floats += v.Float()
		t.hasFloats = true
		t.infinite = t.infinite || math.IsInf(v.Float(), 0)
	}
}

func (t *total) addInt(n int64) {
	var carry uint64
	t.low, carry = bits.Add64(t.low, uint64(n), 0)
	t.high += n>>63 + int64(carry)
}

// as returns the total for a column of the given type, or null if that cannot hold it.
// An int64 column has floats only where another version has declared it a float.
func (t total) as(column record.Type) record.Value {
	if column == record.Float || column != record.Int64 && t.hasFloats {
		return t.float()
	}
	if t.floats != math.Trunc(t.floats) || math.Abs(t.floats) >= maxExactFloat {
		return record.Value{}
	}
	t.addInt(int64(t.floats))
	if t.wraps() != 0 {
		return record.Value{}
	}
	return record.IntValue(int64(t.low))
}

// wraps is how many times 2⁶⁴ the integers' sum differs from its low bits, read as an int64.
func (t total) wraps() int64 { return t.high - int64(t.low)>>63 }

func (t total) float() record.Value {
	sum := math.Ldexp(float64(t.wraps()), 64) + float64(int64(t.low)) + t.floats
	if math.IsInf(sum, 0) && !t.infinite {
		return record.Value{}
	}
	return record.FloatValue(sum)
}
