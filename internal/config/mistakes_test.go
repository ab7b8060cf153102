package config_test

import (
	"os"
	"strings"
	"testing"

	"feeder/internal/config"
)

// mistake is a config with exactly one problem.
type mistake struct {
	config  string
	line    int
	message string
}

func checkMistakes(t *testing.T, mistakes []mistake) {
	t.Helper()
	for _, m := range mistakes {
		t.Run(m.message, func(t *testing.T) {
			_, err := parse(m.config, vars{"EMPTY": "", "WORD": "soon"})
			wantOne(t, problemsOf(t, err), m.line, m.message)
		})
	}
}

func TestMistakesInYAML(t *testing.T) {
	checkMistakes(t, []mistake{
		{"", 1, "the file is empty"},
		{"# nothing yet\n---\n", 1, "the file is empty"},
		{"- a\n- b\n", 1, "expected a mapping"},
		{"connections: local\n---\nsite: a\n", 2, "a second YAML document"},
		{"connections: local\n---\n---\nsite: a\n", 2, "a second YAML document"},
		{"connections: local\n...\nsite: a\n", 2, "a second YAML document"},
		{"connections:\n\tredis: local\n", 2, "indented with a tab"},
		{"connections:\n\u00a0\u00a0redis: local\n", 2, "no-break"},
		{"c\x00o\x00n\x00", 1, "save the file as UTF-8"},
		{users("key: gr\xf6\xdfe"), 4, "save the file as UTF-8"},
		{users("wait: 1h", "wait: 2h"), 5, `duplicate key "wait" (the first is on line 4)`},
		{users("schedule: */5 * * * *"), 4, "starts with * or @ needs quotes"},
		{users("schedule: * * * * *"), 4, "starts with * or @ needs quotes"},
		{users("schedule: {cron: @daily}"), 4, "starts with * or @ needs quotes"},
		{users("schedule: {cron: 0 2 * * 1,3}"), 4, "quotes around a value that holds a comma"},
		{users("source: {file: ${DIR}/a.csv}"), 4, "a value with a variable needs quotes"},
		{users("select: [a, ${B}]"), 4, "a value with a variable needs quotes"},
		{users("wait: {{ wait }}"), 4, "{{...}} is not expanded"},
		{users("source:", "  file: *.csv"), 5, "if the * is part of a value"},
		{users(`source: {file: "C:\lake"}`), 4, "use single quotes"},
		{users(`source: {file: "a.csv}`), 4, "quote is never closed"},
		{users("source: {file: a.csv"), 5, "is not closed"},
		{users("wait: !secret x"), 4, "tags are not supported"},
		{users("wait:\u00a01h"), 4, "look-alike"},
		{"```yaml\n" + users(), 1, "Markdown code fence"},
		{users("covers: {column: [a: b]}"), 4, "found a list"},
		{"connections: {redis: [a: 1]}", 1, "found a mapping"},
		{users("wait:1h"), 4, "a colon and a space"},
		{users("wait: 1h", " freshness: 2h"), 5, "indented more than the key above"},
		{users("source:", "  file: ${A}/[0-9]/${B}", "   zone: UTC"), 6, "indented more than the key above"},
		{users("keep:", "  versions: 1", " dead_letters: 2"), 6, "check its indent"},
		{users("wait: 1h freshness: 2h"), 4, "a line of its own"},
		{users("<<: 3"), 4, "<< merges a mapping"},
		{users("keep: &k {versions: *k}"), 4, "no anchor above"},
		{users("wait: ${1X}"), 4, "write a variable as ${NAME}"},
		{users("wait: ${A:-${B}}"), 4, "write a variable as ${NAME}"},
		{users("wait: ${EMPTY}"), 4, "empty once its variables are filled in"},
		{users("wait: ${WORD}"), 4, `found "${WORD}"`},
	})
}

func TestMistakesInKeys(t *testing.T) {
	const pipelines = "connections: local\npipelines:\n"
	checkMistakes(t, []mistake{
		{users(`scedule: "@daily"`), 4, `pipelines.users: unknown key "scedule" (did you mean "schedule"?)`},
		{users("source: {path: a.csv}"), 4, `did you mean "file"?`},
		{users("keep: {colour: red}"), 4, "use one of dead_letters, versions"},
		{users("source: {file: a}", "format: csv"), 5, `it belongs under "source"`},
		{users("validate:", "  max_drop: 5%"), 5, `it belongs under "row_count"`},
		{users("keep:", "  wait: 1h"), 5, "it belongs directly under pipelines.users"},
		{users("site: a"), 4, "it belongs at the top level"},
		{users() + "  wait: 1h\n", 7, "it belongs under a pipeline's name"},
		{pipelines + "users: {kind: features, source: {file: a}, key: id}", 3, `belongs directly under "pipelines"`},
		{pipelines + "  - name: users", 2, "found a list"},
		{pipelines + "  users: features", 3, "found a single value"},
		{pipelines + "  users: {source: {file: a}, key: id}", 3, `"kind" is missing`},
		{pipelines + "  users: {kind: features, key: id}", 3, `"source" is missing`},
		{pipelines + "  users: {kind: features, source: {file: a}}", 3, `"key" is missing`},
		{pipelines + "  users: {knid: features, source: {file: a}, key: id}", 3, `did you mean "kind"?`},
		{pipelines + "  my users: {kind: features, source: {file: a}, key: id}", 3, `"my users" is not a valid name`},
		{"site: " + strings.Repeat("a", 65) + "\n" + users(), 1, "up to 64"},
		{"site: ${SITE}\n" + users(), 1, "site: the environment variable SITE is not set"},
		{"ledger: ${BOOKS}\n" + connections("temporal: local"), 1, "BOOKS is not set"},
		{users("kind: feature"), 4, `did you mean "features"?`},
		{users() + "serving: {rules: a}", 7, `serving.rules: there is no pipeline "a"`},
		{users("source: {kafka: events}"), 4, "source.kafka: a topic holds no whole data set"},
		{users("source: {file: gs://lake/users}"), 4, "gs:// is not supported: give a path on this machine, or an s3:// URL"},
		{users("source: {file: s3://lake/a//b}"), 4, "cannot be read"},
		{users("source: {file: a.csv, connection: lake}"), 4, "applies only to a file that starts with s3://"},
		{users("source: {file: a.csv, header: false}"), 4, "name its columns in order"},
		{users("source: {file: a.csv, decimal: comma}"), 4, "decimal"},
	})
}

func TestMistakesInSettings(t *testing.T) {
	var mistakes []mistake
	for settings, message := range map[string]string{
		"source: users.csv":                                 "expected a mapping such as {file: users.csv}",
		"source: {format: csv}":                             "say where the data is",
		"source: {file: [a, b]}":                            "expected a single value, found a list",
		"source: {file: a, format: json}":                   `did you mean "jsonl"?`,
		"source: {file: a, marker: false}":                  "such as _SUCCESS, or none",
		"source: {file: a, separator: ab}":                  "expected one character",
		"source: {file: a, separator: ,}":                   "one character in quotes",
		`source: {file: a, separator: '"'}`:                 "cannot separate fields",
		"source: {file: a, format: jsonl, separator: tab}":  "jsonl files have no separator",
		"source: {file: a, format: parquet, encoding: gbk}": "no text encoding",
		"source: {file: a, encoding: gb1803}":               `did you mean "gb18030"?`,
		"source: {file: a, zone: Berlin}":                   `unknown time zone "Berlin"`,
		"source: {file: a, zone: Local}":                    "differs from machine to machine",
		"target: people":                                    "expected a mapping with keys such as connection, name",
		`target: {name: ""}`:                                "name: is empty",
		"target: {connection: redsi}":                       `no connection "redsi" (did you mean "redis"?)`,
		"target: {connection: kafka}":                       `"kafka" is kafka, but redis is needed`,
		"key: []":                                           "the list is empty",
		"key: [a, a]":                                       "listed twice",
		"key: a, b":                                         "as a list",
		"key:":                                              "found nothing",
		"columns: {a: int}":                                 `did you mean "int64"?`,
		"columns: {a: DOUBLE}":                              `did you mean "float"?`,
		"columns: {a: array<long>}":                         `did you mean "list<int64>"?`,
		"columns: {a: unknown}":                             "use one of string, int64",
		"columns: {a: [string]}":                            "as list<string>",
		"columns: {id: float}":                              "a key column is string or int64",
		"covers: {column: at, partition: dt}":               "not both",
		"covers: {through: end-of-day}":                     `did you mean "end_of_day"?`,
		"covers: {through: end_of_day, period: 5m}":         "write `through: end`",
		`schedule: "0 25 * * *"`:                            `"25" is not a valid hour`,
		`schedule: "0 0 30 2 *"`:                            "never fires",
		"schedule: {zone: UTC}":                             `"cron" is missing`,
		"wait: 4":                                           "needs a unit: s, m, h or d, as in 4s or 4h",
		"wait: 4 hours":                                     "expected a duration",
		"wait: 1d12":                                        "expected a duration such",
		"wait: 999999d":                                     "expected a duration such as",
		"wait: -1h":                                         "must not be negative",
		"freshness: 0s":                                     "freshness: must be at least 1s",
		"confirm: {url: host:8080}":                         "expected a URL",
		"keep: {versions: 0}":                               "versions: must be at least 1",
		"keep: {versions: 1.5}":                             "expected a whole number",
		"validate: {invalid_rows: 0.2}":                     "ambiguous: write 20% or 0.2%",
		"validate: {max_lost: 30}":                          "as in 30%",
		"validate: {max_lost: 101%}":                        "at most 100%",
		"validate: {max_lost: -1%}":                         "expected a share",
		"validate: {range: {a: {min: 2, max: 1}}}":          "min is above max",
		"validate: {range: {a: {}}}":                        "set min, max or both",
		"validate: {range: {a: {min: NaN}}}":                "expected a number",
		"validate: {drift: {a: 0}}":                         "must be above 0",
		"budget: {laod: {total: 1h}}":                       `did you mean "load"?`,
		"budget: {load: {stall: 500ms}}":                    "stall: must be at least 1s",
		"budget: {load: {total: 0s}}":                       "total: must be at least 1ms",
		"budget: {load: {attempts: 0}}":                     "attempts: must be at least 1",
		"budget: {load: {attempts: 3000000000}}":            "too large",
		"budget: {load: {attempt: 2h, total: 1h}}":          "longer than total",
		"budget: {load: {backoff: 2m, max_backoff: 1m}}":    "longer than max_backoff",
	} {
		mistakes = append(mistakes, mistake{users(settings), 4, message})
	}
	checkMistakes(t, append(mistakes,
		mistake{users("select: [age]", "columns: {aeg: int64}"), 5, `"aeg" is not in select (did you mean "age"?)`},
		mistake{users("select: [age]", "validate: {null_rate: {country: 1%}}"), 5, `"country" is not in select`},
		mistake{users("select: [age]", "covers: {column: updated}"), 5, `"updated" is not in select`},
		mistake{users("columns: {a: string}", "validate: {range: {a: {min: 1}}}"), 5, "a range needs numbers"},
	))
}

func TestMistakesInConnections(t *testing.T) {
	const (
		users  = "pipelines:\n  users: {kind: features, source: {file: a}, key: id}\n"
		cached = "  other: {kind: features, source: {file: a}, key: id, target: {name: users, connection: cache}}\n"
	)
	checkMistakes(t, []mistake{
		{users, 1, "add `connections: local`"},
		{"conections: local\n" + users, 1, `did you mean "connections"?`},
		{"connections: locl\n" + users, 1, `did you mean "local"?`},
		{"connections:\n" + users, 1, "expected local, or a mapping"},
		{connections("temporal: local") + users, 4, "add `redis: local`"},
		{connections("rdis: local") + users, 2, `did you mean "redis"?`},
		{connections("cache: local"), 2, "{kind: redis, address: host:6379}"},
		{connections("cache: {kind: reddis, address: local}"), 2, `did you mean "redis"?`},
		{connections("redis: {kind: kafka, address: local}"), 2, "use one of redis"},
		{connections("redis: local", "site: a"), 3, "it belongs at the top level"},
		{connections("cache: redis://a") + "pipelines:\n" + cached, 1, "the ledger needs a connection"},
		{"ledger: books\n" + connections("redis: local"), 1, `ledger: there is no connection "books"`},
		{"ledger: milvus\nconnections: local", 1, "is milvus, but redis is needed"},
		{"connections: local\n" + users + strings.Replace(cached, "cache", "redis", 1), 4, `pipeline users publishes to "users" too`},
		{connections("redis: a:6379", "cache: redis://a") + users + cached, 6, `pipeline users publishes to "users" too`},
		{connections("redis: localhost"), 2, "expected local, host:port or a URL"},
		{connections("redis: a:99999"), 2, "expected local, host:port or a URL"},
		{connections("redis: http://a:6379"), 2, "expected local, host:port or a URL"},
		{connections("redis: redis://a/cache"), 2, "must be a database number"},
		{connections("redis: redis://a?ssl=true"), 2, "takes no options"},
		{connections("redis: redis://word@a"), 2, "no password"},
		{connections("redis: {db: 1}"), 2, `"address" is missing`},
		{connections("redis: {host: a}"), 2, `did you mean "address"?`},
		{connections("redis: {address: a:1, url: redis://a}"), 2, "gives the address already"},
		{connections("redis: [a:1, b:1]"), 2, "several addresses need"},
		{connections("redis: {addresses: [a:1, local], cluster: true}"), 2, "expected host:port"},
		{connections("redis: {address: a:1, cluster: yes}"), 2, "expected true or false"},
		{connections("redis: {address: a:1, cluster: true, db: 1}"), 2, "only db 0"},
		{connections("redis: {address: a:1, cluster: true, sentinel: {master: m}}"), 2, "cluster or sentinel, not both"},
		{connections("redis: {address: a:1, sentinel: {username: u}}"), 2, `"master" is missing`},
		{connections("redis: {address: local, password: p}"), 2, "the local server takes no username"},
		{connections("redis: {url: rediss://a, tls: false}"), 2, "turns TLS on"},
		{connections("redis: {address: a:1, tls: {cert: c.pem}}"), 2, `"key" is missing`},
		{connections("temporal: https://a:7233"), 2, "expected local or host:port"},
		{connections("temporal: {address: local, tls: true}"), 2, "the local server takes no api_key"},
		{connections("elasticsearch: a:9200"), 2, "such as https://host:9200"},
		{connections("milvus: {address: a:1, pasword: p}"), 2, `did you mean "password"?`},
		{connections("kafka: a:9092,b"), 2, "such as host:9092"},
	})
}

func TestAllMistakesAtOnce(t *testing.T) {
	t.Chdir("testdata")
	want, err := os.ReadFile("mistakes.txt")
	if err != nil {
		t.Fatal(err)
	}
	_, err = config.Load("mistakes.yaml")
	equal(t, problemsOf(t, err).Error()+"\n", string(want))
}

func FuzzParse(f *testing.F) {
	for _, name := range []string{"testdata/full.yaml", "testdata/tags.yaml", "testdata/vectors.yaml", "testdata/stream.yaml", "testdata/mistakes.yaml"} {
		data, err := os.ReadFile(name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(data))
	}
	f.Add(users("keep: &k {versions: 1}", "<<: [{wait: !!str 1h}, *k]", "? covers", ": >", "  a"))
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parse(text, nil); err != nil {
			for _, p := range problemsOf(t, err) {
				if p.Line < 1 || p.Column < 1 || strings.Contains(p.Message, "\n") {
					t.Errorf("not one line with a place: %q", p)
				}
			}
		}
	})
}
