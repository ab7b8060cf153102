package message_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hamba/avro/v2"

	"feeder/internal/fault"
	"feeder/internal/kafka/message"
)

type object = map[string]any

// registry stands in for a user's. It answers by path, or with status if that is set.
type registry struct {
	message.Registry
	calls, status atomic.Int32
}

func newRegistry(t *testing.T, answers map[string]object) *registry {
	t.Helper()
	r := &registry{}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.calls.Add(1)
		answer, known := answers[request.URL.EscapedPath()]
		switch _, password, _ := request.BasicAuth(); {
		case r.status.Load() != 0:
			w.WriteHeader(int(r.status.Load()))
			return
		case password != "s3cret":
			w.WriteHeader(http.StatusUnauthorized)
		case !known:
			w.WriteHeader(http.StatusNotFound)
			answer = object{"error_code": 40403}
		}
		_ = json.NewEncoder(w).Encode(answer)
	}))
	t.Cleanup(server.Close)
	r.Registry = message.Registry{URL: server.URL + "/", Username: "u", Password: "s3cret", TLS: server.Client().Transport.(*http.Transport).TLSClientConfig}
	return r
}

func decoderOf(t *testing.T, schema string) *message.Decoder {
	t.Helper()
	return message.NewDecoder(newRegistry(t, map[string]object{"/schemas/ids/1": {"schema": schema}}).Registry, "")
}

func framed(id byte, body ...byte) []byte { return append([]byte{0, 0, 0, 0, id}, body...) }

func recordOf(fieldType string) string {
	return `{"type":"record","name":"R","fields":[{"name":"v","type":` + fieldType + `}]}`
}

func TestAvroValuesKeepTheirMeaning(t *testing.T) {
	at := time.Date(2026, 3, 1, 2, 3, 4, 567891234, time.UTC)
	for _, c := range []struct {
		fieldType string
		value     any
		want      string
	}{
		{`"long"`, int64(math.MinInt64 + 1), `-9223372036854775807`},
		{`"float"`, float32(0.1), `0.1`},
		{`"double"`, 1e300, `1e+300`},
		{`"double"`, math.NaN(), `"NaN"`},
		{`"boolean"`, true, `true`},
		{`"string"`, "é\"\\\n,", `"é\"\\\u000a,"`},
		{`"bytes"`, []byte{0xff}, `"/w=="`},
		{`["null","string"]`, nil, `null`},
		{`["null","string"]`, "a", `"a"`},
		{`{"type":"enum","name":"E","symbols":["ON","OFF"]}`, "OFF", `"OFF"`},
		{`{"type":"array","items":"int"}`, []int{}, `[]`},
		{`{"type":"map","values":{"type":"array","items":"int"}}`, object{"k": []int{1, 2}}, `{"k":[1,2]}`},
		{`{"type":"int","logicalType":"date"}`, at, `"2026-03-01"`},
		{`{"type":"long","logicalType":"timestamp-millis"}`, at, `"2026-03-01T02:03:04.567Z"`},
		{`{"type":"long","logicalType":"timestamp-micros"}`, at, `"2026-03-01T02:03:04.567891Z"`},
		{`{"type":"long","logicalType":"timestamp-nanos"}`, at.UnixNano(), `"2026-03-01T02:03:04.567891234Z"`},
		{`{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}`, at.UnixMicro(), `"2026-03-01T02:03:04.567891Z"`},
		{`{"type":"bytes","logicalType":"decimal","precision":30,"scale":2}`, big.NewRat(9007199254740993, 100), `90071992547409.93`},
		{`{"type":"fixed","name":"D","size":12,"logicalType":"duration"}`, avro.LogicalDuration{Days: 1, Milliseconds: 500}, `86400.5`},
		{`{"type":"fixed","name":"D","size":12,"logicalType":"duration"}`, avro.LogicalDuration{Months: 2, Milliseconds: 500}, `"P2M0DT0.5S"`},
		{`{"type":"fixed","name":"F","size":8,"logicalType":"decimal","precision":9,"scale":3}`, big.NewRat(-5, 4), `-1.250`},
	} {
		schema := recordOf(c.fieldType)
		body, err := avro.Marshal(avro.MustParse(schema), object{"v": c.value})
		if err != nil {
			t.Fatal(c.fieldType, err)
		}
		if got := describe(decoderOf(t, schema).Decode(t.Context(), framed(1, body...), nil)); got != `{"v":`+c.want+`}` {
			t.Errorf("%s: got %s, want %s", c.fieldType, got, c.want)
		}
	}
}

func TestBrokenAvroIsBadInput(t *testing.T) {
	huge := binary.AppendVarint(nil, math.MaxInt64)
	for _, c := range []struct {
		fieldType string
		body      []byte
		want      string
	}{
		{`"string"`, huge, "too early"},
		{`"bytes"`, []byte{1}, "too early"},
		{`"string"`, []byte{2, 0xff}, "UTF-8"},
		{`"int"`, []byte{2, 2}, "left over"},
		{`["null","int"]`, []byte{4}, "choice 2"},
		{`{"type":"array","items":"long"}`, huge, "too early"},
		{`{"type":"array","items":"null"}`, huge, "MiB of JSON"},
		{`["null","R"]`, slices.Repeat([]byte{2}, 1<<20), "nested"},
		{`"nonsense"`, nil, "not a valid Avro schema"},
	} {
		_, err := decoderOf(t, recordOf(c.fieldType)).Decode(t.Context(), framed(1, c.body...), nil)
		if fault.KindOf(err) != fault.BadInput || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.fieldType, err, c.want)
		}
	}

	decoder := decoderOf(t, recordOf(`["null","R","boolean","float","string",{"type":"map","values":"R"},{"type":"bytes","logicalType":"decimal","precision":4}]`))
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		value := framed(1)
		for range random.IntN(8) {
			value = append(value, byte(random.IntN(14)))
		}
		if decoded, err := decoder.Decode(t.Context(), value, nil); fault.KindOf(err) != fault.BadInput && len(decoded.Records) != 1 {
			t.Fatalf("%x: %s", value, describe(decoded, err))
		}
	}
}

func TestSchemasAreFetchedOnceAndARegistrysTroubleIsNotTheMessages(t *testing.T) {
	envelope := `{"type":"record","name":"Envelope","fields":[{"name":"before","type":["null","R"]},{"name":"after","type":["null","R"]},{"name":"op","type":"string"}]}`
	r := newRegistry(t, map[string]object{
		"/schemas/ids/1":             {"schema": envelope, "references": []object{{"name": "R", "subject": "a/b", "version": 3}}},
		"/subjects/a%2Fb/versions/3": {"schema": recordOf(`"long"`)},
		"/schemas/ids/2":             {"schema": recordOf(`"string"`)},
		"/schemas/ids/3":             {"schema": "{}", "schemaType": "JSON"},
		"/schemas/ids/4":             {"schema": "message R {}", "schemaType": "PROTOBUF"},
	})
	change := framed(1, 2, 14, 0, 2, 'd')
	wrong, untrusting := r.Registry, r.Registry
	wrong.Password, untrusting.TLS = "s3cret-not", nil
	for _, settings := range []message.Registry{wrong, untrusting} {
		if _, err := message.NewDecoder(settings, "").Decode(t.Context(), change, nil); fault.KindOf(err) != fault.Config || strings.Contains(err.Error(), "s3cret") {
			t.Error("wrong settings:", err)
		}
	}
	decoder := message.NewDecoder(r.Registry, "")
	for status, kind := range map[int32]fault.Kind{503: "", 429: "", 200: "", 404: fault.Config} {
		r.status.Store(status)
		if _, err := decoder.Decode(t.Context(), change, nil); err == nil || fault.KindOf(err) != kind {
			t.Errorf("status %d: %v", status, err)
		}
	}

	r.status.Store(0)
	r.calls.Store(0)
	for range 3 {
		for value, want := range map[string]string{
			string(change):              `{"v":7} image deleted`,
			string(framed(2, 2, 'x')):   `{"v":"x"}`,
			string(framed(3, '{', '}')): `{}`,
			string(framed(4)):           fmt.Sprintf("BadInput: schema 4: its type is %q, and only Avro and JSON are read", "PROTOBUF"),
			string(framed(9)):           "BadInput: schema 9: the registry does not know it",
		} {
			if got := describe(decoder.Decode(t.Context(), []byte(value), nil)); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	}
	if calls := r.calls.Load(); calls != 6 {
		t.Errorf("the registry was asked %d times for 5 ids and a reference", calls)
	}
}

func TestSchemasThatOnlyARegistryAcceptsAreRead(t *testing.T) {
	for _, schema := range []string{
		`{"type":"record","name":"Value","namespace":"my-shop.public.2026","fields":[{"name":"v","type":["null","int"]}]}`,
		`{"type":"record","name":"R","fields":[{"name":"v","type":["null","int"],"default":"null"}]}`,
		`{"type":"record","name":"R","fields":[{"name":"v","type":["null","int"],"default":0,"order":"ASCENDING","doc":1}]}`,
		recordOf(`[{"type":"enum","name":"E","symbols":["a-b"],"default":"none"},"int"]`),
		recordOf(`[{"type":"array","items":{"type":"record","name":"I","fields":[{"name":"s","type":"string","default":null}]}},"int"]`),
	} {
		if got := describe(decoderOf(t, schema).Decode(t.Context(), framed(1, 2, 14), nil)); got != `{"v":7}` {
			t.Errorf("%s: got %s", schema, got)
		}
	}
}

func TestOnlyAvroTimesWithoutAZoneFollowTheZone(t *testing.T) {
	const connect = `{"type":"long","logicalType":"timestamp-millis","connect.name":"org.apache.kafka.connect.data.Timestamp"}`
	at := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		fieldType string
		count     int64
		want      string
	}{
		{`{"type":"long","logicalType":"local-timestamp-millis"}`, at.UnixMilli(), "2026-03-01T18:00:00Z"},
		{`{"type":"long","logicalType":"local-timestamp-micros"}`, at.UnixMicro(), "2026-03-01T18:00:00Z"},
		{`{"type":"long","logicalType":"local-timestamp-nanos"}`, at.UnixNano(), "2026-03-01T18:00:00Z"},
		{`{"type":"long","logicalType":"local-timestamp-millis"}`, 253402300799000, "9999-12-31T23:59:59"},
		{`{"type":"long","logicalType":"timestamp-millis"}`, at.UnixMilli(), "2026-03-01T12:00:00Z"},
		{connect, at.UnixMilli(), "2026-03-01T12:00:00Z"},
		{`{"type":"int","logicalType":"time-millis"}`, 3_723_500, "01:02:03.5"},
	} {
		value := binary.AppendVarint(framed(1), c.count)
		if got := describe(decoderOf(t, recordOf(c.fieldType)).Decode(t.Context(), value, time.FixedZone("", -6*3600))); got != `{"v":"`+c.want+`"}` {
			t.Errorf("%s: got %s, want %s", c.fieldType, got, c.want)
		}
	}
}
