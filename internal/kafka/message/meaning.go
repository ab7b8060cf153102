package message

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"
)

// A meaning is what a schema says of a value, beyond its JSON type.
type meaning struct {
	// name is Kafka Connect's, or an Avro logical type.
	name string
	// scale is a decimal's, as the schema spells it.
	scale string
	// sqlType is the column's type in the database, if the connector passes that on.
	sqlType string
	isBytes bool
	// itemType and itemName are those of an array's items.
	itemType, itemName string
	// itemsInBase64 says that the items are plain bytes.
	itemsInBase64 bool
	// fields are those of a record.
	fields map[string]meaning
}

const (
	connectDecimal   = "org.apache.kafka.connect.data.Decimal"
	variableDecimal  = "io.debezium.data.VariableScaleDecimal"
	connectTimestamp = "org.apache.kafka.connect.data.Timestamp"
	bigDecimal       = "big-decimal"
	enumSet          = "io.debezium.data.EnumSet"
	sqlTypeKey       = "__debezium.source.column.type"

	// maxDecimal bounds a decimal's bytes and its scale, as printing one takes more than linear time.
	maxDecimal = 4096
)

func (m meaning) isPadded() bool { return strings.EqualFold(m.sqlType, "bpchar") }

func (m meaning) hasPaddedItems() bool { return strings.EqualFold(m.sqlType, "_bpchar") }

// isUnsigned reports whether a negative number has wrapped around.
func (m meaning) isUnsigned() bool { return strings.HasPrefix(m.sqlType, "BIGINT UNSIGNED") }

func (m meaning) isDecimal() bool {
	return m.name == "decimal" || m.name == bigDecimal || m.name == connectDecimal || m.name == variableDecimal
}

// isBase64 reports whether a value is bytes that have no spelling of their own.
func (m meaning) isBase64() bool { return m.isBytes && m.name != "uuid" && m.name != "duration" }

// row returns the meaning of the record in a message, which may be a Debezium change.
func (m meaning) row() meaning {
	after, hasAfter := m.fields["after"]
	if _, hasOp := m.fields["op"]; hasAfter && hasOp && after.fields != nil {
		return after
	}
	return m
}

// at returns the meaning of a field, by a dotted path. A field that itself has the dots wins.
func (m meaning) at(path string) meaning {
	field, found := m.fields[path]
	if head, rest, dotted := strings.Cut(path, "."); dotted && !found {
		return m.fields[head].at(rest)
	}
	return field
}

// isPlain reports whether a value is surely what its JSON says.
func (m meaning) isPlain() bool { return m.name == "" && !m.isPadded() && !m.isUnsigned() }

// A speller writes the values of one message as what they mean.
type speller struct {
	// zone is that of times which state none.
	zone *time.Location
	// debezium says that Debezium wrote the message. It uses Kafka Connect's Timestamp for times without a zone.
	debezium bool
}

// append takes a value as Kafka Connect's JSON has it.
func (s speller) append(out []byte, m meaning, value gjson.Result) ([]byte, error) {
	switch {
	case value.Type == gjson.Null || Unchanged(value):
	case m.name == variableDecimal && value.IsObject():
		return s.append(out, meaning{name: connectDecimal, scale: value.Get("scale").Raw, isBytes: true}, value.Get("value"))
	case value.Type == gjson.Number:
		if n, err := strconv.ParseInt(value.Raw, 10, 64); err == nil {
			return s.appendInteger(out, m, n), nil
		}
	case value.Type == gjson.String && m.isBytes:
		data, err := base64.StdEncoding.DecodeString(value.Str)
		if err != nil {
			return out, errors.New("its bytes are not base64")
		}
		return appendBytes(out, m, data)
	case value.Type == gjson.String && m.isPadded():
		return appendString(out, strings.TrimRight(value.Str, " ")), nil
	case value.Type == gjson.String:
		if spelled, isTime := s.appendTimeText(out, m.name, value.Str); isTime {
			return spelled, nil
		}
	}
	return append(out, value.Raw...), nil
}

func appendBytes(out []byte, m meaning, data []byte) ([]byte, error) {
	switch {
	case string(data) == placeholder:
	case m.name == bigDecimal:
		return appendBigDecimal(out, data)
	case m.isDecimal():
		return appendDecimal(out, data, m.scale)
	case m.name == "uuid" && len(data) == len(uuid.UUID{}):
		return appendString(out, uuid.UUID(data).String()), nil
	case m.name == "io.debezium.data.Bits" && len(data) <= maxDecimal:
		bigEndian := slices.Clone(data)
		slices.Reverse(bigEndian)
		return new(big.Int).SetBytes(bigEndian).Append(out, 10), nil
	case m.name == "duration" && len(data) == 12:
		months, days, millis := binary.LittleEndian.Uint32(data), binary.LittleEndian.Uint32(data[4:]), binary.LittleEndian.Uint32(data[8:])
		if months == 0 {
			return appendSeconds(out, int64(days)*secondsPerDay*1000+int64(millis), time.Millisecond), nil
		}
		// A month has no fixed length.
		out = fmt.Appendf(out, `"P%dM%dDT`, months, days)
		return append(appendSeconds(out, int64(millis), time.Millisecond), `S"`...), nil
	}
	return append(base64.StdEncoding.AppendEncode(append(out, '"'), data), '"'), nil
}

// appendBigDecimal takes Avro's bytes of the unscaled value, followed by its int of the scale.
func appendBigDecimal(out, data []byte) ([]byte, error) {
	t := transcoder{in: data}
	unscaled := t.take(t.long())
	scale := t.long()
	if t.err != nil || len(t.in) > 0 {
		return out, errors.New("a big-decimal is not its digits followed by its scale")
	}
	return appendDecimal(out, unscaled, strconv.FormatInt(scale, 10))
}

// appendDecimal writes a number with all its digits, from the two's complement of its unscaled value.
func appendDecimal(out, data []byte, scaleText string) ([]byte, error) {
	scale, err := strconv.Atoi(scaleText)
	switch {
	case err != nil:
		return out, errors.New("a decimal has no scale")
	case len(data) == 0:
		return out, errors.New("a decimal has no digits")
	case len(data) > maxDecimal || scale > maxDecimal || scale < -maxDecimal:
		return out, errors.New("a decimal has too many digits")
	}
	unscaled := new(big.Int).SetBytes(data)
	if data[0] >= 0x80 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(scale, -scale))), nil)
	if scale <= 0 {
		return unscaled.Mul(unscaled, power).Append(out, 10), nil
	}
	return append(out, new(big.Rat).SetFrac(unscaled, power).FloatString(scale)...), nil
}
