package milvus

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"feeder/internal/record"
)

const (
	// maxScalarBytes is Milvus's limit for one row's dynamic fields, as JSON.
	maxScalarBytes = 65536
	// nameOverhead covers the punctuation around a field, and what layout may add to its name.
	nameOverhead = 12
	// timeLayout has a fixed width, so that the order of the texts is that of the times.
	timeLayout = "2006-01-02T15:04:05.000000000Z"
)

// Conform implements vectors.Builder.
func (*Store) Conform(schema record.Schema, vector int, values []record.Value) (column int, problem string) {
	if len(schema) < 2 {
		return 0, ""
	}
	var buf [256]byte
	total, longest := 0, -1
	for i, c := range schema {
		if i == vector || values[i].IsNull() {
			continue
		}
		if values[i], problem = conform(c.Type, values[i]); problem != "" {
			return i, problem
		}
		size := len(appendCell(buf[:0], values[i]))
		total += size + len(c.Name) + nameOverhead
		if size > longest {
			column, longest = i, size
		}
	}
	if total > maxScalarBytes {
		return column, fmt.Sprintf("is too long for Milvus: the carried columns take %d bytes, and the limit is %d", total, maxScalarBytes)
	}
	return 0, ""
}

func conform(t record.Type, v record.Value) (record.Value, string) {
	switch {
	case v.IsNull(), v.IsNaN():
		return record.Value{}, ""
	case v.Type().IsList():
		elems := slices.Collect(v.Elements())
		for i, elem := range elems {
			var problem string
			if elems[i], problem = conform(t.Elem(), elem); problem != "" {
				return v, "has an element that " + problem
			}
		}
		return record.ListValue(t.Elem(), elems), ""
	case t == record.Float:
		return conformFloat(v)
	case t == record.Timestamp && (v.Time().Year() < 0 || v.Time().Year() > 9999):
		return v, "is outside the years 0 to 9999"
	default:
		return v, ""
	}
}

// conformFloat widens a float32 by its digits, so that a filter for 0.1 finds it.
func conformFloat(v record.Value) (record.Value, string) {
	f := v.Float()
	if math.IsInf(f, 0) {
		return v, "is infinite"
	}
	if v != record.FloatValue(f) {
		var buf [32]byte
		f, _ = strconv.ParseFloat(string(v.AppendJSON(buf[:0])), 64)
	}
	return record.FloatValue(f), ""
}

// appendScalars appends a row's dynamic fields as a JSON object. A null is left out.
func (l layout) appendScalars(dst []byte, values []record.Value) []byte {
	dst = append(dst, '{')
	start := len(dst)
	for i, v := range values {
		if i == l.vector || v.IsNull() || v.IsNaN() {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(append(append(dst, '"'), l.fields[i]...), '"', ':')
		dst = appendCell(dst, v)
	}
	return append(dst, '}')
}

func appendCell(dst []byte, v record.Value) []byte {
	switch {
	case v.IsNaN():
		return append(dst, "null"...)
	case v.Type() == record.Timestamp:
		return append(v.Time().AppendFormat(append(dst, '"'), timeLayout), '"')
	case v.Type() == record.Float:
		// Without a point or an exponent it would be taken for an integer, which may not hold it.
		start := len(dst)
		if dst = v.AppendJSON(dst); !slices.Contains(dst[start:], '.') && !slices.Contains(dst[start:], 'e') {
			dst = append(dst, ".0"...)
		}
		return dst
	case v.Type().IsList():
		dst = append(dst, '[')
		for i, elem := range slices.Collect(v.Elements()) {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendCell(dst, elem)
		}
		return append(dst, ']')
	default:
		return v.AppendJSON(dst)
	}
}

// readScalars fills values from what appendScalars wrote. A cell that another client has
// set to something else is null, and so differs from its source.
func (l layout) readScalars(object []byte, values []record.Value) {
	gjson.ParseBytes(object).ForEach(func(name, cell gjson.Result) bool {
		if i := slices.Index(l.fields, name.Str); i >= 0 && i != l.vector {
			values[i] = readCell(l.Schema[i].Type, cell)
		}
		return true
	})
}

func readCell(t record.Type, cell gjson.Result) record.Value {
	switch {
	case t.IsList() && cell.IsArray():
		var elems []record.Value
		for _, elem := range cell.Array() {
			elems = append(elems, readCell(t.Elem(), elem))
		}
		return record.ListValue(t.Elem(), elems)
	case t == record.String && cell.Type == gjson.String:
		return record.StringValue(cell.Str)
	case t == record.Float && cell.Type == gjson.Number:
		return record.FloatValue(cell.Num)
	case t == record.Bool && cell.IsBool():
		return record.BoolValue(cell.Bool())
	case t == record.Int64:
		if n, err := strconv.ParseInt(cell.Raw, 10, 64); err == nil {
			return record.IntValue(n)
		}
	case t == record.Timestamp:
		if at, err := time.Parse(timeLayout, cell.Str); err == nil {
			return record.TimeValue(at)
		}
	}
	return record.Value{}
}
