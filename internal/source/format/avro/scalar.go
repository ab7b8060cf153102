package avro

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/hamba/avro/v2"

	"feeder/internal/record"
	"feeder/internal/source/format/table"
)

const (
	secondsPerDay = 24 * 60 * 60
	// maxDecimalBytes is far more than the 32 that BigQuery's BIGNUMERIC takes.
	maxDecimalBytes, maxScale = 512, 1000
)

// connectTypes are the logical types that Debezium states only under Kafka Connect's own property.
var connectTypes = map[string]string{
	"io.debezium.time.Date":           "date",
	"io.debezium.time.Time":           "time-millis",
	"io.debezium.time.MicroTime":      "time-micros",
	"io.debezium.time.NanoTime":       "time-nanos",
	"io.debezium.time.Timestamp":      "local-timestamp-millis",
	"io.debezium.time.MicroTimestamp": "local-timestamp-micros",
	"io.debezium.time.NanoTimestamp":  "local-timestamp-nanos",
	"io.debezium.time.ZonedTimestamp": "datetime",
	"io.debezium.time.MicroDuration":  "duration",
}

// Writers with the Julian calendar differ from others on days before its reform, and on zones' offsets before 1900.
var (
	calendarReform = time.Date(1582, time.October, 15, 0, 0, 0, 0, time.UTC)
	offsetsAgree   = time.Date(1900, time.January, 1, 0, 0, 0, 0, time.UTC)
	errJulian      = errors.New("is an early time in its writer's legacy calendar; " +
		"have it use the Gregorian one, as Spark does with spark.sql.avro.datetimeRebaseModeInWrite=CORRECTED")
)

var perSecond = map[string]int64{"millis": 1e3, "micros": 1e6, "nanos": 1e9}

func logicalOf(schema avro.Schema) (name string, logical avro.LogicalSchema) {
	if typed, ok := schema.(avro.LogicalTypeSchema); ok && typed.Logical() != nil {
		return string(typed.Logical().Type()), typed.Logical()
	}
	property := func(key string) (text string) {
		if described, ok := schema.(avro.PropertySchema); ok {
			text, _ = described.Prop(key).(string)
		}
		return text
	}
	if spark := property("spark.sql.catalyst.type"); strings.HasPrefix(spark, "interval") {
		return spark, nil
	}
	return cmp.Or(property("logicalType"), connectTypes[property("connect.name")]), nil
}

func (c *compiler) scalar(schema avro.Schema) *node {
	name, logical := logicalOf(schema)
	var n *node
	switch schema.Type() {
	case avro.Boolean:
		return valueNode(record.Bool, func(d *decoder) record.Value { return record.BoolValue(d.ReadBool()) })
	case avro.Float:
		return valueNode(record.Float, func(d *decoder) record.Value { return record.Float32Value(d.ReadFloat()) })
	case avro.Double:
		return valueNode(record.Float, func(d *decoder) record.Value { return record.FloatValue(d.ReadDouble()) })
	case avro.String:
		return c.text(name)
	case avro.Int, avro.Long:
		if n = c.integer(name); n == nil {
			n = refusedNode(name, func(d *decoder) { d.ReadLong() })
		}
	default:
		read := bytesOf(schema)
		if n = binaryNode(name, logical, read); n == nil {
			n = refusedNode(name, func(d *decoder) { read(d) })
		}
	}
	return n
}

func valueNode(typ record.Type, read func(*decoder) record.Value) *node {
	return &node{typ: typ, read: func(d *decoder) datum { return datum{value: read(d)} }}
}

// refusedNode is for a logical type whose bare number or bytes would mislead.
func refusedNode(logical string, skip func(*decoder)) *node {
	err := fmt.Errorf("is of the Avro logical type %.40q, which Feeder cannot read; leave it out with `select:`", logical)
	return &node{typ: record.String, refusal: err, read: func(d *decoder) datum {
		skip(d)
		return datum{err: err}
	}}
}

func enumNode(symbols []string) *node {
	return &node{typ: record.String, read: func(d *decoder) datum {
		i := d.ReadLong()
		if i < 0 || i >= int64(len(symbols)) {
			return d.fail(fmt.Errorf("an enum of %d symbols has no symbol %d", len(symbols), i))
		}
		return datum{value: record.StringValue(symbols[i])}
	}}
}

func textDatum(text string) datum {
	if !utf8.ValidString(text) {
		return datum{err: fmt.Errorf("%.40q is not valid UTF-8", text)}
	}
	return datum{value: record.StringValue(text)}
}

// text reads BigQuery's datetime as a time. Other logical types of strings, such as uuid and varchar, are their text.
func (c *compiler) text(logical string) *node {
	if logical != "datetime" {
		return &node{typ: record.String, read: func(d *decoder) datum { return textDatum(d.ReadString()) }}
	}
	return &node{typ: record.Timestamp, read: func(d *decoder) datum {
		v, err := record.Parse(d.ReadString(), record.Timestamp, c.zone)
		return datum{value: v, err: err}
	}}
}

// integer returns nil for a logical type that it does not know.
func (c *compiler) integer(logical string) *node {
	cut := strings.LastIndex(logical, "-")
	kind, per := logical[:max(cut, 0)], perSecond[logical[cut+1:]]
	instant := func(n int64) time.Time { return time.Unix(n/per, n%per*(1e9/per)).UTC() }
	switch {
	case logical == "":
		return valueNode(record.Int64, func(d *decoder) record.Value { return record.IntValue(d.ReadLong()) })
	case logical == "date":
		return &node{typ: record.Timestamp, read: func(d *decoder) datum {
			midnight := time.Unix(int64(d.ReadInt())*secondsPerDay, 0).UTC()
			if c.julian && midnight.Before(calendarReform) {
				return datum{err: errJulian}
			}
			return datum{value: record.TimeValue(record.InZone(midnight, c.zone)), text: midnight.Format(time.DateOnly)}
		}}
	case per == 0:
		return nil
	case kind == "timestamp":
		return &node{typ: record.Timestamp, read: func(d *decoder) datum {
			at := instant(d.ReadLong())
			if c.julian && at.Before(offsetsAgree) {
				return datum{err: errJulian}
			}
			return datum{value: record.TimeValue(at)}
		}}
	case kind == "local-timestamp":
		return valueNode(record.Timestamp, func(d *decoder) record.Value {
			return record.TimeValue(record.InZone(instant(d.ReadLong()), c.zone))
		})
	case kind == "time":
		return &node{typ: record.String, read: func(d *decoder) datum {
			n := d.ReadLong()
			if n < 0 || n/per >= secondsPerDay {
				return datum{err: fmt.Errorf("%d is not a time of day as %s", n, logical)}
			}
			return datum{value: record.StringValue(instant(n).Format("15:04:05.999999999"))}
		}}
	}
	return nil
}

func bytesOf(schema avro.Schema) func(*decoder) []byte {
	fixed, ok := schema.(*avro.FixedSchema)
	if !ok {
		return func(d *decoder) []byte { return d.ReadBytes() }
	}
	return func(d *decoder) []byte {
		if fixed.Size() < 0 || fixed.Size() > maxBlockBytes {
			d.fail(errLargeBlock)
			return nil
		}
		data := make([]byte, fixed.Size())
		d.Read(data)
		return data
	}
}

// binaryNode returns nil for a logical type that it does not know.
func binaryNode(name string, logical avro.LogicalSchema, read func(*decoder) []byte) *node {
	decimal, isDecimal := logical.(*avro.DecimalLogicalSchema)
	switch {
	case name == "":
		return &node{typ: record.String, read: func(d *decoder) datum { return textDatum(string(read(d))) }}
	case name == "uuid":
		return &node{typ: record.String, read: func(d *decoder) datum {
			id, err := uuid.FromBytes(read(d))
			return datum{value: record.StringValue(id.String()), err: err}
		}}
	case isDecimal && decimal.Scale() <= maxScale:
		n := &node{typ: record.Float, read: func(d *decoder) datum { return decimalDatum(read(d), decimal.Scale()) }}
		if decimal.Scale() == 0 {
			n.typ = record.Int64
		}
		return n
	}
	return nil
}

// decimalDatum reads big-endian two's complement.
func decimalDatum(data []byte, scale int) datum {
	if len(data) > maxDecimalBytes {
		return datum{err: fmt.Errorf("is a decimal of more than %d bytes", maxDecimalBytes)}
	}
	unscaled := new(big.Int).SetBytes(data)
	if len(data) > 0 && data[0] >= 0x80 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	return datum{value: record.StringValue(table.DecimalText(unscaled, scale)), form: numeral}
}
