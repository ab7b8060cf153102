package config_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/spec"
)

// tags is users for a pipeline of kind tags.
func tags(settings ...string) string {
	if !strings.Contains("\n"+strings.Join(settings, "\n"), "\ntags:") {
		settings = append(settings, "tags: genres")
	}
	return users(append(settings, "kind: tags")...)
}

func TestEveryTagsKey(t *testing.T) {
	c, err := config.Load("testdata/tags.yaml")
	if err != nil {
		t.Fatal(err)
	}
	got, err := c.Pipeline("movie-tags")
	if err != nil {
		t.Fatal(err)
	}
	want := spec.Default("movie-tags")
	want.Kind, want.Key, want.Target = spec.Tags, []string{"movie_id"}, spec.Target{Name: "movies", Connection: "elasticsearch"}
	want.Source = spec.Source{
		Database: spec.Database{URL: "postgres://db.internal:5432/content", Table: "public.movies", PageSize: 2000},
		Options:  "424a", Version: "2", Zone: "Europe/Berlin",
	}
	want.Columns = map[string]record.Type{"year": record.Int64, "genres": record.ListOf(record.String), "updated_at": record.Timestamp}
	want.Sync = spec.Sync{
		Tags: []string{"genres", "keywords"}, Fields: []string{"year", "updated_at"}, Deleted: "is_deleted",
		Cursor:         spec.Cursor{Column: "updated_at", Overlap: new(72 * time.Hour), Nulls: spec.DeadLetterNulls},
		BlockOnInvalid: true, ChunkRows: 10_000, SilentAfter: 30 * time.Hour, SilentRuns: 12, Breaker: 3,
		Reconcile: spec.Reconcile{Schedule: spec.Schedule{Cron: "0 5 * * *", Zone: "Europe/Berlin"}},
	}
	want.Schedule.Cron, want.Keep.DeadLetters = "*/10 * * * *", 500
	want.Validate.NullRate, want.Validate.MaxChanged = map[string]spec.Share{"genres": 0.01}, new(spec.Share(0.3))
	want.Budget = map[spec.Step]spec.Budget{spec.StepWrite: {Total: 45 * time.Minute}}
	equal(t, got, want)

	api, _ := c.Pipeline("shows")
	equal(t, api.Source, spec.Source{Options: "19fe", HTTP: spec.HTTP{
		URL: "https://cms.example/v1/shows", Items: "data.items", Since: "after", SinceFormat: spec.EpochMillis, Watermark: "meta.as_of",
		Paging:   spec.Paging{Token: "meta.next", Param: "page", Limit: "n", Size: 500},
		Interval: 100 * time.Millisecond, Timeout: 20 * time.Second,
	}})
	credentials, _ := c.Credentials(api)
	equal(t, credentials, config.Credentials{
		URL:     config.NewSecret("https://cms.example/v1/shows?state=live"),
		Headers: map[string]config.Secret{"Authorization": config.NewSecret("Bearer t")},
	})
}

func TestSpellingsOfASync(t *testing.T) {
	for setting, change := range map[string]func(*spec.Sync){
		"breaker: 5":                        func(*spec.Sync) {},
		"breaker: off":                      func(s *spec.Sync) { s.Breaker = 0 },
		"cursor: at":                        func(s *spec.Sync) { s.Cursor.Column = "at" },
		"cursor: {column: id, overlap: 50}": func(s *spec.Sync) { s.Cursor = spec.Cursor{Column: "id", OverlapRows: new(int64(50))} },
		"cursor: {column: at, overlap: 0}": func(s *spec.Sync) {
			s.Cursor = spec.Cursor{Column: "at", Overlap: new(time.Duration(0)), OverlapRows: new(int64(0))}
		},
		"silent_after: 2h":           func(s *spec.Sync) { s.SilentAfter = 2 * time.Hour },
		"silent_after: 12 runs":      func(s *spec.Sync) { s.SilentAfter, s.SilentRuns = 0, 12 },
		"silent_after: off":          func(s *spec.Sync) { s.SilentAfter = 0 },
		"reconcile: off":             func(s *spec.Sync) { s.Reconcile = spec.Reconcile{} },
		"reconcile: {repair: false}": func(s *spec.Sync) { s.Reconcile.Repair = false },
		"fields: id":                 func(s *spec.Sync) { s.Fields = []string{"id"} },
	} {
		t.Run(setting, func(t *testing.T) {
			want := spec.Sync{
				Tags: []string{"genres"}, ChunkRows: 50_000, SilentAfter: 26 * time.Hour, Breaker: 5,
				Reconcile: spec.Reconcile{Schedule: spec.Schedule{Cron: "17 4 * * *"}, Repair: true},
			}
			change(&want)
			equal(t, usersPipeline(t, tags(setting), nil).Sync, want)
		})
	}
	for _, text := range []string{
		tags("source: {file: dt=*, mode: incremental}", "cursor: {overlap: 1h}"),
		tags("cursor: {overlap: 0}", "mode: incremental", "source: {file: dt=*}"),
	} {
		equal(t, usersPipeline(t, text, nil).Source.Incremental, true)
	}
}

func TestQueryKeepsItsDollars(t *testing.T) {
	const query = `SELECT $1, $$a$$, $${x,y}$$::text[] FROM `
	p := usersPipeline(t, users("source:", "  database: mysql://db/a", "  query: "+query+"${T}"), vars{"T": "t"})
	equal(t, p.Source.Database, spec.Database{URL: "mysql://db/a", Query: query + "t"})
}

func TestMistakesInTagsAndRemoteSources(t *testing.T) {
	const db, api = "source: {database: postgres://h/d, ", "source: {http: http://h, "
	var mistakes []mistake
	for settings, message := range map[string]string{
		"source: {file: a, http: http://h}":         "set one of file, database and http, not file and http",
		"source: {databse: postgres://h, table: t}": `did you mean "database"?`,
		"source: {file: postgres://h/d}":            "write `database: URL`",
		"source: {file: a, table: t}":               "applies only to database sources, not to file",
		"source: {file: a, mode: incremental}":      "needs a wildcard",
		"source: {database: oracle://h, table: t}":  "expected a URL such as postgres://",
		db + "zone: UTC}":                           "say what to read",
		db + "table: t, query: q}":                  "table or query, not both",
		db + "table: t, format: csv}":               "applies only to file sources, not to database",
		db + "table: t, mode: incremental}":         "when it has a `cursor`",
		api + "since: after}":                       "needs a cursor",
		api + "since_format: epoch_s}":              `"since" is missing`,
		api + "items: $.data}":                      "names joined by dots",
		api + "rate_limit: 10}":                     "expected a rate",
		api + "rate_limit: 0/s}":                    "at least 1/h",
		api + "headers: {A: b, a: c}}":              "set twice",
		api + "paging: {token: a}}":                 `"param" is missing`,
		api + "paging: {next: a, offset: b}}":       "not next and offset",
		api + "paging: {next: a, param: b}}":        "only with token",
		api + "paging: {offset: a, size: 5}}":       `"limit" is missing`,
		"tags: [genres, id]":                        "is in key too",
		"fields: genres":                            "is in tags too",
		"deleted: id":                               "is in key too",
		"columns: {genres: string}":                 "always list<string>",
		"columns: {year: int64}":                    "not in key, tags, fields, cursor or deleted",
		"cursor: {overlap: 1h}":                     `"column" is missing`,
		"cursor: {column: at, overlap: 1.5}":        "needs a unit",
		"cursor: {column: at, nulls: skip}":         "use one of include",
		"cursor: [a, b]":                            "found a list",
		"on_invalid: blok":                          `did you mean "block"?`,
		"silent_after: 12":                          "such as `12 runs`",
		"silent_after: 0 runs":                      "at least 1",
		"silent_after: {}":                          "set time, runs or both",
		"breaker: 0":                                "at least 1",
		"chunk_rows: 200001":                        "at most 200000",
		"reconcile: daily":                          "expected off, or a mapping",
		"select: [a]":                               "select: applies only to kind features, not to tags",
		"confirm: {url: http://h}":                  "confirm: applies only to kinds features, vectors and lists, not to tags",
		"covers: {column: at}":                      "column: applies only to kinds features, vectors and lists, not to tags",
		"keep: {versions: 2}":                       "versions: applies only to kinds features, vectors and lists, not to tags",
		"budget: {load: {total: 1h}}":               "load: applies only to kinds features, vectors and lists, not to tags",
		"validate: {drift: {a: 1}}":                 "drift: applies only to kinds features, vectors and lists, not to tags",
		"validate: {row_count: {max_growth: 1%}}":   "max_growth: applies only to kinds features, vectors and lists, not to tags",
		"validate: {null_rate: {gneres: 1%}}":       `not in tags or fields (did you mean "genres"?)`,
		"target: {connection: redis}":               "is redis, but elasticsearch is needed",
	} {
		mistakes = append(mistakes, mistake{tags(settings), 4, message})
	}
	checkMistakes(t, append(mistakes,
		mistake{users("kind: tags"), 3, `"tags" is missing`},
		mistake{users("kind: tag", "tags: a"), 4, `did you mean "tags"?`},
		mistake{users("cursor: at"), 4, "applies only to kind tags, not to features"},
		mistake{users("source: {file: a, version: 2}"), 4, "version: applies only to kind tags"},
		mistake{users("source: {file: dt=*, mode: incremental}"), 4, "incremental applies only to kind tags"},
		mistake{users("covers: {lag: 1h}", db+"table: t}"), 4, "lag: applies only to file sources"},
		mistake{tags("covers: {lag: 1h}", db+"table: t}"), 4, "covers: applies only to file sources"},
		mistake{tags("mode: incremental", db+"table: t}"), 4, "mode: applies only to file sources"},
		mistake{tags("source: {file: dt=*, mode: full}", "mode: incremental"), 5, "differs from the mode on line 4"},
		mistake{tags("cursor: {overlap: 5}", "source: {file: dt=*, mode: incremental}"), 4, "the overlap needs a unit"},
		mistake{tags("columns: {at: bool}", "cursor: at"), 4, "a cursor column is timestamp or int64"},
		mistake{tags() + "  b: {kind: tags, source: {file: a}, key: id, tags: t, target: {name: users}}", 8, `publishes to "users" too`},
		mistake{connections("elasticsearch: {url: http://h, tls: true}"), 2, "write https://"},
		mistake{connections("elasticsearch: {url: http://u:p@h, api_key: k}"), 2, "not both"},
		mistake{connections("elasticsearch: [http://u:p@h, http://u:q@i]"), 2, "different users or passwords"},
		mistake{connections("elasticsearch: {url: local, api_key: k}"), 2, "the local server takes no"},
	))
}

func TestUnsetVariableInASyncIsNoMistake(t *testing.T) {
	for setting, inOutline := range map[string]bool{
		`source: {database: "${X}", table: t}`: false, `source: {file: dt=*, mode: "${X}"}`: false, "deleted: ${X}": false,
		"tags: ${X}": true, "fields: ${X}": true, "cursor: ${X}": true, `cursor: {column: at, overlap: "${X}"}`: true,
		"silent_after: ${X}": true, "breaker: ${X}": true, "reconcile: ${X}": true,
	} {
		t.Run(setting, func(t *testing.T) {
			c := mustParse(t, tags(setting, "columns: {genres: list<string>}"), nil)
			wantOne(t, c.Unset(), 4, "X is not set")
			if _, err := c.Outline("users"); (err != nil) != inOutline {
				t.Errorf("Outline: %v", err)
			}
		})
	}
}

func TestCredentialsGoOnlyToTheRecordedURL(t *testing.T) {
	text := tags(`source: {database: "${DB}", table: t}`)
	p := usersPipeline(t, text, vars{"DB": "postgres://app:old@db/a"})
	for url, fails := range map[string]string{"postgres://app:new@db/a?sslmode=require": "", "postgres://app:new@other/a": "no longer has", "": "DB is not set"} {
		env := vars{}
		if url != "" {
			env["DB"] = url
		}
		got, err := mustParse(t, text, env).Credentials(p)
		if fails == "" {
			equal(t, got.URL.Reveal(), url)
		} else if fault.KindOf(err) != fault.Config || !strings.Contains(err.Error(), fails) || !got.URL.IsZero() {
			t.Errorf("%s gave %v", url, err)
		}
	}
	got, err := mustParse(t, text, nil).Credentials(usersPipeline(t, tags(), nil))
	if err != nil || !got.URL.IsZero() {
		t.Errorf("a file source gave %v, %v", got, err)
	}
}

func TestSourceSecretsShowNowhere(t *testing.T) {
	for _, source := range []string{
		"{database: 'postgres://u:hunter2@h/d?password=hunter2', table: t}", "{database: 'postgres:///d?host=/run&password=hunter2', table: t}",
		"{database: 'postgres://u:a@b/hunter2@h/d', table: t}", "{database: 'postgres://u:/hunter2@h/d', table: t}",
		"{database: 'u:hunter2@tcp(h)/d', table: t}", "{database: 'host=h password=hunter2', table: t}",
		"{http: 'https://u:hunter2@h/?key=hunter2', headers: {A: hunter2}}", "{http: 'https://u:a@b/hunter2@h/'}",
		"{http: 'http://h', headers: {Bearer hunter2: x}}", "{http: 'http://h', headers: 'A: hunter2'}",
		`{http: 'http://h', headers: {A: "hunter2\n"}}`, "{url: 'http://u:hunter2@h'}", "'mysql://u:hunter2@h'",
	} {
		c, err := parse(tags("source: "+source), nil)
		shown := fmt.Sprint(err)
		if err == nil {
			p, _ := c.Pipeline("users")
			credentials, _ := c.Credentials(p)
			shown = fmt.Sprintf("%+v %+v %+v", c, p, credentials)
		}
		if strings.Contains(shown, "hunter2") {
			t.Errorf("%s shows in %s", source, shown)
		}
	}
}

func TestElasticsearchConnections(t *testing.T) {
	for entry, want := range map[string]config.Elasticsearch{
		"local": {Local: true},
		"https://u:p%2Fw@a:9200/, https://b:9200/es":      {Addresses: []string{"https://a:9200", "https://b:9200/es"}, Username: "u", Password: config.NewSecret("p/w")},
		"{url: https://a, api_key: k, tls: {ca: ca.pem}}": {Addresses: []string{"https://a"}, APIKey: config.NewSecret("k"), TLS: &config.TLS{CA: "/etc/feeder/ca.pem"}},
	} {
		got, err := mustParse(t, connections("elasticsearch: "+entry), nil).Elasticsearch("elasticsearch")
		if err != nil {
			t.Fatal(err)
		}
		equal(t, got, want)
	}
	c := mustParse(t, connections("redis: local", "elasticsearch: ${ES}"), nil)
	for _, name := range []string{"redis", "elasticsearch", "absent"} {
		_, err := c.Elasticsearch(name)
		equal(t, fault.KindOf(err), fault.Config)
	}
}
