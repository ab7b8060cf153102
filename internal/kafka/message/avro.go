package message

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/hamba/avro/v2"
	"github.com/tidwall/gjson"
)

const (
	maxDepth = 100
	// maxAvroJSON also bounds the work, since every value writes something, even one that takes no input.
	maxAvroJSON = 16 << 20
)

var errShort = errors.New("it ends too early")

// transcoder writes Avro as JSON in one pass. The library's decoder is not used: it trusts
// a message's counts, follows a recursive schema to any depth, and wraps unions.
type transcoder struct {
	speller
	in, out []byte
	// err is the first failure. After it, reads give zeros.
	err error
}

func avroToJSON(schema avro.Schema, data []byte, zone *time.Location) ([]byte, error) {
	t := transcoder{speller: speller{zone: zone}, in: data, out: make([]byte, 0, len(data)+256)}
	if named, ok := schema.(avro.NamedSchema); ok {
		t.debezium = isDebeziums(named.FullName())
	}
	t.value(schema, 0)
	if len(t.in) > 0 {
		t.fail(fmt.Errorf("%d bytes are left over", len(t.in)))
	}
	return t.out, t.err
}

func (t *transcoder) fail(err error) {
	if t.err == nil {
		t.err, t.in = err, nil
	}
}

func (t *transcoder) value(schema avro.Schema, depth int) {
	if depth > maxDepth {
		t.fail(fmt.Errorf("it is nested more than %d deep", maxDepth))
	}
	if len(t.out) > maxAvroJSON {
		t.fail(fmt.Errorf("it makes more than %d MiB of JSON", maxAvroJSON>>20))
	}
	if t.err != nil {
		return
	}
	switch s := schema.(type) {
	case *avro.RefSchema:
		t.value(s.Schema(), depth)
	case *avro.UnionSchema:
		i := t.index(len(s.Types()))
		if t.err == nil {
			t.value(s.Types()[i], depth)
		}
	case *avro.EnumSchema:
		i := t.index(len(s.Symbols()))
		if t.err == nil {
			t.out = appendString(t.out, s.Symbols()[i])
		}
	case *avro.RecordSchema:
		start := len(t.out)
		t.out = append(t.out, '{')
		for _, field := range s.Fields() {
			t.out = append(appendString(t.out, field.Name()), ':')
			t.value(field.Type(), depth+1)
			t.out = append(t.out, ',')
		}
		t.out = finish(t.out, '}')
		if s.FullName() == variableDecimal {
			t.respell(start, meaning{name: variableDecimal})
		}
	case *avro.ArraySchema:
		t.out = append(t.out, '[')
		t.blocks(func() { t.value(s.Items(), depth+1) })
		t.out = finish(t.out, ']')
	case *avro.MapSchema:
		t.out = append(t.out, '{')
		t.blocks(func() {
			t.out = append(appendString(t.out, t.take(t.long())), ':')
			t.value(s.Values(), depth+1)
		})
		t.out = finish(t.out, '}')
	case *avro.FixedSchema:
		t.binary(t.take(int64(s.Size())), s)
	case *avro.PrimitiveSchema:
		t.primitive(s)
	default:
		t.out = append(t.out, "null"...)
	}
}

func (t *transcoder) primitive(s *avro.PrimitiveSchema) {
	switch s.Type() {
	case avro.Boolean:
		b := t.take(1)
		if t.err == nil {
			if b[0] > 1 {
				t.fail(fmt.Errorf("%d is no boolean", b[0]))
			}
			t.out = strconv.AppendBool(t.out, b[0] == 1)
		}
	case avro.Int, avro.Long:
		t.out = t.appendInteger(t.out, meaningOf(s), t.long())
	case avro.Float:
		b := t.take(4)
		if t.err == nil {
			t.out = appendFloat(t.out, float64(math.Float32frombits(binary.LittleEndian.Uint32(b))), 32)
		}
	case avro.Double:
		b := t.take(8)
		if t.err == nil {
			t.out = appendFloat(t.out, math.Float64frombits(binary.LittleEndian.Uint64(b)), 64)
		}
	case avro.String:
		start := len(t.out)
		t.out = appendString(t.out, t.take(t.long()))
		t.respell(start, meaningOf(s))
	case avro.Bytes:
		t.binary(t.take(t.long()), s)
	default:
		t.out = append(t.out, "null"...)
	}
}

func (t *transcoder) binary(data []byte, schema avro.Schema) {
	var err error
	if t.out, err = appendBytes(t.out, meaningOf(schema), data); err != nil {
		t.fail(err)
	}
}

// respell replaces what has been written from start on by what it means.
func (t *transcoder) respell(start int, m meaning) {
	if t.err != nil || m.isPlain() {
		return
	}
	var err error
	if t.out, err = t.append(t.out[:start], m, gjson.Parse(string(t.out[start:]))); err != nil {
		t.fail(err)
	}
}

// blocks calls item for each element of an array or map.
func (t *transcoder) blocks(item func()) {
	for count := t.long(); count != 0; count = t.long() {
		if count < 0 {
			// The block's size in bytes follows.
			t.long()
			if count = -count; count < 0 {
				t.fail(errShort)
			}
		}
		for ; count > 0 && t.err == nil; count-- {
			item()
			t.out = append(t.out, ',')
		}
	}
}

func (t *transcoder) long() int64 {
	n, size := binary.Varint(t.in)
	if size <= 0 {
		t.fail(errShort)
		return 0
	}
	t.in = t.in[size:]
	return n
}

func (t *transcoder) index(choices int) int64 {
	i := t.long()
	if i < 0 || i >= int64(choices) {
		t.fail(fmt.Errorf("it picks choice %d of a union or enum that has %d", i, choices))
	}
	return i
}

func (t *transcoder) take(n int64) []byte {
	if n < 0 || n > int64(len(t.in)) {
		t.fail(errShort)
		return nil
	}
	taken := t.in[:n]
	t.in = t.in[n:]
	return taken
}
