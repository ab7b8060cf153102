package record

import (
	"math"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
)

// AppendJSON appends v as JSON. Integers keep every digit. A timestamp is an
// RFC 3339 string in UTC. NaN and the infinities, which JSON lacks, are the
// strings "NaN", "Infinity" and "-Infinity".
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.typ {
	case Unknown:
		return append(dst, "null"...)
	case String:
		return gjson.AppendJSONString(dst, v.text)
	case Int64:
		return strconv.AppendInt(dst, v.Int(), 10)
	case Float:
		return v.appendFloat(dst)
	case Bool:
		return strconv.AppendBool(dst, v.Bool())
	case Timestamp:
		return append(v.Time().AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
	default:
		dst = append(dst, '[')
		start := len(dst)
		for elem := range v.Elements() {
			if len(dst) > start {
				dst = append(dst, ',')
			}
			dst = elem.AppendJSON(dst)
		}
		return append(dst, ']')
	}
}

func (v Value) appendFloat(dst []byte) []byte {
	f := v.Float()
	switch {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	}
	size, format := 64, byte('f')
	if v.extra != 0 {
		size = 32
	}
	if abs := math.Abs(f); abs != 0 && (abs < 1e-6 || abs >= 1e21) {
		format = 'e'
	}
	return strconv.AppendFloat(dst, f, format, -1, size)
}

// String shows v to people: as in JSON, but with no more escapes than a terminal needs.
func (v Value) String() string {
	if v.typ == String {
		return strconv.Quote(v.text)
	}
	return string(v.AppendJSON(nil))
}

// AppendJSON appends a row of this schema as one JSON object, in column order.
func (s Schema) AppendJSON(dst []byte, values []Value) []byte {
	dst = append(dst, '{')
	for i, column := range s {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(gjson.AppendJSONString(dst, column.Name), ':')
		dst = values[i].AppendJSON(dst)
	}
	return append(dst, '}')
}
