package tags

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
)

const sqlMovieLens = `source:
  database: 'URL'
  query: |
    SELECT f.id, f.genres, t.tags, GREATEST(f.at, t.at) AS changed_at
    FROM films f
    LEFT JOIN (SELECT film, array_agg(DISTINCT tag ORDER BY tag) FILTER (WHERE NOT gone) AS tags, max(at) AS at
               FROM film_tags GROUP BY film) t ON t.film = f.id
key: id
tags: [genres, tags]
cursor: {column: changed_at}
`

// load runs a statement with a CSV file's rows in $1, as a JSON array of arrays.
func (s *sqlProject) load(path, statement string) {
	s.T.Helper()
	file, err := os.Open(path)
	e2e.Must(s.T, err)
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	e2e.Must(s.T, err)
	document, err := json.Marshal(rows[1:])
	e2e.Must(s.T, err)
	_, err = s.db.ExecContext(s.T.Context(), statement+" FROM json_array_elements($1::text::json) r", string(document))
	e2e.Must(s.T, err)
}

func TestSQLMovieLensIsSearchableAndDeletedChildRowsArrive(t *testing.T) {
	data := stacktest.Shared(t, "movielens")
	s := newSQLProject(t, stacktest.Postgres, sqlMovieLens)
	s.Worker()
	s.exec("CREATE TABLE films (id int PRIMARY KEY, genres text, at timestamptz); CREATE TABLE film_tags (film int, tag text, at timestamptz, gone boolean DEFAULT false)")
	s.load(filepath.Join(data, "movies.csv"), "INSERT INTO films SELECT (r->>0)::int, r->>2, '2000-01-01'")
	s.load(filepath.Join(data, "tags.csv"), "INSERT INTO film_tags SELECT (r->>1)::int, r->>2, to_timestamp((r->>3)::bigint)")
	e2e.Equal(t, "counts", s.Do(0, "run").Counts, receipt.Counts{Read: 9742, Written: 9742})
	for field, query := range map[string]string{
		"genres": "SELECT genre, count(*) FROM films, unnest(string_to_array(genres, '|')) genre GROUP BY 1",
		"tags":   "SELECT tag, count(DISTINCT film) FROM film_tags GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 40",
	} {
		want, got := s.pairs(query), map[string]string{}
		for term := range want {
			got[term] = strconv.FormatInt(s.count(fmt.Sprintf(`{"term":{%q:%q}}`, field, term)), 10)
		}
		e2e.Equal(t, "films by "+field, got, want)
	}
	e2e.Equal(t, "Toy Story's tags", s.Searchable("tags")["1"], "fun|pixar")
	s.reconcile(receipt.Matches, receipt.Differences{})

	s.exec("UPDATE film_tags SET gone = true, at = '%s' WHERE film = 1 AND tag = 'fun'", sqlDay)
	e2e.Equal(t, "documents written", s.Do(0, "run").Counts.Written, 1)
	e2e.Equal(t, "Toy Story's tags", s.Searchable("tags")["1"], "pixar")

	// Without its children, a film's time goes back.
	s.exec("DELETE FROM film_tags WHERE film = 1 OR film = 2 AND tag = 'game'")
	e2e.Equal(t, "documents written", s.Do(0, "run").Counts.Written, 0)
	s.reconcile(receipt.Repaired, receipt.Differences{Stale: 2, Late: 2}, "--repair")
	found := s.Searchable("tags")
	e2e.Equal(t, "Toy Story's tags", found["1"], "")
	e2e.Equal(t, "Jumanji's tags", found["2"], s.pairs("SELECT film, string_agg(tag, '|' ORDER BY tag) FROM film_tags WHERE film = 2 GROUP BY 1")["2"])
	s.reconcile(receipt.Matches, receipt.Differences{})
}

func TestSQLFeaturesArePublishedAndReconciled(t *testing.T) {
	sqlEach(t, func(t *testing.T, service localstack.Service) {
		t.Helper()
		s := sqlAttach(e2e.NewProject(t, ""), service, "source: {database: 'URL', query: 'SELECT id, genres AS edition FROM movies', page_size: 2}\nkey: id")
		s.Worker()
		s.put("old", "", 1, 2, 3, 4, 5)
		first := s.Do(0, "run")
		e2e.Equal(t, "counts", first.Counts, receipt.Counts{Read: 5, Written: 5})
		s.Serves(first.Version, "old")
		e2e.Equal(t, "outcome", s.Do(0, "run").Outcome, receipt.Unchanged)
		s.put("new", "", 1)
		second := s.Do(0, "run")
		e2e.Equal(t, "outcome", second.Outcome, receipt.Published)
		s.Serves(second.Version, "new")
		s.reconcile(receipt.Matches, receipt.Differences{})

		s.put("newest", "", 1, 6)
		s.exec("DELETE FROM movies WHERE id = 2")
		differences := receipt.Differences{Missing: 1, Stale: 1, Extra: 1}
		s.reconcile(receipt.Differs, differences)
		s.Serves(second.Version, "new")
		s.Serves(s.reconcile(receipt.Repaired, differences, "--repair").Version, "newest")
		e2e.Equal(t, "2 and 6 are found", []bool{s.Get("2").Found, s.Get("6").Found}, []bool{false, true})
		s.reconcile(receipt.Matches, receipt.Differences{})
		e2e.Equal(t, "spool keys", s.Keys("spool"), []string{})
	})
}

func TestSQLPasswordIsInNoOutputAndNoHistory(t *testing.T) {
	sqlEach(t, func(t *testing.T, service localstack.Service) {
		t.Helper()
		s := newSQLProject(t, service, sqlSource+sqlByTime)
		address, err := url.Parse(s.url)
		e2e.Must(t, err)
		password, _ := address.User.Password()
		look := func(where, text string) {
			t.Helper()
			if strings.Contains(text, password) {
				t.Fatalf("the password is in %s:\n%s", where, text)
			}
		}
		try := func(wantCode int, action string) {
			t.Helper()
			c := s.Begin(action)
			r := c.Receipt(wantCode)
			look("the output of "+action, c.Stdout.String()+c.Stderr.String())
			for _, event := range s.events(r) {
				wire, err := event.Marshal()
				e2e.Must(t, err)
				look("the history of "+action, string(wire))
			}
		}
		s.put("Drama", "10:00:00", 1)
		s.put(strings.Repeat("x", 40_000), "10:00:00", 2)
		try(0, "run")
		s.url = strings.Replace(s.url, password, password+"-mistyped", 1)
		s.use(sqlSource + sqlByTime)
		try(2, "run")

		s.url = address.String()
		s.use(sqlSource + sqlByTime)
		_, log := s.Worker()
		try(0, "reconcile")
		s.exec("DROP TABLE movies")
		try(2, "run")
		for _, command := range []string{"status", "status --json", "status users", "dlq list users", "cursor show users"} {
			c := s.Start(strings.Fields(command)...).Wait(0)
			look("the output of "+command, c.Stdout.String()+c.Stderr.String())
		}
		look("the worker's log", log.String())
		look("the cursor's state", s.Redis().Get(t.Context(), s.Keys(":cursor")[0]).Val())
	})
}
