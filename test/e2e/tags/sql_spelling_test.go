package tags

import (
	"strings"
	"testing"

	"feeder/internal/localstack/stacktest"
	"feeder/test/e2e"
)

func TestSQLIndexWithTheServersSpellingsIsRebuiltOnce(t *testing.T) {
	s := newSQLProject(t, stacktest.Postgres, "source: {database: 'URL', table: shown}\n"+sqlByTime)
	s.Worker()
	s.fill(30, "Drama")
	// As text, the keys fill the index in the server's own spelling.
	s.exec("CREATE VIEW shown AS SELECT id::numeric(9, 1)::text AS id, genres, at, gone FROM movies")
	s.Do(0, "run")
	e2e.Equal(t, "the tags of 7.0", s.Searchable("genres")["7.0"], "Drama")
	forget := func() {
		key := "feeder:" + s.Site + ":ledger:{users}:cursor"
		state := s.Redis().Get(t.Context(), key).Val()
		e2e.Contains(t, state, `"plain":true,`)
		e2e.Must(t, s.Redis().Set(t.Context(), key, strings.Replace(state, `"plain":true,`, "", 1), 0).Err())
	}
	forget()
	e2e.Equal(t, "warnings with no column to respell", len(s.Do(0, "run").Warnings), 0)

	forget()
	s.exec("DROP VIEW shown; CREATE VIEW shown AS SELECT id::numeric(9, 1) AS id, genres::char(8) AS genres, at, gone FROM movies")
	e2e.Contains(t, strings.Join(s.sync(30).Warnings, " "), "rebuilt once")
	s.sync(0)
}
