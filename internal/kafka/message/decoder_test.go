package message_test

import (
	"strings"
	"testing"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kafka/message"
	"feeder/internal/spec"
)

// describe puts all of a result on one line.
func describe(decoded message.Decoded, err error) string {
	if err != nil {
		return string(fault.KindOf(err)) + ": " + err.Error()
	}
	var parts []string
	for _, record := range decoded.Records {
		parts = append(parts, record.Raw)
	}
	if decoded.Image {
		parts = append(parts, "image")
	}
	if decoded.Deleted {
		parts = append(parts, "deleted")
	}
	if !decoded.Time.IsZero() {
		parts = append(parts, decoded.Time.Format(time.RFC3339Nano))
	}
	return strings.Join(parts, " ")
}

func TestEnvelopesAreOpenedAndPlainRecordsLeftAlone(t *testing.T) {
	for _, c := range []struct {
		envelope    spec.Envelope
		value, want string
	}{
		{"", ` {"id":9007199254740993}`, `{"id":9007199254740993}`},
		{"", `[{"a":1}, {"op":"c"}]`, `{"a":1} {"op":"c"}`},
		{"", `[]`, ``},
		{"", `{"op":"d","after":"noon"}`, `{"op":"d","after":"noon"}`},
		{"", `{"schema":{},"payload":{},"id":1}`, `{"schema":{},"payload":{},"id":1}`},
		{"", `{"schema":{"type":"struct"},"payload":{"a":1}}`, `{"a":1}`},
		{"", `{"schema":{"type":"struct","fields":[{"field":"a","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}]},"payload":{"a":12.50,"b":[]}}`, `{"a":12.50,"b":[]}`},
		{"", `{"schema":null,"payload":null}`, ``},
		{"", `{"op":"c","before":null,"after":{"a":null},"source":{"ts_ms":1000},"ts_ms":2000}`, `{"a":null} image 1970-01-01T00:00:01Z`},
		{"", `{"op":"u","before":{"a":1},"after":{"a":2},"source":{"ts_ms":1000,"ts_us":1000001}}`, `{"a":2} image 1970-01-01T00:00:01.000001Z`},
		{"", `{"op":"r","after":{"a":1},"source":{"ts_ms":0},"ts_ms":2000}`, `{"a":1} image 1970-01-01T00:00:02Z`},
		{"", `{"schema":{},"payload":{"op":"d","before":{"a":1},"after":null}}`, `{"a":1} image deleted`},
		{"", `{"op":"d","before":null,"after":null}`, `image deleted`},
		{"", `{"op":"m","source":{},"message":{}}`, `image`},
		{"", `{"a":1,"__deleted":"true"}`, `{"a":1,"__deleted":"true"} image deleted`},
		{"", `{"a":1,"__deleted":"false"}`, `{"a":1,"__deleted":"false"} image`},
		{spec.Debezium, `{"__op":"d","__source_ts_ms":1000}`, `{"__op":"d","__source_ts_ms":1000} image deleted 1970-01-01T00:00:01Z`},
		{spec.NoEnvelope, `{"op":"d","before":{}}`, `{"op":"d","before":{}}`},
	} {
		if got := describe(message.NewDecoder(message.Registry{}, c.envelope).Decode(t.Context(), []byte(c.value), nil)); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.value, got, c.want)
		}
	}
	if got := describe(message.NewDecoder(message.Registry{}, spec.Debezium).Decode(t.Context(), nil, nil)); got != "" {
		t.Error("a tombstone gave", got)
	}
}

func TestBrokenMessagesAreBadInput(t *testing.T) {
	for _, c := range []struct {
		envelope    spec.Envelope
		value, want string
	}{
		{"", ``, "empty"},
		{"", `{"a":`, "not JSON"},
		{"", `{} {}`, "not JSON"},
		{"", strings.Repeat("[", 1<<20), "not JSON"},
		{"", "{\"a\":\"\xff\"}", "UTF-8"},
		{"", `null`, "not a JSON object"},
		{"", `[{},2]`, "element 2"},
		{"", `[{"op":"d","before":{}}]`, "one in each message"},
		{"", `{"schema":{"type":"struct","fields":[{"field":"a","type":"bytes","name":"org.apache.kafka.connect.data.Decimal"}]},"payload":{"a":"BOI="}}`, "a: a decimal has no scale"},
		{"", `{"op":"c","after":{"a":{"scale":99999999,"value":"BOI="}}}`, "too many digits"},
		{"", `{"schema":` + strings.Repeat(`{"type":"array","items":`, 200) + "{}" + strings.Repeat("}", 200) + `,"payload":{}}`, "nested"},
		{"", `{"op":"t","source":{}}`, "truncated"},
		{"", `{"op":"c","before":null,"after":"{}"}`, "not an object"},
		{"", "\x00\x00", "too short"},
		{"", "\x00\x00\x00\x00\x07x", "no schema registry"},
		{spec.Debezium, `{"a":1}`, "not a Debezium change"},
		{spec.Debezium, `{"op":"x","after":{}}`, `unknown op "x"`},
	} {
		_, err := message.NewDecoder(message.Registry{}, c.envelope).Decode(t.Context(), []byte(c.value), nil)
		if fault.KindOf(err) != fault.BadInput || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: got %v, want %q", c.value, err, c.want)
		}
	}
}

func BenchmarkPlainJSON(b *testing.B) {
	decoder, ctx := message.NewDecoder(message.Registry{}, ""), b.Context()
	value := []byte(`{"event_id":"e-1234567","user_id":48213,"movie_id":1210,"rating":4.5,"ts":"2026-03-01T10:00:00Z"}`)
	for b.Loop() {
		if _, err := decoder.Decode(ctx, value, nil); err != nil {
			b.Fatal(err)
		}
	}
}
