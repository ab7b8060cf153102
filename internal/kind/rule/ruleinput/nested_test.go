package ruleinput_test

import (
	"testing"

	"feeder/internal/kafka/message"
	"feeder/internal/kind/rule"
	"feeder/internal/kind/rule/ruleinput"
	"feeder/internal/spec"
)

func TestNestedBytesInARuleAreTheTextThatTheyHold(t *testing.T) {
	const value = `{"schema":{"type":"struct","fields":[{"field":"scene","type":"bytes"},
		{"field":"target","type":"struct","fields":[{"field":"id","type":"bytes"}]}]},
		"payload":{"id":1,"action":"block","updated_at":"2020-01-01T00:00:00Z","target":{"id":"dTE="},"scene":"aG9tZQ=="}}`
	content, err := message.NewDecoder(message.Registry{}, "").Decode(t.Context(), []byte(value), nil)
	if err != nil {
		t.Fatal(err)
	}
	decoder := ruleinput.NewDecoder(spec.Mapping{Fields: map[string]string{"item": "target.id"}}, nil)
	found, _, err := decoder.Decode(content.Records, rule.Envelope{Columns: content}, noon)
	if err != nil || found[0].Item != "u1" || found[0].Scene != "home" {
		t.Errorf("got %+v, %v", found, err)
	}
}
