package message

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/hamba/avro/v2"
)

// maxDecimal bounds a decimal's bytes and its scale, as printing one takes more than linear time.
const maxDecimal = 1000

// appendString leaves invalid UTF-8 as it is, for the check of the whole text to find.
func appendString[T string | []byte](out []byte, text T) []byte {
	out = append(out, '"')
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"', c == '\\':
			out = append(out, '\\', c)
		case c < ' ':
			const hex = "0123456789abcdef"
			out = append(out, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			out = append(out, c)
		}
	}
	return append(out, '"')
}

// appendFloat writes what JSON has no number for as a string: null would mean that the value is absent.
func appendFloat(out []byte, f float64, bits int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return appendString(out, fmt.Sprint(f))
	}
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(out, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(out, f, 'f', -1, bits)
}

func appendInteger(out []byte, n int64, schema *avro.PrimitiveSchema) []byte {
	var t time.Time
	layout := time.RFC3339Nano
	switch meaning(schema) {
	case "date", "io.debezium.time.Date":
		t, layout = time.Unix(n*24*60*60, 0), time.DateOnly
	case "timestamp-millis", "local-timestamp-millis", "io.debezium.time.Timestamp":
		t = time.UnixMilli(n)
	case "timestamp-micros", "local-timestamp-micros", "io.debezium.time.MicroTimestamp":
		t = time.UnixMicro(n)
	case "timestamp-nanos", "local-timestamp-nanos", "io.debezium.time.NanoTimestamp":
		t = time.Unix(0, n)
	default:
		return strconv.AppendInt(out, n, 10)
	}
	return append(t.UTC().AppendFormat(append(out, '"'), layout), '"')
}

// meaning returns a number's logical type, even one that the library does not know, or else Kafka Connect's name for it.
func meaning(schema *avro.PrimitiveSchema) string {
	if logical := schema.Logical(); logical != nil {
		return string(logical.Type())
	}
	if name, ok := schema.Prop("logicalType").(string); ok {
		return name
	}
	name, _ := schema.Prop("connect.name").(string)
	return name
}

// appendBinary writes a decimal as a number with all its digits, and other bytes in base64.
func appendBinary(out, data []byte, logical avro.LogicalSchema) ([]byte, error) {
	decimal, ok := logical.(*avro.DecimalLogicalSchema)
	if !ok {
		return append(base64.StdEncoding.AppendEncode(append(out, '"'), data), '"'), nil
	}
	if len(data) > maxDecimal || decimal.Scale() > maxDecimal {
		return out, errors.New("a decimal has too many digits")
	}
	unscaled := new(big.Int).SetBytes(data)
	if len(data) > 0 && data[0] >= 0x80 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(decimal.Scale())), nil)
	return append(out, new(big.Rat).SetFrac(unscaled, divisor).FloatString(decimal.Scale())...), nil
}
