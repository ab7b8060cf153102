package realtime

import (
	"testing"

	"feeder/test/e2e"
)

func TestDebeziumsJSONIsReadByItsSchema(t *testing.T) {
	const (
		decimal = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`
		schema  = `{"type":"struct","fields":[{"field":"op","type":"string"},{"field":"after","type":"struct","fields":[
			{"field":"id",` + decimal + `},{"field":"balance",` + decimal + `},
			{"field":"at","type":"int64","name":"io.debezium.time.Timestamp"}]}]}`
		left = `"__debezium_unavailable_value"`
	)
	p := e2e.NewProject(t, e2e.FromLake)
	top := p.NewTopic(1)
	p.Configure(e2e.FromLake + "realtime: {source: {kafka: " + top.Name + ", zone: Asia/Tokyo}, time: at, fields: {city: home.city, seen: at}, " +
		"latest: [balance, bio, city, seen], recent: {notes: {from: bio}}}")
	change := func(schema, row string) string {
		return `{"schema":` + schema + `,"payload":{"op":"u","after":{` + row + `}}}`
	}
	p.Worker()
	p.Baseline("2026-03-01", "id,bio\n7,old\n")
	top.Send(
		change(schema, `"id":"Arw=","at":1772452800000,"balance":"AQ==","bio":"new","home":"{\"city\":\"Oslo\"}"`),
		change(schema, `"id":"Arw=","at":1772456400000,"balance":"BOI=","bio":`+left+`,"home":`+left),
		change("null", `"id":7,"at":1772460000000,"balance":"BOI="`))
	e2e.Equal(t, "dead letters", p.CaughtUp().Totals.DeadLettered, 1)
	p.Reads("7", `{"bio":"new","balance":12.5,"city":"Oslo","seen":"2026-03-02T04:00:00Z","notes":["new"]}`)
}

func TestAnyBytesTellOneFlattenedEventFromAnother(t *testing.T) {
	const schema = `{"type":"struct","name":"shop.public.orders.Value","fields":[{"field":"event","type":"bytes"}]}`
	p := e2e.NewProject(t, e2e.FromLake)
	top := p.NewTopic(1)
	p.Configure(e2e.FromLake + "realtime: {source: {kafka: " + top.Name + "}, time: at, id: event, sum: [n], latest: [bio]}")
	order := func(event string) string {
		return `{"schema":` + schema + `,"payload":{"id":7,"at":"2026-03-02T12:00:00Z","__op":"c","n":1,"bio":null,"event":"` + event + `"}}`
	}
	p.Worker()
	p.Baseline("2026-03-01", "id,bio,n\n7,old,10\n")
	top.Send(order("/wA="), order("/wE="), order("/wA="))
	e2e.Equal(t, "dead letters", p.CaughtUp().Totals.DeadLettered, 0)
	p.Reads("7", `{"bio":null,"n":12}`)
}
