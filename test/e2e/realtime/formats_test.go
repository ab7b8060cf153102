package realtime

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/hamba/avro/v2"

	"feeder/internal/fault"
	"feeder/internal/run/receipt"
	"feeder/starters"
	"feeder/test/e2e"
)

const profileChange = `{"type":"record","name":"Envelope","fields":[
	{"name":"before","type":["null",{"type":"record","name":"Row","fields":[
		{"name":"user_id","type":"long"},
		{"name":"at","type":{"type":"long","connect.name":"io.debezium.time.Timestamp"}},
		{"name":"genre","type":["null","string"]},
		{"name":"city","type":["null","string"]},
		{"name":"film","type":["null","long"]}]}]},
	{"name":"after","type":["null","Row"]},
	{"name":"op","type":"string"},
	{"name":"ts_ms","type":"long"}]}`

type profileRow struct {
	User  int64   `avro:"user_id"`
	At    int64   `avro:"at"`
	Genre *string `avro:"genre"`
	City  *string `avro:"city"`
	Film  *int64  `avro:"film"`
}

func TestAvroChangesFromDebeziumSetAndClearColumns(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromLake)
	top := p.NewTopic(1)
	var asked atomic.Int64
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case asked.Add(1) == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.URL.Path == "/schemas/ids/7":
			_ = json.NewEncoder(w).Encode(map[string]string{"schema": profileChange})
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(registry.Close)
	p.Kafka = fmt.Sprintf("{addresses: ['%s'], schema_registry: '%s'}", top.Broker, registry.URL)
	p.Configure(e2e.FromLake + "realtime: {source: {kafka: " + top.Name + "}, time: at, fields: {id: user_id}, latest: [genre, city], recent: {seen: {from: film, max: 2}}}")
	change := func(op, when string, row profileRow) string {
		row.At = e2e.March(when).UnixMilli()
		envelope := struct {
			Before *profileRow `avro:"before"`
			After  *profileRow `avro:"after"`
			Op     string      `avro:"op"`
			Time   int64       `avro:"ts_ms"`
		}{After: &row, Op: op, Time: row.At}
		if op == "d" {
			envelope.Before, envelope.After = &row, nil
		}
		body, err := avro.Marshal(avro.MustParse(profileChange), envelope)
		e2e.Must(t, err)
		return "\x00\x00\x00\x00\x07" + string(body)
	}

	p.Worker()
	p.Baseline("2026-03-01", "id,genre,city\n1,none,Oslo\n2,none,Lima\n3,none,Pune\n")
	top.Send(
		change("c", "02 10:00", profileRow{User: 1, Genre: new("drama"), City: new("Rome"), Film: new(int64(10))}),
		change("u", "02 10:02", profileRow{User: 1, Genre: new("noir"), Film: new(int64(30))}),
		change("u", "02 10:01", profileRow{User: 1, Genre: new("war"), City: new("Bern"), Film: new(int64(20))}),
		change("d", "02 10:05", profileRow{User: 2}), "",
		change("u", "02 10:04", profileRow{User: 2, Genre: new("before the delete")}),
		// A plain record is no image: what it leaves out or null stays.
		`{"user_id":3,"at":"2026-03-02T10:00:00Z","genre":"comedy","city":null}`)
	e2e.Equal(t, "totals", p.CaughtUp().Totals, receipt.Counts{Read: 7, Written: 5, Superseded: 1, Filtered: 1})
	p.Reads("1", `{"genre":"noir","city":null,"seen":["30","20"]}`)
	p.Reads("2", `{"genre":null,"city":null,"seen":[]}`)
	p.Reads("3", `{"genre":"comedy","city":"Pune","seen":[]}`)
}

func TestFiveMinutePartitionsCountOnceWhetherLateRewrittenOrBroken(t *testing.T) {
	// The schedule is one that does not come due during the test.
	const settings = e2e.FromLake + "realtime: {source: {file: events/t=*}, time: at, sum: clicks, latest: genre%s}"
	p := e2e.NewProject(t, fmt.Sprintf(settings, ", schedule: '0 2 3 3 *'"))
	p.Worker()
	window := func(minute, name, content string) {
		p.Write("events/t=20260302"+minute+"/"+name, content)
		p.Write("events/t=20260302"+minute+"/_SUCCESS", "")
	}
	applies := func(partitions int, counts receipt.Counts, value string) {
		t.Helper()
		r := p.Trigger("users/realtime")
		e2e.Equal(t, "error", r.Error, "")
		e2e.Equal(t, "partitions", r.Events.Partitions, partitions)
		e2e.Equal(t, "counts", r.Counts, counts)
		p.Reads("1", value)
	}
	const header, twice = "id,at,clicks,genre\n", "1,2026-03-02T00:01:00Z,1,drama\n1,2026-03-02T00:01:00Z,1,drama\n"
	window("0000", "part-0.csv", header+twice)
	window("0010", "part-0.jsonl", `{"id":1,"at":"2026-03-02T00:11:00Z","clicks":10,"genre":"noir"}`+"\n")
	p.Write("events/t=202603020015/part-0.csv", header+"1,2026-03-02T00:16:00Z,1000,war\n")
	r := p.Baseline("2026-03-01", "id,clicks,genre\n1,100,none\n")
	e2e.Equal(t, "events", *r.Events, receipt.Events{Partitions: 2, Counts: receipt.Counts{Read: 3, Written: 3}, Watermark: e2e.March("02 00:11")})
	e2e.Equal(t, "schedules", e2e.Report[starters.Change](p, "apply"), []starters.Change{{Schedule: "users/realtime", Effect: starters.Created, Cron: "0 2 3 3 *", Zone: "UTC"}})
	applies(0, receipt.Counts{}, `{"clicks":112,"genre":"noir"}`)

	// The missing window turns up, and a rerun of the first adds rows before and after its old ones.
	window("0005", "part-0.csv", header+"1,2026-03-02T00:06:00Z,20,older\n1,yesterday,1,\n")
	window("0000", "part-0.csv", header+"2,2026-03-02T00:00:00Z,7,\n"+twice+"1,2026-03-02T00:04:00Z,3,\n")
	applies(2, receipt.Counts{Read: 6, Written: 3, Unchanged: 2, DeadLettered: 1}, `{"clicks":135,"genre":"noir"}`)
	p.Reads("2", `{"clicks":7,"genre":null}`)
	setAside(p, "t=202603020005/part-0.csv line 3")
	e2e.Equal(t, "the watermark", watermark(p), e2e.March("02 00:11"))

	window("0020", "part-0.csv", header+`1,2026-03-02T00:21:00Z,200,"cut sh`)
	window("0025", "part-0.csv", header+"1,2026-03-02T00:26:00Z,400,\n")
	r = p.Trigger("users/realtime")
	e2e.Equal(t, "kind", r.ErrorKind, fault.BadInput)
	e2e.Contains(t, r.Error, "t=202603020020")
	e2e.Equal(t, "alerts", p.Alerts(), "failed")
	p.Reads("1", `{"clicks":535,"genre":"noir"}`)

	window("0020", "part-0.csv", header+"1,2026-03-02T00:21:00Z,200,western\n")
	window("0005", "part-0.csv", header+"1,2026-03-02T00:06:00Z,20,older\n1,2026-03-02T00:07:00Z,1,\n")
	window("0030", "part-0.csv", header)
	applies(3, receipt.Counts{Read: 3, Written: 2, Unchanged: 1}, `{"clicks":736,"genre":"western"}`)
	setAside(p)
	e2e.Equal(t, "alerts", p.Alerts(), "")

	// A new column has every partition read again. Pandas writes the ids of a column with blanks as floats.
	window("0035", "part-0.csv", "id,at,film\n1,2026-03-02T00:36:00Z,7.0\n1,2026-03-02T00:37:00Z,\n")
	window("0040", "part-0.csv", "id,at,film\n1,2026-03-02T00:41:00Z,007\n")
	p.Configure(fmt.Sprintf(settings, ", recent: {seen: film}"))
	p.HasWorker = false // the running one has the old config
	r = p.Do(0, "run")
	e2e.Equal(t, "outcome", r.Outcome, receipt.Published)
	e2e.Equal(t, "partitions", r.Events.Partitions, 8)
	p.Reads("1", `{"clicks":736,"genre":"western","seen":["007","7"]}`)
	e2e.Equal(t, "the default schedule", e2e.Report[starters.Change](p, "apply", "--dry-run")[0].Cron, "*/5 * * * *")
}
