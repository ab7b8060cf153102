package parquet

import (
	"bytes"
	"slices"

	"github.com/parquet-go/parquet-go/encoding"

	"feeder/internal/record"
	"feeder/internal/source/format/table"
)

// floatLists returns n values of a page, from the ith on, as one list.
type floatLists func(i, n int) record.Value

// openFloats returns nil unless the column is lists of floats that need no conversion.
// Where data is a dictionary, indexes are the page's.
func (c *column) openFloats(data encoding.Values, indexes []int32) floatLists {
	switch {
	case !c.list || c.scalar.typ != record.Float || c.goal.typ != record.Float:
		return nil
	case data.Kind() == encoding.Float:
		return listsOf(data.Float(), indexes, record.VectorValue)
	case data.Kind() == encoding.Double:
		return listsOf(data.Double(), indexes, record.DoublesValue)
	}
	return nil
}

func listsOf[T float32 | float64](values []T, indexes []int32, pack func([]T) record.Value) floatLists {
	// A damaged page must not reach into the spare room of the library's buffers.
	values, indexes = slices.Clip(values), slices.Clip(indexes)
	if indexes == nil {
		return func(i, n int) record.Value { return pack(values[i : i+n]) }
	}
	var list []T
	return func(i, n int) record.Value {
		list = list[:0]
		for _, index := range indexes[i : i+n] {
			list = append(list, values[index])
		}
		return pack(list)
	}
}

// plainLength returns the length of the next list if floats can read it, and else 0.
// It can if the list has no null and is seen to end within the page.
func (c *column) plainLength() int {
	if c.floats == nil {
		return 0
	}
	n := bytes.IndexByte(c.repetitions[c.entry+1:c.size], 0) + 1
	if n > table.MaxRecordBytes/8 || bytes.Count(c.definitions[c.entry:c.entry+n], []byte{c.maxLevel}) != n {
		return 0
	}
	return n
}
