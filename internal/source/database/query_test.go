package database

import (
	"path"
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/spec"
)

func TestQueriesAreWrappedAsWritten(t *testing.T) {
	onBoth(t, func(s server) {
		for query, want := range map[string]string{
			"SELECT 1 AS id, '? $1 %s' AS v;":                                                               "? $1 %s",
			"SELECT 1 AS id, 'a' AS v -- why? it's $1":                                                      "a",
			"SELECT 1 AS id, '; -- x' AS v ; -- done;\n /* really; */ ;\n":                                  "; -- x",
			"-- top\nWITH w AS (SELECT 1 AS id, 'it''s;' AS v) SELECT * FROM w ORDER BY id":                 "it's;",
			s.pick(`SELECT 1 AS id, $q$'; -- $1$q$ AS v;`, `SELECT 1 AS id, '\'; -- $1' AS v; # ?`):         "'; -- $1",
			s.pick(`SELECT 1 AS id, ('{"a":1}'::jsonb ? 'a')::text AS v`, `SELECT 0--1 AS id, "true" AS v`): "true",
		} {
			f := s.feed(spec.Database{Query: query, PageSize: 1}, "id")
			equal(s, s.scan(f, s.everything(f, byID)).column(1), want)
		}
		_, err := New(spec.Source{Database: spec.Database{Query: "SELECT * FROM t WHERE at > " + s.pick("$1", "?")}}, s.url, "")
		wantFault(s, err, fault.Config, "placeholder")
	})
}

func TestNamesAreQuoted(t *testing.T) {
	onBoth(t, func(s server) {
		s.exec(strings.ReplaceAll("CREATE TABLE ~My.Table~ (~order~ int, ~a ~~b?~ int); INSERT INTO ~My.Table~ VALUES (1, 2), (3, 4)", "~", s.pick(`"`, "`")))
		f := s.feed(spec.Database{Table: s.pick("public", path.Base(s.url)) + `."My.Table"`, PageSize: 1}, s.pick(`a "b?`, "a `b?"))
		equal(s, s.scan(f, s.everything(f, source.Want{Key: []string{"order"}})).column(1), "2 4")
	})
}

// The queries are those of the manual.
func TestJoinedQueryWithAGreatestCursor(t *testing.T) {
	onBoth(t, func(s server) {
		s.exec(`CREATE TABLE movies (movie_id int PRIMARY KEY, updated_at INSTANT); CREATE TABLE movie_tags (movie_id int, tag text, updated_at INSTANT);
			INSERT INTO movies VALUES (1, '2026-01-01'), (2, '2026-01-02');
			INSERT INTO movie_tags VALUES (1, 'noir', '2026-01-03')`)
		f := s.feed(spec.Database{PageSize: 1, Query: s.pick(`
			SELECT m.movie_id, t.tags, GREATEST(m.updated_at, t.updated_at) AS changed_at
			FROM movies m
			LEFT JOIN (SELECT movie_id, array_agg(tag ORDER BY tag) AS tags, max(updated_at) AS updated_at
			           FROM movie_tags GROUP BY movie_id) t USING (movie_id)`, `
			SELECT m.movie_id, t.tags, GREATEST(m.updated_at, COALESCE(t.updated_at, m.updated_at)) AS changed_at
			FROM movies m
			LEFT JOIN (SELECT movie_id, GROUP_CONCAT(tag ORDER BY tag SEPARATOR '|') AS tags, MAX(updated_at) AS updated_at
			           FROM movie_tags GROUP BY movie_id) t USING (movie_id)`)}, "changed_at")
		want := source.Want{Key: []string{"movie_id"}, Declared: map[string]record.Type{"tags": record.ListOf(record.String)}}
		q := s.everything(f, want)
		equal(s, q.Head.Upper, mark("2026-01-03 00:00:00"))
		equal(s, s.scan(f, q).column(1), `null ["noir"]`)

		s.exec("INSERT INTO movie_tags SELECT 2, CONCAT('tag-', n), '2026-01-04' FROM " + s.numbers(500))
		r := s.scan(f, s.window(f, want, mark("2026-01-04 00:00:00"), now))
		equal(s, r.column(0), "2")
		equal(s, r.rows[0][1].Len(), 500)
	})
}
