package rank

import (
	"feeder/internal/record"
)

// encodeInstances returns the body for a prediction server, and how many values in it are missing.
func encodeInstances(in *Input, keys [][]byte, columns []column) (body []byte, missing int) {
	crosses := make([][]float64, len(columns))
	for c := range columns {
		if columns[c].cross != "" {
			crosses[c] = make([]float64, len(in.Items))
			columns[c].numbers(in, crosses[c])
		}
	}
	body = append(make([]byte, 0, 32*len(in.Items)*len(columns)), `{"instances":[`...)
	for i := range in.Items {
		body = append(appendComma(body, i), '{')
		for c := range columns {
			v := columns[c].value(in, &in.Items[i])
			if crosses[c] != nil {
				v = record.FloatValue(crosses[c][i])
			}
			if absent(v) {
				missing++
			}
			body = appendValue(append(appendComma(body, c), keys[c]...), v)
		}
		body = append(body, '}')
	}
	return append(body, "]}"...), missing
}

// absent includes the infinities, which JSON lacks.
func absent(v record.Value) bool { return v.IsNull() || v.Type() == record.Float && !finite(v.Float()) }

func appendValue(dst []byte, v record.Value) []byte {
	switch typ := v.Type(); {
	case absent(v):
		return append(dst, "null"...)
	case typ == record.Bool || typ == record.Timestamp:
		return record.FloatValue(number(v)).AppendJSON(dst)
	case typ.IsList():
		dst = append(dst, '[')
		i := 0
		for elem := range v.Elements() {
			dst = appendValue(appendComma(dst, i), elem)
			i++
		}
		return append(dst, ']')
	default:
		return v.AppendJSON(dst)
	}
}

func appendComma(dst []byte, index int) []byte {
	if index > 0 {
		return append(dst, ',')
	}
	return dst
}
