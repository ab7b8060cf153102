package ruleinput_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"feeder/internal/fault"
	"feeder/internal/kind/rule"
	"feeder/internal/kind/rule/ruleinput"
	"feeder/internal/spec"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

var cms = spec.Mapping{
	Fields: map[string]string{
		"id": "meta.key", "updated_at": "modified", "action": "status", "item": "target.id", "position": "value", "boost": "value", "deleted": "live",
	},
	Values: map[string]map[string]string{
		"action":  {"OFFLINE": "block", "ONLINE": "delete", "DRAFT": "ignore", "3": "boost"},
		"deleted": {"true": "false", "false": "true"},
		"scene":   {"ALL": ""},
	},
}

func TestDecodingIsLiberalWhereThatIsUnambiguous(t *testing.T) {
	const head = `{"id":"r","updated_at":"2026-03-01T11:00:00Z",`
	const theirs = `{"meta":{"key":"r"},"modified":1772362800000,"target":{"id":7.0},`
	for _, c := range []struct {
		mapping  spec.Mapping
		envelope rule.Envelope
		record   string
		// want is the rule's JSON, or part of the error.
		want string
	}{
		{record: `{"id":9007199254740993,"updated_at":1772362800000000001,"version":"9007199254740993","action":"BLOCK","item":9007199254740993}`,
			want: `{"id":"9007199254740993","updated_at":"2026-03-01T11:00:00.000000001Z","version":9007199254740993,"action":"block","item":"9007199254740993"}`},
		{record: `{"id":"r","updated_at":"2026-03-01 12:00:00","action":"block_author","item":"007","deleted":0,"scene":" ","starts_at":"0000-00-00 00:00:00","ends_at":0,"version":""}`,
			want: head + `"action":"block_author","author":"007"}`},
		{record: head + `"action":"insert","item":"a","position":"2","boost":"n/a","group":5,"group_size":2.0,"ends_at":1.7723628e9}`,
			want: head + `"action":"insert","item":"a","position":2,"ends_at":"2026-03-01T11:00:00Z","group":"5","group_size":2}`},
		{record: head + `"deleted":"true","action":"whatever"}`, want: head + `"deleted":true}`},
		{record: `{"id":"r","updated_at":"","action":""}`, envelope: rule.Envelope{Deleted: true, Time: noon.Add(-time.Hour)}, want: head + `"version":-9223372036854775808,"deleted":true}`},
		{record: head + `"version":4}`, envelope: rule.Envelope{Deleted: true, Time: noon}, want: head + `"version":4,"deleted":true}`},
		{mapping: cms, record: theirs + `"status":"offline","live":true,"scene":"ALL"}`, want: head + `"action":"block","item":"7"}`},
		{mapping: cms, record: theirs + `"status":3,"value":-1.5,"target.id":"literal"}`, want: head + `"action":"boost","item":"literal","boost":-1.5}`},
		{mapping: cms, record: theirs + `"status":"ONLINE"}`, want: head + `"deleted":true}`},
		{mapping: cms, record: theirs + `"status":"OFFLINE","live":false}`, want: head + `"deleted":true}`},

		{mapping: cms, record: theirs + `"status":"Archived"}`, want: `rule "r": action (from "status") "Archived" is not one of`},
		{mapping: cms, record: theirs + `"status":"OFFLINE","live":"maybe"}`, want: "`values.deleted`"},
		{record: `7`, want: "not a JSON object"},
		{record: `{"updated_at":1,"deleted":1}`, want: "id is missing"},
		{record: `{"id":"r","deleted":1}`, want: "updated_at is missing"},
		{record: `{"id":"r","updated_at":"2026-03-01T12:05:01Z","deleted":1}`, want: "in the future"},
		{record: head + `"item":"a"}`, want: "`fields.action`"},
		{record: head + `"action":"block","item":["a"]}`, want: "item is an array"},
		{record: head + `"action":"block","item":"a","version":1.5}`, want: "version"},
		{record: head + `"action":"insert","item":"a","position":0}`, want: "position must be"},
		{record: head + `"action":"boost","item":"a","boost":"Infinity"}`, want: "finite"},
		{record: head + `"action":"boost","item":"a"}`, want: "boost is missing"},
		{record: head + `"action":"pin","item":"a","ends_at":"01/02/2026"}`, want: "ends_at"},
	} {
		t.Run("", func(t *testing.T) {
			got, _, err := ruleinput.NewDecoder(c.mapping, time.FixedZone("", 3600)).Decode([]gjson.Result{gjson.Parse(c.record)}, c.envelope, noon)
			if !strings.HasPrefix(c.want, "{") {
				fails(t, err, fault.BadInput, c.want)
				return
			}
			equal(t, err, nil)
			encoded, err := json.Marshal(got[0])
			equal(t, err, nil)
			equal(t, string(encoded), c.want)
		})
	}
}

func TestAMessageIsDecodedWholeOrNotAtAll(t *testing.T) {
	records := gjson.Parse(`[{"status":"DRAFT"}, {"meta":{"key":1},"modified":5,"status":"ONLINE"}, {"meta":{"key":2}}]`).Array()
	d := ruleinput.NewDecoder(cms, nil)
	got, ignored, err := d.Decode(records[:2], rule.Envelope{}, noon)
	equal(t, []any{len(got), ignored, err}, []any{1, 1, nil})
	got, _, err = d.Decode(records, rule.Envelope{}, noon)
	fails(t, err, fault.BadInput, `record 3 of 3: rule "2"`)
	equal(t, len(got), 0)
}

func TestAnInvalidRecordKeepsBackNoBlockOfItsMessage(t *testing.T) {
	records := gjson.Parse(`[{"id":"a","updated_at":5,"action":"block","item":1}, {"id":"b"}, {"id":"c","updated_at":5,"action":"pin","item":3},
		{"id":"d"}, {"id":"e","updated_at":5,"action":"block_author","author":5}, {"id":"f","updated_at":5,"deleted":true}]`).Array()
	got, _, err := ruleinput.NewDecoder(spec.Mapping{}, nil).Decode(records, rule.Envelope{}, noon)
	fails(t, err, fault.BadInput, `record 2 of 6: rule "b"`)
	equal(t, len(got), 2)
	equal(t, got[0].ID+got[1].ID, "ae")
}

func TestDecodingRefusesAMessageWhoseGroupCannotBeWrittenAtOnce(t *testing.T) {
	decode := func(pins int, group string) ([]rule.Rule, error) {
		const record = `{"id":%d,"updated_at":"2026-03-01T11:00:00Z","action":%q,"item":1,"group":%q}`
		records := []gjson.Result{gjson.Parse(fmt.Sprintf(record, 0, "block", "g"))}
		for i := range pins {
			records = append(records, gjson.Parse(fmt.Sprintf(record, i+1, "pin", group)))
		}
		found, _, err := ruleinput.NewDecoder(spec.Mapping{}, nil).Decode(records, rule.Envelope{}, noon)
		return found, err
	}
	for pins, group := range map[int]string{rule.MaxGroup - 1: "g", rule.MaxGroup: ""} {
		found, err := decode(pins, group)
		equal(t, err, nil)
		equal(t, len(found), pins+1)
	}
	found, err := decode(rule.MaxGroup, "g")
	fails(t, err, fault.BadInput, "a message of its own")
	equal(t, len(found), 1)
}
