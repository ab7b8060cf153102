package message_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hamba/avro/v2"

	"feeder/internal/kafka/message"
	"feeder/internal/record"
)

func TestAvrosBytesInAKeyAreReadAtAnyDepth(t *testing.T) {
	const schema = `{"type":"record","name":"R","fields":[{"name":"next","type":["null","R"]},{"name":"user","type":{"type":"record","name":"U","fields":[
		{"name":"name","type":"bytes"},{"name":"id","type":{"type":"fixed","name":"I","size":16,"logicalType":"uuid"}}]}}]}`
	body, err := avro.Marshal(avro.MustParse(schema), object{"next": nil, "user": object{"name": []byte("u1"), "id": [16]byte{15: 1}}})
	if err != nil {
		t.Fatal(err)
	}
	decoded, err := decoderOf(t, schema).Decode(t.Context(), framed(1, body...), nil)
	if err != nil {
		t.Fatal(err)
	}
	const id = "00000000-0000-0000-0000-000000000001"
	for path, want := range map[string]string{"user.name": "u1", "user.id": id} {
		if got, err := decoded.Key(path, decoded.Records[0].Get(path)); err != nil || got.Str != want {
			t.Errorf("%s: got %s, %v, want %s", path, got, err, want)
		}
	}
	if got := decoded.Records[0].Get("user.id").Str; got != id {
		t.Errorf("as a value, the UUID is %s", got)
	}
}

func TestAFlattenedRowIsKnownByItsSchemasName(t *testing.T) {
	const (
		row    = "shop.public.users.Value"
		bytes  = `"type":"bytes"`
		list   = `"type":"array","items":{"type":"bytes"}`
		floats = `"type":"array","items":{"type":"float"}`
	)
	for _, c := range []struct{ name, fieldType, payload, want string }{
		{row, bytes, `"v":"dTE="`, `true "u1" <nil>`},
		{"com.shop.Value", bytes, `"v":"dTE="`, `false "dTE=" <nil>`},
		{row, list, `"v":["dTE=",null]`, `true ["u1",null] <nil>`},
		{row, list, `"v":["/wA="]`, "binary.handling.mode"},
		{row, floats, `"v":null`, "ExtractNewRecordState"},
		{row, floats, `"v":null,"__op":"u"`, "ExtractNewRecordState"},
		{row, floats, `"v":null,"__op":"c"`, "true null <nil>"},
	} {
		value := fmt.Sprintf(`{"schema":{"type":"struct","name":%q,"fields":[{"field":"v",%s}]},"payload":{%s}}`, c.name, c.fieldType, c.payload)
		decoded, err := message.NewDecoder(message.Registry{}, "").Decode(t.Context(), []byte(value), nil)
		if err != nil {
			t.Fatal(err)
		}
		v, err := decoded.Value("v", decoded.Records[0].Get("v"), record.ListOf(record.String))
		if got := fmt.Sprintf("%v %s %v", decoded.Image, v.Raw, err); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", value, got, c.want)
		}
	}

	const schema = `{"type":"record","name":"Value","namespace":"shop.public.users","connect.name":"` + row + `","fields":[{"name":"v","type":["null","int"]}]}`
	if got := describe(decoderOf(t, schema).Decode(t.Context(), framed(1, 0), nil)); got != `{"v":null} image` {
		t.Error("as Avro, got", got)
	}
}
