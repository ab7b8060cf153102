package test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"feeder/internal/localstack/stacktest"
)

func TestADatabasesDateKeyIsFoundAndFilteredByItsDate(t *testing.T) {
	p := newProject(t, fromFile)
	url, db := stacktest.Database(t, stacktest.Postgres)
	_, err := db.ExecContext(t.Context(), `CREATE TABLE days (id int, day date, n int);
		INSERT INTO days VALUES (7, '1990-03-01', 41), (7, '1990-03-02', 42)`)
	must(t, err)
	p.configure("source: {database: '" + url + "', table: days, zone: Asia/Tokyo}\nkey: [id, day]\nwhere: {day: {not_in: [1990-03-02]}}")
	p.do(0, "run")
	equal(t, "by its date", string(p.get("7:1990-03-01").Value), `{"n":41}`)
	equal(t, "as it is stored", string(p.get(`7:1990-02-28T15\:00\:00Z`).Value), `{"n":41}`)
	equal(t, "the day that is left out is found", p.get(`7:1990-03-01T15\:00\:00Z`).Found, false)

	const ask = `{"features": ["users:n"], "entities": {"id": [7], "day": ["1990-03-01"]}}`
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, p.serve()+"/get-online-features", strings.NewReader(ask))
	must(t, err)
	reply, err := http.DefaultClient.Do(request)
	must(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	must(t, err)
	contains(t, string(body), "[41]")
}
