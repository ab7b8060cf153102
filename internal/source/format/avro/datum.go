package avro

import (
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/hamba/avro/v2"

	"feeder/internal/record"
)

// A record may hold so many values, in so many levels. A few bytes can state any number of nulls.
const maxValues, maxDepth = 1 << 20, 100

var errHuge = fmt.Errorf("it has more than %d values or %d levels, which is the limit", maxValues, maxDepth)

type form uint8

const (
	plain form = iota
	// numeral is a decimal, whose value is its text until a column gives it a type.
	numeral
	array
	object
)

// A datum is a value as the file has it. The zero datum is null.
type datum struct {
	form  form
	value record.Value
	// text, if set, is the value as a string: a date without a time of day.
	text string
	// err says why this one value cannot be served.
	err error
	// items are those of an array or an object, and names those of an object.
	items []datum
	names []string
}

// decoder reads the records of a block.
type decoder struct {
	*avro.Reader
	// slab backs the fields of the current record.
	slab          []datum
	values, depth int
}

var readerConfig = avro.Config{MaxByteSliceSize: maxBlockBytes}.Freeze()

func newDecoder() *decoder {
	return &decoder{Reader: avro.NewReader(nil, 0, avro.WithReaderConfig(readerConfig))}
}

// next returns a record, which is valid until the next call.
func (d *decoder) next(root *node) (datum, error) {
	d.slab, d.values = d.slab[:0], 0
	row := root.read(d)
	return row, d.Error
}

// drained reports whether the block has been read to its end.
func (d *decoder) drained() bool {
	d.Peek()
	atEnd := d.Error != nil
	d.Error = nil
	return atEnd
}

func (d *decoder) fail(err error) datum {
	if d.Error == nil {
		d.Error = err
	}
	return datum{}
}

// admit reports whether the record may have n more values.
func (d *decoder) admit(n int64) bool {
	if n < 0 || n > int64(maxValues-d.values) || d.depth > maxDepth {
		d.fail(errHuge)
	}
	d.values += int(n)
	return d.Error == nil
}

// take returns room for n values.
func (d *decoder) take(n int) []datum {
	if cap(d.slab)-len(d.slab) < n {
		d.slab = make([]datum, 0, max(n, 2*cap(d.slab)))
	}
	start := len(d.slab)
	d.slab = d.slab[:start+n]
	return d.slab[start : start+n : start+n]
}

func (d *decoder) record(n *node) datum {
	if !d.admit(int64(len(n.fields))) {
		return datum{}
	}
	items := d.take(len(n.fields))
	d.depth++
	for i, field := range n.fields {
		items[i] = field.read(d)
	}
	d.depth--
	return datum{form: object, items: items, names: n.names}
}

// collection reads an array, or a map as an object.
func (d *decoder) collection(item *node, as form) datum {
	all := datum{form: as}
	for {
		count, _ := d.ReadBlockHeader()
		if count == 0 || !d.admit(count) {
			return all
		}
		items := d.take(int(count))
		for i := range items {
			if as == object {
				all.names = append(all.names, d.ReadString())
			}
			items[i] = item.read(d)
		}
		if all.items == nil {
			all.items = items
		} else {
			all.items = append(all.items, items...)
		}
	}
}

// at follows a path of fields. It gives null if a record on the way is null.
func (v *datum) at(path []int) *datum {
	for _, i := range path {
		if v.form != object {
			break
		}
		v = &v.items[i]
	}
	return v
}

// as returns the datum as a value of a column's type.
func (v *datum) as(to record.Type, zone *time.Location) (record.Value, error) {
	switch {
	case v.err != nil:
		return record.Value{}, v.err
	case v.form == array && to.IsList():
		return v.list(to.Elem(), zone)
	case v.form == array || v.form == object:
		if to != record.String {
			return record.Value{}, fmt.Errorf("is a record, a map or an array, and not %s", to)
		}
		text, err := v.appendJSON(nil)
		return record.StringValue(string(text)), err
	case v.text != "" && to.Elem() == record.String:
		return record.Convert(record.StringValue(v.text), to, zone)
	}
	return record.Convert(v.value, to, zone)
}

func (v *datum) list(elem record.Type, zone *time.Location) (record.Value, error) {
	elems := make([]record.Value, len(v.items))
	for i := range v.items {
		var err error
		if elems[i], err = v.items[i].as(elem, zone); err != nil {
			return record.Value{}, fmt.Errorf("element %d: %w", i+1, err)
		}
	}
	return record.ListValue(elem, elems), nil
}

func (v *datum) appendJSON(dst []byte) (_ []byte, err error) {
	switch {
	case v.err != nil:
		return nil, v.err
	case v.form == numeral:
		return append(dst, v.value.Text()...), nil
	case v.text != "":
		return record.StringValue(v.text).AppendJSON(dst), nil
	case v.form == plain:
		return v.value.AppendJSON(dst), nil
	case slices.ContainsFunc(v.names, func(name string) bool { return !utf8.ValidString(name) }):
		return nil, errors.New("has a key that is not valid UTF-8")
	}
	brackets := "[]"
	if v.form == object {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i := range v.items {
		if i > 0 {
			dst = append(dst, ',')
		}
		if v.form == object {
			dst = append(record.StringValue(v.names[i]).AppendJSON(dst), ':')
		}
		if dst, err = v.items[i].appendJSON(dst); err != nil {
			return nil, err
		}
	}
	return append(dst, brackets[1]), nil
}
