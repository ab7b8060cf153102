package test

import (
	"fmt"
	"strings"
	"testing"

	"feeder/internal/localstack/stacktest"
)

func TestEventsMeetADatabasesDateKeyInEitherSpelling(t *testing.T) {
	p := newProject(t, fromFile)
	top := p.newTopic(1)
	url, db := stacktest.Database(t, stacktest.Postgres)
	_, err := db.ExecContext(t.Context(), `CREATE TABLE days (id int, day date, n int, sky text);
		INSERT INTO days VALUES (7, '1990-03-01', 41, 'old')`)
	must(t, err)
	p.configure("source: {database: '" + url + "', table: days, zone: Asia/Tokyo}\nkey: [id, day]\n" +
		"realtime: {source: {kafka: " + top.name + "}, time: at, latest: sky, recent: {skies: sky}}")
	p.worker()
	p.do(0, "run")
	top.send(
		eventOf("a", 7, "02 10:00", `"day":"1990-03-01","sky":"rain"`),
		eventOf("b", 7, "02 10:01", `"day":"1990-02-28T15:00:00Z","sky":"fog"`),
		eventOf("c", 7, "02 10:02", `"day":"1990-03-01","sky":"sun"`))
	p.caughtUp()
	for _, key := range []string{"7:1990-03-01", `7:1990-02-28T15\:00\:00Z`} {
		p.reads(key, `{"n":41,"sky":"sun","skies":["sun","fog","rain"]}`)
	}
}

func TestAnEventMeetsItsKeyInTheBaselineOrIsSetAside(t *testing.T) {
	const lower, upper = "123e4567-e89b-12d3-a456-426614174000", "AAAE4567-E89B-12D3-A456-426614174000"
	p, top := newEventProject(t, 1, "sum: clicks")
	p.worker()
	p.baseline("2026-03-01", "id,clicks\n1990-03-01,10\n2026-01-01 10:00:00,20\n"+upper+",30\n"+lower+",40\n2.1,50\n2.10,60\n7,70\n")
	for i, key := range []string{
		"1990-03-01T00:00:00Z", "2026-01-01T10:00:00Z", "aaae4567-e89b-12d3-a456-426614174000", "2.10",
		"2026-01-01T10:00:00", "123E4567-E89B-12D3-A456-426614174000", "7.00",
	} {
		top.send(fmt.Sprintf(`{"event":%d,"id":%q,"at":"2026-03-02T10:00:00Z","clicks":1}`, i, key))
	}
	p.caughtUp()
	for key, clicks := range map[string]int{"1990-03-01": 11, "2026-01-01 10:00:00": 21, upper: 31, "2.1": 50, "2.10": 61} {
		p.reads(key, fmt.Sprintf(`{"clicks":%d}`, clicks))
	}
	p.setAside(`but has "2026-01-01 10:00:00"`, `but has "`+lower, `but has "7"`)
}

func TestANumberThatStandsForADateOrLacksItsZerosIsSetAside(t *testing.T) {
	p, top := newEventProject(t, 1, "sum: clicks")
	p.configure(strings.Replace(p.pipeline, "key: id", "key: [id, day]", 1))
	p.worker()
	p.baseline("2026-03-01", "id,day,clicks\n007,1990-03-01,10\n123,1990-03-01,20\n")
	top.send(
		eventOf("a", 7, "02 10:00", `"day":"1990-03-01","clicks":1`),
		eventOf("b", 123, "02 10:00", `"day":7364,"clicks":1`),
		eventOf("c", 123, "02 10:00", `"day":"1990-03-01","clicks":1`))
	p.caughtUp()
	p.reads("123:1990-03-01", `{"clicks":21}`)
	p.setAside(`but has "007:1990-03-01"`, "a bare number")
}
