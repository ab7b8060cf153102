package config_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"feeder/internal/config"
	"feeder/internal/record"
	"feeder/internal/spec"
)

// realtime returns a config whose realtime section has the settings from line 5 on, and then the required ones that they lack.
func realtime(settings ...string) string {
	_, body, _ := strings.Cut(pipelineWith(settings, "source: {kafka: events}", "time: at", "latest: genre"), "users:")
	return users("realtime:" + strings.TrimSuffix(strings.ReplaceAll(body, "\n    ", "\n      "), "\n"))
}

func rules(settings ...string) string {
	return pipelineWith(settings, "kind: rules", "source: {http: http://cms/rules}")
}

func TestEveryStreamKeyIsOutlinedWithoutSecrets(t *testing.T) {
	data, err := os.ReadFile("testdata/stream.yaml")
	if err != nil {
		t.Fatal(err)
	}
	c := mustParse(t, string(data), nil)
	wantOne(t, c.Unset(), 38, "CMS_TOKEN")
	equal(t, c.Warnings(), nil)
	_, err = c.PublishToken()
	wantOne(t, problemsOf(t, err), 8, "PUBLISH_TOKEN is not set")
	token, _ := mustParse(t, string(data), vars{"PUBLISH_TOKEN": "0123456789abcdef"}).PublishToken()
	server, _ := c.FeatureServer("online")
	equal(t, server, config.FeatureServer{URL: "https://serve:8080", Token: token})
	equal(t, []bool{c.IsFeatureServer("online"), c.IsFeatureServer("redis")}, []bool{true, false})
	for name, want := range map[string]config.Kafka{
		"kafka": {Local: true, Registry: config.Registry{URL: "http://registry:8081", Username: "u", Password: config.NewSecret("p")}},
		"cms":   {Brokers: []string{"a:1", "b:2"}, Mechanism: "SCRAM-SHA-512", Username: "app", Password: config.NewSecret("pw"), TLS: &config.TLS{}},
	} {
		got, _ := c.Kafka(name)
		equal(t, got, want)
	}

	p, _ := c.Outline("users")
	equal(t, p.Realtime, spec.Realtime{
		Topic:   spec.Topic{Name: "user-events", Connection: "kafka", Envelope: spec.NoEnvelope},
		Source:  spec.Source{Zone: "Europe/Berlin"},
		Mapping: spec.Mapping{Fields: map[string]string{"user_id": "user.id"}},
		Time:    "event_time", Arrival: "meta.seen_at", ID: []string{"session", "seq"},
		Horizon: 48 * time.Hour, Rate: 5000, SkipGaps: true,
		Serves: spec.Served{
			Sum: []string{"clicks"}, Latest: []string{"last_genre"}, Compensate: true, Bucket: 5 * time.Minute,
			Recent: []spec.Recent{{Name: "seen", From: "movie_id", Max: 200}, {Name: "liked", From: "movie.id", Max: 100}, {Name: "query", From: "query", Max: 100}},
			Types:  map[string]record.Type{"clicks": record.Int64, "seen": record.ListOf(record.String)},
			Expire: map[string]time.Duration{"last_genre": time.Hour},
		},
	})
	p, _ = c.Outline("editorial")
	values := map[string]map[string]string{"action": {"OFFLINE": "block", "0": "ignore", "true": "pin", "no": "delete"}}
	equal(t, p.Rules, spec.RuleSettings{
		Snapshot: spec.Mapping{Fields: map[string]string{"item": "movie", "action": "status"}, Values: values},
		Changes:  spec.Mapping{Fields: map[string]string{"item": "movie.id", "action": "status"}, Values: values},
		Topic:    spec.Topic{Name: "cms-changes", Connection: "cms", Envelope: spec.Debezium},
		Deadline: 10 * time.Second, Every: time.Hour,
	})
	equal(t, []any{p.Source.HTTP.Watermark, p.Validate.MinRows}, []any{"meta.at", int64(0)})
}

func TestRealtimeFilesGetTheDefaults(t *testing.T) {
	equal(t, usersPipeline(t, realtime("source: {file: nrt/t=*}"), nil).Realtime, spec.Realtime{
		Source:   spec.Source{File: "/etc/feeder/nrt/t=*", Root: "/etc/feeder", Marker: "_SUCCESS"},
		Schedule: spec.Schedule{Cron: spec.DefaultRealtimeCron}, Time: "at", Serves: spec.Served{Latest: []string{"genre"}},
	})
}

func TestWarningsAboutSums(t *testing.T) {
	const scheduled = "    schedule: \"@daily\"\n"
	wantOne(t, mustParse(t, realtime("sum: n")+scheduled, nil).Warnings(), 5, "counts twice")
	wantOne(t, mustParse(t, realtime("sum: n", "id: e")+scheduled+"    select: a", nil).Warnings(), 5, "without the baseline's value")
	wantOne(t, mustParse(t, realtime("sum: n", "id: e")+scheduled+"    covers: {column: a}", nil).Warnings(), 14, "covers_until")
}

func TestMistakesInRealtime(t *testing.T) {
	mistakes := []mistake{
		{users("realtime: {source: {kafka: e}, time: at}"), 4, "say what the events feed"},
		{users("realtime: {source: {kafka: e}, sum: n}"), 4, `"time" is missing`},
		{users("realtime: {time: at, sum: n}"), 4, `"source" is missing`},
		{users("realtime: {source: {kafka: e}, time: at, sum: n, expire: 1h}"), 4, "there are none"},
		{realtime("on_gap: skip", "source: {file: t=*}"), 5, "applies only to kafka sources"},
		{realtime("columns: {n: string}", "sum: n"), 5, "a sum column is int64 or float"},
		{realtime("columns: {n: string}", "recent: {n: m}"), 5, `did you mean "list<string>"?`},
		{realtime("columns: {genre: string}") + "    columns: {genre: int64}", 5, "the baseline's column is int64"},
		{realtime("expire: {n: 1h}", "sum: n"), 5, "a sum does not expire"},
		{realtime("fields: {n: m}", "recent: {n: m}"), 5, "names its field itself"},
	}
	for settings, message := range map[string]string{
		"source: {}":                            "say where the events are",
		"source: {topic: e}":                    `did you mean "kafka"?`,
		"source: {kafka: e, file: t=*}":         "not both",
		"source: {http: http://a}":              "from kafka or from files",
		"source: {kafka: a b}":                  "not a topic's name",
		"source: {kafka: host:9092}":            "go under connections",
		"source: {kafka: e, connection: redis}": "is redis, but kafka is needed",
		"source: {kafka: e, format: csv}":       "applies only to file sources",
		"source: {file: a.csv}":                 "needs a wildcard",
		`schedule: "@daily"`:                    "a topic is read all the time",
		"time: $.at":                            "leave out the $.",
		"latest: id":                            "is in key too",
		"recent: {genre: g}":                    "is in latest too",
		"recent: {}":                            "name a column",
		"recent: {seen: 200}":                   "write {max: 200}",
		"recent: {seen: {max: 10001}}":          "at most 10000",
		"fields: {gerne: g}":                    `did you mean "genre"?`,
		"fields: {uid: id}":                     `write "id": "uid"`,
		"fields: {at: meta.at}":                 "write the path there",
		"columns: {age: int64}":                 "not in sum, latest or recent",
		"expire: {age: 1h}":                     "not in latest or recent",
		"late: compensate":                      "compensate needs a sum",
		"horizon: 1h":                           "horizon: needs a sum",
		"bucket: 7m\n    sum: n":                "divide a day",
		"rate: 0":                               "at least 1",
	} {
		mistakes = append(mistakes, mistake{realtime(settings), 5, message})
	}
	checkMistakes(t, mistakes)
}

func TestMistakesInRules(t *testing.T) {
	var mistakes []mistake
	for settings, message := range map[string]string{
		"key: id":                            "key: applies only to kinds",
		"wait: 1h":                           "wait: applies only to kinds",
		"source: {http: http://a, since: s}": "every pull reads all",
		"source: {http: http://a, as_of: a, watermark: a}": "keep one of them",
		"source: {file: a, as_of: a}":                      "applies only to http sources",
		"changes: {envelope: none}":                        `"kafka" is missing`,
		"changes: {kafka: c, connection: kafak}":           `did you mean "kafka"?`,
		"fields: {itme: movie}":                            `did you mean "item"?`,
		"fields: {status: action}":                         `write "action": "status"`,
		"values: {status: {OFF: block}}":                   `a rule has no field "status"`,
		"values: {action: {OFF: blok}}":                    `did you mean "block"?`,
		"values: {action: {block: OFFLINE}}":               "their value comes first",
		"values: {action: {}}":                             "say what their values mean",
		"values: {deleted: {Y: gone}}":                     "true or false",
		"deadline: 10ms":                                   "at least 1s",
		"reconcile: {every: 30s}":                          "at least 1m",
		"validate: {row_count: {min: 1}}":                  "min: applies only to kinds",
	} {
		mistakes = append(mistakes, mistake{rules(settings), 4, message})
	}
	checkMistakes(t, mistakes)
}

func TestMistakesInStreamConnections(t *testing.T) {
	const online = "online: {kind: feature_server, url: http://a, token: t}"
	mistakes := []mistake{
		{"ledger: online\n" + connections(online), 1, "is feature_server, but redis is needed"},
		{connections(online, "redis: local") + "pipelines: {r: {kind: rules, source: {file: a}, target: {connection: online}}}", 4, "but redis is needed"},
		{"serving: {publish_token: short}\n" + users(), 1, "at least 16 characters"},
	}
	for entry, message := range map[string]string{
		"kafka: [local, a:1]":                                                "not both",
		"kafka: SASL_SSL://a:1":                                              "without a scheme",
		"kafka: {address: local, tls: true}":                                 "the local server takes no",
		"kafka: {address: a:1, username: u}":                                 "both a username and a password",
		"kafka: {address: a:1, mechanism: GSSAPI}":                           "use one of PLAIN",
		"kafka: {address: a:1, schema_registry: a:8081}":                     "such as https://host:8081",
		"kafka: {address: a:1, schema_registry: {url: http://a, tls: true}}": "write https://",
		"online: {url: http://a, token: t}":                                  "`kind: feature_server`",
		"online: {kind: feature_server, url: http://a}":                      `"token" is missing`,
		"online: {kind: feature_server, url: http://a, token: a b}":          "holds a space",
		"online: {kind: feature_server, url: http://u:p@a, token: t}":        "no user or password",
	} {
		mistakes = append(mistakes, mistake{connections(entry), 2, message})
	}
	checkMistakes(t, mistakes)
}
