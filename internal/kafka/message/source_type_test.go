package message_test

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"feeder/internal/kafka/message"
	"feeder/internal/record"
)

func TestValuesThatNeedTheirSourceTypeAreNotGuessed(t *testing.T) {
	const (
		refused = "column.propagate.source.type"
		wrapped = "-9223372036854775808"
		isKey   = record.Type(255)
	)
	for _, c := range []struct {
		connector, sqlType, value string
		as                        record.Type
		want                      string
	}{
		{"mysql", "", wrapped, isKey, refused},
		{"mysql", "", wrapped, record.String, refused},
		{"mariadb", "", wrapped, record.Unknown, refused},
		{"mysql", "", wrapped, record.Int64, wrapped + " <nil>"},
		{"mysql", "", "-5000000000", isKey, "-5000000000 <nil>"},
		{"mysql", "", "-1.0E20", record.Float, "-1.0E20 <nil>"},
		{"mysql", "BIGINT", wrapped, isKey, wrapped + " <nil>"},
		{"mysql", "BIGINT UNSIGNED", wrapped, isKey, "9223372036854775808 <nil>"},
		{"postgresql", "", wrapped, isKey, wrapped + " <nil>"},

		{"postgresql", "", `"gold    "`, record.String, refused},
		{"postgresql", "", `"US "`, record.Unknown, refused},
		{"postgresql", "", `["abcd","ab  "]`, record.ListOf(record.String), refused},
		{"postgresql", "", `"12  "`, record.Int64, `"12  " <nil>`},
		{"postgresql", "", `"as it was typed "`, record.String, `"as it was typed " <nil>`},
		{"postgresql", "", `"A sentence.  "`, record.String, `"A sentence.  " <nil>`},
		{"postgresql", "TEXT", `"gold    "`, record.String, `"gold    " <nil>`},
		{"postgresql", "BPCHAR", `"gold    "`, record.String, `"gold" <nil>`},
		{"postgresql", "_BPCHAR", `["ab  ",null]`, record.Unknown, `["ab",null] <nil>`},
		{"mysql", "", `"gold    "`, record.String, `"gold    " <nil>`},
	} {
		const change = `{"schema":{"type":"struct","fields":[{"field":"op"},{"field":"after","type":"struct","fields":[
			{"field":"v","parameters":{"__debezium.source.column.type":%q}}]}]},
			"payload":{"op":"c","source":{"connector":%q},"after":{"v":%s}}}`
		decoded, err := message.NewDecoder(message.Registry{}, "").Decode(t.Context(), fmt.Appendf(nil, change, c.sqlType, c.connector, c.value), nil)
		if err != nil {
			t.Fatal(err)
		}
		v := decoded.Records[0].Get("v")
		if c.as == isKey {
			v, err = decoded.Key("v", v)
		} else {
			v, err = decoded.Value("v", v, c.as)
		}
		if got := fmt.Sprint(v.Raw, " ", err); !strings.Contains(got, c.want) {
			t.Errorf("%s %s from %s: got %s, want %s", c.sqlType, c.value, c.connector, got, c.want)
		}
	}
}

func TestAKeyThatIsADecimalOfThreeBytesIsRefusedWithoutASchema(t *testing.T) {
	for key, refused := range map[string]bool{"AYag": true, "Anna": false, "AB12": false} {
		decoded, err := message.NewDecoder(message.Registry{}, "").Decode(t.Context(), []byte(`{"op":"c","after":{"id":"`+key+`"}}`), nil)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := decoded.Key("id", decoded.Records[0].Get("id")); (err != nil) != refused {
			t.Errorf("%s: got %v", key, err)
		}
	}
}

// The sound values are what BigDecimalConversion of Apache Avro 1.12.1 gives.
func TestAvrosBigDecimalIsANumber(t *testing.T) {
	const schema = `{"type":"record","name":"R","fields":[{"name":"v","type":{"type":"bytes","logicalType":"big-decimal"}}]}`
	for encoded, want := range map[string]string{
		"0404e204": "12.5", "02fb04": "-0.05", "0402bc04": "7", "020c03": "1200",
		"1600d3c21bcecceda0fffff702": "99999999999999999999999.1",
		"":                           "", "0404e2": "", "7e04": "", "0104": "", "0404e20400": "",
	} {
		data, _ := hex.DecodeString(encoded)
		decoded, err := decoderOf(t, schema).Decode(t.Context(), framed(1, append([]byte{byte(2 * len(data))}, data...)...), nil)
		if (err != nil) != (want == "") {
			t.Errorf("%s: got the error %v", encoded, err)
		}
		if err != nil {
			continue
		}
		if got, err := decoded.Key("v", decoded.Records[0].Get("v")); err != nil || got.Raw != want {
			t.Errorf("%s: got %s, %v, want %s", encoded, got.Raw, err, want)
		}
	}
}
