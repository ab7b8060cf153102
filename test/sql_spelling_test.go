package test

import (
	"strings"
	"testing"

	"feeder/internal/localstack/stacktest"
)

func TestSQLIndexWithTheServersSpellingsIsRebuiltOnce(t *testing.T) {
	s := newSQLProject(t, stacktest.Postgres, "source: {database: 'URL', table: shown}\n"+sqlByTime)
	s.worker()
	s.fill(30, "Drama")
	// As text, the keys fill the index in the server's own spelling.
	s.exec("CREATE VIEW shown AS SELECT id::numeric(9, 1)::text AS id, genres, at, gone FROM movies")
	s.do(0, "run")
	equal(t, "the tags of 7.0", s.searchable("genres")["7.0"], "Drama")
	forget := func() {
		key := "feeder:" + s.site + ":ledger:{users}:cursor"
		state := s.redis().Get(t.Context(), key).Val()
		contains(t, state, `"plain":true,`)
		must(t, s.redis().Set(t.Context(), key, strings.Replace(state, `"plain":true,`, "", 1), 0).Err())
	}
	forget()
	equal(t, "warnings with no column to respell", len(s.do(0, "run").Warnings), 0)

	forget()
	s.exec("DROP VIEW shown; CREATE VIEW shown AS SELECT id::numeric(9, 1) AS id, genres::char(8) AS genres, at, gone FROM movies")
	contains(t, strings.Join(s.sync(30).Warnings, " "), "rebuilt once")
	s.sync(0)
}
