package parquet

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/tidwall/gjson"
)

// These are places in the tables of Arrow's Message.fbs and Schema.fbs. A union takes two: its tag and its value.
const (
	messageHeader = 2
	schemaFields  = 1

	fieldName     = 0
	fieldTypeTag  = 2
	fieldType     = 3
	fieldChildren = 5
	fieldMetadata = 6

	pairKey, pairValue      = 0, 1
	intWidth, intSigned     = 0, 1
	timeUnit, timestampZone = 0, 1
	floatPrecision          = 0
)

// These are tags of Arrow's union Type.
const (
	arrowInt       = 2
	arrowFloat     = 3
	arrowDate      = 8
	arrowTime      = 9
	arrowTimestamp = 10
	arrowInterval  = 11
	arrowStruct    = 13
	arrowDuration  = 18
	arrowRunEnd    = 22
)

// arrowNotes reads the Arrow schema that pyarrow, pandas, polars and others keep in a file's metadata.
func arrowNotes(encoded string) (root note, err error) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err == nil {
		err = guard(func() error {
			r := arrowReader{room: len(data)}
			root = r.structNote(arrowSchema(data).tables(schemaFields), 0)
			return r.err
		})
	}
	if err != nil {
		return note{}, fmt.Errorf("its Arrow schema: %w", err)
	}
	return root, nil
}

// arrowSchema passes over a message's length, and the mark that newer writers put before the length.
func arrowSchema(data []byte) *flatTable {
	const mark = 0xffffffff
	if flatbuffers.GetUint32(data) == mark {
		data = data[4:]
	}
	data = data[4:]
	message := flatTable{flatbuffers.Table{Bytes: data, Pos: flatbuffers.GetUOffsetT(data)}}
	return message.table(messageHeader)
}

type arrowReader struct {
	// room bounds the work, since the tables of a damaged schema can refer to one another.
	room int
	err  error
}

func (r *arrowReader) structNote(fields []*flatTable, depth int) note {
	n := note{fields: map[string]note{}}
	for _, field := range fields {
		if r.err != nil {
			break
		}
		n.fields[field.text(fieldName)] = r.fieldNote(field, depth+1)
	}
	return n
}

// fieldNote needs no case for a categorical, whose type in the schema is that of its values.
func (r *arrowReader) fieldNote(field *flatTable, depth int) note {
	children, pairs := field.tables(fieldChildren), field.tables(fieldMetadata)
	r.room -= len(children) + len(pairs)
	if r.room < 0 || depth > maxNesting {
		r.err = errors.New("its fields have no end")
		return note{}
	}
	var n note
	switch tag := field.GetByteSlot(slot(fieldTypeTag), 0); {
	case tag == arrowStruct:
		n = r.structNote(children, depth)
	case tag == arrowRunEnd:
		n = r.fieldNote(children[1], depth+1)
	case len(children) == 1:
		element := r.fieldNote(children[0], depth+1)
		n.element = &element
	default:
		n = arrowScalar(tag, field)
	}
	var settings string
	for _, pair := range pairs {
		switch pair.text(pairKey) {
		case "ARROW:extension:name":
			n.extension = pair.text(pairValue)
		case "ARROW:extension:metadata":
			settings = pair.text(pairValue)
		}
	}
	if n.extension == "pandas.period" {
		return note{kind: period, name: gjson.Get(settings, "freq").Str}
	}
	return n
}

func arrowScalar(tag byte, field *flatTable) note {
	// The units run from seconds to nanoseconds, and a date's from days to milliseconds.
	const seconds, milliseconds, digitsPerUnit = 0, 1, 3
	unit := func(standard int16) int { return int(field.table(fieldType).GetInt16Slot(slot(timeUnit), standard)) }
	switch tag {
	case arrowDuration:
		return note{kind: duration, scale: digitsPerUnit * unit(milliseconds)}
	case arrowTimestamp:
		if field.table(fieldType).text(timestampZone) == "" {
			return note{kind: localTime, scale: digitsPerUnit * unit(seconds)}
		}
		return note{kind: instant, scale: digitsPerUnit * unit(seconds)}
	case arrowDate:
		if unit(milliseconds) == milliseconds {
			return note{kind: dateMillis}
		}
	case arrowTime:
		return note{kind: unreadable, name: "a time of day"}
	case arrowInterval:
		return note{kind: unreadable, name: "a calendar interval"}
	case arrowFloat:
		const half = 0
		if field.table(fieldType).GetInt16Slot(slot(floatPrecision), half) == half {
			return note{kind: halfFloat}
		}
	case arrowInt:
		typ := field.table(fieldType)
		if typ.GetInt32Slot(slot(intWidth), 0) != 128 {
			return note{}
		}
		if typ.GetBoolSlot(slot(intSigned), false) {
			return note{kind: int128}
		}
		return note{kind: uint128}
	}
	return note{}
}

// isTensor reports whether an extension type only gives a shape to a list, as Arrow's and Ray's do.
func isTensor(extension string) bool {
	return extension == "arrow.fixed_shape_tensor" || strings.HasPrefix(extension, "ray.data.arrow_tensor")
}

// flatTable reads a table's fields by their places. It panics on damaged bytes.
type flatTable struct{ flatbuffers.Table }

func slot(place int) flatbuffers.VOffsetT {
	return flatbuffers.VOffsetT((flatbuffers.VtableMetadataFields + place) * flatbuffers.SizeVOffsetT)
}

func (t *flatTable) offset(place int) flatbuffers.UOffsetT {
	return flatbuffers.UOffsetT(t.Offset(slot(place)))
}

func (t *flatTable) text(place int) string {
	if t.offset(place) == 0 {
		return ""
	}
	return t.String(t.Pos + t.offset(place))
}

func (t *flatTable) table(place int) *flatTable {
	inner := &flatTable{}
	t.Union(&inner.Table, t.offset(place))
	return inner
}

func (t *flatTable) tables(place int) []*flatTable {
	offset := t.offset(place)
	if offset == 0 {
		return nil
	}
	var tables []*flatTable
	for i := range t.VectorLen(offset) {
		position := t.Indirect(t.Vector(offset) + flatbuffers.UOffsetT(i*flatbuffers.SizeUOffsetT))
		tables = append(tables, &flatTable{flatbuffers.Table{Bytes: t.Bytes, Pos: position}})
	}
	return tables
}
