package realtime

import (
	"fmt"
	"strings"
	"testing"

	"feeder/internal/localstack/stacktest"
	"feeder/test/e2e"
)

func TestEventsMeetADatabasesDateKeyInEitherSpelling(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	top := p.NewTopic(1)
	url, db := stacktest.Database(t, stacktest.Postgres)
	_, err := db.ExecContext(t.Context(), `CREATE TABLE days (id int, day date, n int, sky text);
		INSERT INTO days VALUES (7, '1990-03-01', 41, 'old')`)
	e2e.Must(t, err)
	p.Configure("source: {database: '" + url + "', table: days, zone: Asia/Tokyo}\nkey: [id, day]\n" +
		"realtime: {source: {kafka: " + top.Name + "}, time: at, latest: sky, recent: {skies: sky}}")
	p.Worker()
	p.Do(0, "run")
	top.Send(
		e2e.EventOf("a", 7, "02 10:00", `"day":"1990-03-01","sky":"rain"`),
		e2e.EventOf("b", 7, "02 10:01", `"day":"1990-02-28T15:00:00Z","sky":"fog"`),
		e2e.EventOf("c", 7, "02 10:02", `"day":"1990-03-01","sky":"sun"`))
	p.CaughtUp()
	for _, key := range []string{"7:1990-03-01", `7:1990-02-28T15\:00\:00Z`} {
		p.Reads(key, `{"n":41,"sky":"sun","skies":["sun","fog","rain"]}`)
	}
}

func TestAnEventMeetsItsKeyInTheBaselineOrIsSetAside(t *testing.T) {
	const lower, upper = "123e4567-e89b-12d3-a456-426614174000", "AAAE4567-E89B-12D3-A456-426614174000"
	p, top := e2e.NewEventProject(t, 1, "sum: clicks")
	p.Worker()
	p.Baseline("2026-03-01", "id,clicks\n1990-03-01,10\n2026-01-01 10:00:00,20\n"+upper+",30\n"+lower+",40\n2.1,50\n2.10,60\n7,70\n")
	for i, key := range []string{
		"1990-03-01T00:00:00Z", "2026-01-01T10:00:00Z", "aaae4567-e89b-12d3-a456-426614174000", "2.10",
		"2026-01-01T10:00:00", "123E4567-E89B-12D3-A456-426614174000", "7.00",
	} {
		top.Send(fmt.Sprintf(`{"event":%d,"id":%q,"at":"2026-03-02T10:00:00Z","clicks":1}`, i, key))
	}
	p.CaughtUp()
	for key, clicks := range map[string]int{"1990-03-01": 11, "2026-01-01 10:00:00": 21, upper: 31, "2.1": 50, "2.10": 61} {
		p.Reads(key, fmt.Sprintf(`{"clicks":%d}`, clicks))
	}
	setAside(p, `but has "2026-01-01 10:00:00"`, `but has "`+lower, `but has "7"`)
}

func TestANumberThatStandsForADateOrLacksItsZerosIsSetAside(t *testing.T) {
	p, top := e2e.NewEventProject(t, 1, "sum: clicks")
	p.Configure(strings.Replace(p.Pipeline, "key: id", "key: [id, day]", 1))
	p.Worker()
	p.Baseline("2026-03-01", "id,day,clicks\n007,1990-03-01,10\n123,1990-03-01,20\n")
	top.Send(
		e2e.EventOf("a", 7, "02 10:00", `"day":"1990-03-01","clicks":1`),
		e2e.EventOf("b", 123, "02 10:00", `"day":7364,"clicks":1`),
		e2e.EventOf("c", 123, "02 10:00", `"day":"1990-03-01","clicks":1`))
	p.CaughtUp()
	p.Reads("123:1990-03-01", `{"clicks":21}`)
	setAside(p, `but has "007:1990-03-01"`, "a bare number")
}
