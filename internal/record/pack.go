package record

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/zeebo/xxh3"
)

// A packed sequence is two tag bits per value, four values to a byte, followed by
// the payloads of the values that need one. Types are not stored: the reader has
// the schema. Stores keep these bytes, so docs/contributing/storage.md is their contract.
const (
	tagNull = iota
	tagPlain
	tagOther // a float32, true, or a timestamp with a fraction
)

// ErrDamaged means that packed bytes do not fit their schema.
var ErrDamaged = errors.New("packed row does not fit its schema")

// AppendPacked appends values to dst in their packed form.
func AppendPacked(dst []byte, values []Value) []byte {
	tags := len(dst)
	dst = append(dst, make([]byte, (len(values)+3)/4)...)
	for i := range values {
		v := &values[i]
		tag := byte(tagPlain)
		switch v.typ {
		case Unknown:
			continue
		case Int64:
			dst = binary.AppendVarint(dst, int64(v.bits))
		case Float:
			if v.extra != 0 {
				tag = tagOther
				dst = binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(math.Float64frombits(v.bits))))
			} else {
				dst = binary.LittleEndian.AppendUint64(dst, v.bits)
			}
		case String:
			dst = append(binary.AppendUvarint(dst, uint64(len(v.text))), v.text...)
		case Bool:
			tag += byte(v.bits)
		case Timestamp:
			dst = binary.AppendVarint(dst, int64(v.bits))
			if v.extra != 0 {
				tag = tagOther
				dst = binary.AppendUvarint(dst, uint64(v.extra))
			}
		default:
			dst = binary.AppendUvarint(dst, v.bits)
			dst = append(binary.AppendUvarint(dst, uint64(len(v.text))), v.text...)
		}
		dst[tags+i/4] |= tag << (i % 4 * 2)
	}
	return dst
}

// Unpack reads a row that AppendPacked wrote. The values share packed's memory.
func Unpack(packed string, schema Schema) ([]Value, error) {
	u := newUnpacker(packed, len(schema))
	values := make([]Value, len(schema))
	for i, column := range schema {
		if values[i] = u.value(i, column.Type); !u.damaged && values[i].typ.IsList() {
			u.damaged = !values[i].wholeList()
		}
	}
	if u.damaged || u.rest != "" {
		return nil, ErrDamaged
	}
	return values, nil
}

func (v Value) wholeList() bool {
	u := newUnpacker(v.text, v.Len())
	for i := range v.Len() {
		u.value(i, v.typ.Elem())
	}
	return !u.damaged && u.rest == ""
}

// An unpacker yields nulls once it is damaged, so callers check once, at the end.
type unpacker struct {
	tags, rest string
	damaged    bool
}

func newUnpacker(packed string, count int) unpacker {
	u := unpacker{rest: packed}
	u.tags = u.take(uint64(count+3) / 4)
	return u
}

func (u *unpacker) value(i int, t Type) Value {
	if u.damaged {
		return Value{}
	}
	tag := u.tags[i/4] >> (i % 4 * 2) & 3
	if u.damaged = tag > tagOther; u.damaged || tag == tagNull {
		return Value{}
	}
	switch t {
	case Unknown:
		u.damaged = true
		return Value{}
	case Int64:
		return IntValue(u.varint())
	case Float:
		if tag == tagOther {
			return Float32Value(math.Float32frombits(uint32(u.fixed(4))))
		}
		return Value{typ: Float, bits: u.fixed(8)}
	case String:
		return StringValue(u.take(u.uvarint()))
	case Bool:
		return BoolValue(tag == tagOther)
	case Timestamp:
		v := Value{typ: Timestamp, bits: uint64(u.varint())}
		if tag == tagOther {
			nanos := u.uvarint()
			v.extra, u.damaged = uint32(nanos), u.damaged || nanos >= 1e9
		}
		return v
	default:
		count := u.uvarint()
		elems := u.take(u.uvarint())
		if count > 4*uint64(len(elems)) {
			u.damaged = true
		}
		return Value{typ: t, bits: count, text: elems}
	}
}

func (u *unpacker) take(n uint64) string {
	if n > uint64(len(u.rest)) {
		u.damaged = true
		return ""
	}
	taken := u.rest[:n]
	u.rest = u.rest[n:]
	return taken
}

func (u *unpacker) fixed(size uint64) uint64 {
	var buf [8]byte
	copy(buf[:], u.take(size))
	return binary.LittleEndian.Uint64(buf[:])
}

func (u *unpacker) uvarint() uint64 {
	n, size := binary.Uvarint([]byte(u.rest[:min(len(u.rest), binary.MaxVarintLen64)]))
	if size <= 0 {
		u.damaged = true
		return 0
	}
	u.rest = u.rest[size:]
	return n
}

func (u *unpacker) varint() int64 {
	n := u.uvarint()
	return int64(n>>1) ^ -int64(n&1)
}

// Hash returns a digest of a row of this schema. The order of the columns does not
// count, and nor does a column that is null. Stores keep it, so it must never change.
func (s Schema) Hash(values []Value) uint64 {
	var sum uint64
	for i, v := range values {
		if !v.IsNull() {
			seed := xxh3.HashStringSeed(s[i].Name, uint64(v.extra)<<8|uint64(v.typ))
			sum += xxh3.HashStringSeed(v.text, seed^v.bits)
		}
	}
	return sum
}
