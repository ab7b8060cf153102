package ruleinput_test

import (
	"fmt"
	"strings"
	"testing"

	"feeder/internal/kafka/message"
	"feeder/internal/kind/rule"
	"feeder/internal/kind/rule/ruleinput"
	"feeder/internal/spec"
)

func TestADebeziumChangeGivesTheRuleThatItsRowHolds(t *testing.T) {
	const (
		decimal = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`
		schema  = `{"type":"struct","fields":[{"field":"op"},{"field":"after","type":"struct","fields":[
			{"field":"id",` + decimal + `},{"field":"item","type":"bytes"},{"field":"boost",` + decimal + `},
			{"field":"ends_at","type":"int64","name":"io.debezium.time.Timestamp"}]}]}`
		left = `"__debezium_unavailable_value"`
	)
	decoder := ruleinput.NewDecoder(spec.Mapping{Fields: map[string]string{"scene": "where.scene"}}, nil)
	for _, c := range []struct{ schema, row, want string }{
		{schema, `"id":"Arw=","action":"boost","item":"dTE=","boost":"BOI=","ends_at":253402300799000`, "7 u1 12.5 9999"},
		{"null", `"id":"a","action":"block","item":"m1  ","notes":` + left, "a m1 0 1"},
		{"null", `"id":"Arw=","action":"block","item":"m1"`, "Arw= m1 0 1"},
		{"null", `"id":"a","deleted":true,"action":"pin","item":` + left, "a  0 1"},
		{"null", `"id":"a","action":"block","item":` + left, "item was left out"},
		{"null", `"id":"a","action":"pin","item":"m1","position":1,"where":` + left, `scene (from "where.scene") was left out`},
		{"null", `"id":"a","action":"block","item":"Arw="`, "schemas.enable"},
		{"null", `"id":"a","action":"boost","item":"m1","boost":"AYag"`, "decimal.handling.mode"},
	} {
		value := `{"schema":` + c.schema + `,"payload":{"op":"u","after":{"updated_at":"2020-01-01T00:00:00Z",` + c.row + `}}}`
		content, err := message.NewDecoder(message.Registry{}, "").Decode(t.Context(), []byte(value), nil)
		if err != nil {
			t.Fatal(err)
		}
		found, _, err := decoder.Decode(content.Records, rule.Envelope{Columns: content}, noon)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s %s %v %d", found[0].ID, found[0].Item, found[0].Boost, found[0].EndsAt.Year())
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.row, got, c.want)
		}
	}
}

func TestARulesBinaryColumnsAreTheTextThatTheyHold(t *testing.T) {
	const value = `{"schema":{"type":"struct","fields":[{"field":"op"},{"field":"after","type":"struct","fields":[
		{"field":"action","type":"bytes"},{"field":"scene","type":"bytes"}]}]},
		"payload":{"op":"c","after":{"id":1,"item":1,"updated_at":"2020-01-01T00:00:00Z","action":"YmxvY2s=","scene":"aG9tZQ=="}}}`
	content, err := message.NewDecoder(message.Registry{}, "").Decode(t.Context(), []byte(value), nil)
	if err != nil {
		t.Fatal(err)
	}
	found, _, err := ruleinput.NewDecoder(spec.Mapping{}, nil).Decode(content.Records, rule.Envelope{Columns: content}, noon)
	if err != nil || found[0].Scene != "home" || !found[0].IsTakedown() {
		t.Errorf("got %+v, %v", found, err)
	}
}
