package record

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
)

// VectorValue returns a list of float32, as ListValue would.
func VectorValue(vector []float32) Value {
	var buf [1024]byte
	packed := appendTags(slices.Grow(buf[:0], len(vector)/4+1+4*len(vector)), tagOther, len(vector))
	for _, f := range vector {
		packed = binary.LittleEndian.AppendUint32(packed, math.Float32bits(f))
	}
	return Value{typ: ListOf(Float), bits: uint64(len(vector)), text: string(packed)}
}

// DoublesValue returns a list of float64, as ListValue would.
func DoublesValue(vector []float64) Value {
	var buf [2048]byte
	packed := appendTags(slices.Grow(buf[:0], len(vector)/4+1+8*len(vector)), tagPlain, len(vector))
	for _, f := range vector {
		packed = binary.LittleEndian.AppendUint64(packed, math.Float64bits(f))
	}
	return Value{typ: ListOf(Float), bits: uint64(len(vector)), text: string(packed)}
}

// tagByte returns the byte that gives one tag to each of up to four values.
func tagByte(tag byte, count int) byte { return tag * 0b01010101 >> (2 * max(4-count, 0)) }

func appendTags(dst []byte, tag byte, count int) []byte {
	for ; count > 0; count -= 4 {
		dst = append(dst, tagByte(tag, count))
	}
	return dst
}

// floats returns the payloads of a list of floats, if every element has the given tag.
func (v Value) floats(tag byte) (payloads string, ok bool) {
	if v.typ != ListOf(Float) {
		return "", false
	}
	n := v.Len()
	tags, payloads := v.text[:(n+3)/4], v.text[(n+3)/4:]
	return payloads, strings.Count(tags[:n/4], string([]byte{tagByte(tag, 4)})) == n/4 && (n%4 == 0 || tags[n/4] == tagByte(tag, n%4))
}

// IsVector reports whether v is a list of float32 with no null in it.
func (v Value) IsVector() bool {
	_, ok := v.floats(tagOther)
	return ok
}

// AppendVector appends the numbers of a list to dst, each as the nearest float32. A null becomes NaN.
func (v Value) AppendVector(dst []float32) []float32 {
	if data, ok := v.floats(tagOther); ok {
		for dst = slices.Grow(dst, v.Len()); len(data) >= 4; data = data[4:] {
			dst = append(dst, math.Float32frombits(binary.LittleEndian.Uint32([]byte(data[:4]))))
		}
		return dst
	}
	if data, ok := v.floats(tagPlain); ok {
		for dst = slices.Grow(dst, v.Len()); len(data) >= 8; data = data[8:] {
			dst = append(dst, float32(math.Float64frombits(binary.LittleEndian.Uint64([]byte(data[:8])))))
		}
		return dst
	}
	for elem := range v.Elements() {
		if elem.IsNull() {
			elem = FloatValue(math.NaN())
		}
		dst = append(dst, float32(elem.Float()))
	}
	return dst
}
