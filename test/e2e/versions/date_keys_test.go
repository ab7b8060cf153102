package versions

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"feeder/internal/localstack/stacktest"
	"feeder/test/e2e"
)

func TestADatabasesDateKeyIsFoundAndFilteredByItsDate(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	url, db := stacktest.Database(t, stacktest.Postgres)
	_, err := db.ExecContext(t.Context(), `CREATE TABLE days (id int, day date, n int);
		INSERT INTO days VALUES (7, '1990-03-01', 41), (7, '1990-03-02', 42)`)
	e2e.Must(t, err)
	p.Configure("source: {database: '" + url + "', table: days, zone: Asia/Tokyo}\nkey: [id, day]\nwhere: {day: {not_in: [1990-03-02]}}")
	p.Do(0, "run")
	e2e.Equal(t, "by its date", string(p.Get("7:1990-03-01").Value), `{"n":41}`)
	e2e.Equal(t, "as it is stored", string(p.Get(`7:1990-02-28T15\:00\:00Z`).Value), `{"n":41}`)
	e2e.Equal(t, "the day that is left out is found", p.Get(`7:1990-03-01T15\:00\:00Z`).Found, false)

	const ask = `{"features": ["users:n"], "entities": {"id": [7], "day": ["1990-03-01"]}}`
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, p.Serve()+"/get-online-features", strings.NewReader(ask))
	e2e.Must(t, err)
	reply, err := http.DefaultClient.Do(request)
	e2e.Must(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	e2e.Must(t, err)
	e2e.Contains(t, string(body), "[41]")
}
