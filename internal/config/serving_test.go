package config_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"feeder/internal/config"
	"feeder/internal/spec"
	"feeder/serving/api"
)

func servingFile(t *testing.T) string {
	t.Helper()
	data, err := os.ReadFile("testdata/serving.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// servingWith returns the pipelines of serving.yaml under a section that has the given settings from line 2 on.
func servingWith(t *testing.T, settings ...string) string {
	t.Helper()
	_, rest, _ := strings.Cut(servingFile(t), "\nconnections:")
	return "serving:\n  " + strings.Join(settings, "\n  ") + "\nconnections:" + rest
}

func servingOf(t *testing.T, text string, env vars) config.Serving {
	t.Helper()
	s, err := mustParse(t, text, env).Serving()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func servingWarnings(c *config.Config) config.Problems {
	return slices.DeleteFunc(c.Warnings(), func(p config.Problem) bool { return !strings.HasPrefix(p.Message, "serving") })
}

func source(name string, kind spec.Kind, by string) spec.Recall {
	return spec.Recall{Pipeline: name, Kind: kind, Quota: spec.DefaultQuota, Weight: spec.DefaultWeight, By: by}
}

func TestEverySettingOfServing(t *testing.T) {
	vectors, popular := source("movie-vectors", spec.Vectors, ""), source("popular", spec.Lists, "country")
	equal(t, servingOf(t, servingFile(t), vars{"TOKEN": "t", "RANK_KEY": "k"}), config.Serving{
		Serving: spec.Serving{
			User: spec.User{Features: "users", Tags: "liked_genres", Vector: "embedding", Seen: "seen", Segment: "country"},
			Item: spec.Item{
				Features: "movies", Author: "studio", Category: "genre", Published: "released_at", Fresh: 7 * 24 * time.Hour,
				Index: []string{"movie-tags", "catalogue"}, Indexed: true,
			},
			Rules: "editorial",
			Scenes: map[string]spec.Scene{
				"default": {
					Name: "default",
					Recall: []spec.Recall{
						{Pipeline: "movie-tags", Kind: spec.Tags, Quota: 300, Weight: 0.5, OrderBy: "plays"},
						{Pipeline: "movie-vectors", Kind: spec.Vectors, Quota: 150, Weight: 1},
						source("popular", spec.Lists, "liked_genres"),
					},
					Rank:   spec.Rank{Model: spec.Source{File: "/etc/feeder/models/ranker", Root: "/etc/feeder", Marker: "READY"}},
					Shares: map[string]float64{"Documentary": 0.1, "007": 0.005}, Control: spec.Control{P: 2, I: 0.2, D: 0.1, MaxBonus: 3},
					Diversity: spec.Diversity{Category: 5, Author: 2},
				},
				"related": {
					Name: "related", Recall: []spec.Recall{vectors, popular}, Control: spec.DefaultControl(),
					Rank: spec.Rank{Linear: map[string]float64{"recall": 1, "overlap(user.liked_genres, item.genre)": -0.25}},
				},
				"mail": {
					Name: "mail", Recall: []spec.Recall{popular}, Control: spec.DefaultControl(),
					Rank: spec.Rank{URL: "https://ranker.example/predict?key=k", Features: []string{"item.id", "user.age"}, Headers: map[string]string{"Authorization": "Bearer k"}},
				},
			},
			Deadline: 200 * time.Millisecond, Stages: spec.Stages{User: 0.1, Recall: 0.45, Filter: 0.2, Rank: 0.2},
			Explain: true, Step: "light", State: "/etc/feeder/state",
			Cache:  spec.Cache{Bytes: 3 << 29, TTL: time.Minute, Warm: 2 * time.Second},
			Limits: spec.Limits{Requests: 100, Rate: 10, StoreCalls: 8, StoreRate: 50_000},
			Pumpkin: spec.Pumpkin{
				Fixed: []spec.FixedItem{{ID: "007"}, {ID: "18446744073709551617"}, {ID: "1e3"}, {ID: "010", Author: "020"}},
				Picks: "picks", Timeout: 250 * time.Millisecond, Share: 0.001, Refresh: 2 * time.Second, Check: time.Minute,
			},
		},
		Token: config.NewSecret("t"), AdminToken: config.NewSecret("operators-only"),
		PageKeys: []config.Secret{config.NewSecret("0123456789abcdef"), config.NewSecret("fedcba9876543210")},
		TLS:      &config.ServerTLS{Cert: "/etc/feeder/tls/server.pem", Key: "/etc/feeder/tls/server.key"},
		Peers: config.Peers{
			Blender: []string{"https://a.example:8080"}, Candidates: []string{"https://b.example", "https://c.example/feeder"},
			Ranker: []string{"https://d.example"}, TLS: &config.TLS{CA: "/etc/feeder/tls/ca.pem"},
		},
	})
}

func TestServingDefaultsFollowFromThePipelines(t *testing.T) {
	s := servingOf(t, strings.TrimPrefix(servingWith(t), "serving:"), nil)
	equal(t, s.Scenes["default"].Recall, []spec.Recall{source("popular", spec.Lists, ""), source("picks", spec.Lists, "")})
	equal(t, s.Item.Index, []string{"catalogue"})
	equal(t, []string{s.Rules, s.State}, []string{"editorial", "/etc/feeder/.feeder/default"})

	s = servingOf(t, servingWith(t, "user: {features: users, tags: likes}", "item: {index: false}", "pumpkin: {picks: picks}", "cache: false", "scenes: {home: }"), nil)
	equal(t, s.Scenes["home"].Recall, []spec.Recall{
		source("movie-tags", spec.Tags, ""), source("catalogue", spec.Tags, ""), source("people", spec.Tags, ""),
		source("movie-vectors", spec.Vectors, ""), source("popular", spec.Lists, "likes"),
	})
	equal(t, s.Item.Index, nil)
	equal(t, s.Cache.Bytes, 0)
	equal(t, servingOf(t, users(), nil).Scenes, nil)
}

func TestEveryStepCanBeForced(t *testing.T) {
	for _, step := range api.Steps() {
		equal(t, servingOf(t, servingWith(t, "step: "+string(step)), nil).Step, strings.TrimPrefix(string(step), string(api.Normal)))
	}
}

func TestWorkersNeedNothingOfServing(t *testing.T) {
	const rules = "  legal: {kind: rules, source: {file: legal.jsonl}}\n"
	for text, message := range map[string]string{
		servingWith(t, "token: ${X}"):                                                            "X is not set",
		servingWith(t, `page_key: ["${X}"]`):                                                     "X is not set",
		servingWith(t, `scenes: {a: {rank: {http: "${X}"}}}`):                                    "X is not set",
		servingWith(t, `user: {features: "${X}"}`, "scenes: {a: {recall: movie-vectors}}"):       "X is not set",
		servingWith(t, `item: {features: movies, author: studio, index: "${X}", indexed: true}`): "X is not set",
		strings.Replace(servingWith(t, "explain: true"), "serving", "\nserving", 1) + rules:      "several rules pipelines (editorial, legal)",
	} {
		c := mustParse(t, text, vars{"USERS_DB": "postgres://db/users"})
		equal(t, c.Unset(), nil)
		_, err := c.Serving()
		wantOne(t, problemsOf(t, err), 2, message)
		if !strings.Contains(message, "X") {
			wantOne(t, servingWarnings(c), 2, "feeder-serve will not start")
		}
	}
	equal(t, servingOf(t, servingWith(t, "publish_token: ${X}", "rules: legal")+rules, nil).Rules, "legal")

	_, err := mustParse(t, strings.Replace(servingWith(t), "group_by: genre", `group_by: "${X}"`, 1), nil).Serving()
	wantOne(t, problemsOf(t, err), 11, "pipelines.popular.group_by: the environment variable X is not set")
}

func TestThePumpkinNeedsNoConnections(t *testing.T) {
	const text = "site: eu\nserving: {peers: {blender: 'http://a:8080'}, pumpkin: {fixed: 7, timeout: 1s}}"
	equal(t, servingOf(t, text, nil).Pumpkin.Fixed, []spec.FixedItem{{ID: "7"}})
	c := mustParse(t, text, nil)
	wantOne(t, c.Unset(), 1, "no connections")
	_, err := c.Temporal()
	wantOne(t, problemsOf(t, err), 1, "needs a temporal connection")
}

func TestServingWarnings(t *testing.T) {
	equal(t, len(servingWarnings(mustParse(t, servingFile(t), nil))), 0)
	wantOne(t, servingWarnings(mustParse(t, servingWith(t, "item: {features: movies}"), nil)), 2, "block_author rules have no effect")
	wantOne(t, servingWarnings(mustParse(t, servingWith(t, "item: {features: films, author: studio}"), nil)), 2, `there is no pipeline "films"`)
	wantOne(t, servingWarnings(mustParse(t, servingWith(t, "token: a", "admin_token: a"), nil)), 3, "is the same as token")
}

func TestMistakesInServing(t *testing.T) {
	scene := func(settings string) string { return "scenes: {a: {" + settings + "}}" }
	for setting, message := range map[string]string{
		"user: {features: user}":                                         `there is no pipeline "user" (did you mean "users"?)`,
		"user: {features: popular}":                                      "is of kind lists, not features (use one of users, movies)",
		"user: {seen: seen}":                                             `"features" is missing`,
		"user: {features: users, segment: user_id}":                      "is in the key of pipeline users",
		"item: {features: movie, author: studio}":                        `did you mean "movies"?`,
		"item: {features: movies, author: studios}":                      `not in the select of pipeline movies (did you mean "studio"?)`,
		"item: {features: movies, fresh: 1d}":                            `"published" is missing`,
		"item: {index: popular}":                                         "is of kind lists, not tags",
		"item: {index: false, indexed: true}":                            "needs a tags pipeline",
		"rules: popular":                                                 "not rules",
		"recall: popular":                                                `it belongs under "scenes"`,
		"scenes: {recall: {popular: 10}}":                                "this is a setting, not a scene",
		"scenes: {a b: {}}":                                              "not a valid name",
		scene("recall: {populr: 10}"):                                    `did you mean "popular"?`,
		scene("recall: users"):                                           "not tags, vectors or lists",
		scene("recall: {}"):                                              "name a pipeline",
		scene("recall: [popular, {popular: 3}]"):                         "listed twice",
		scene("recall: {popular: 0}"):                                    "at least 1",
		scene("recall: {popular: 5001}"):                                 "at most 5000",
		scene("recall: {popular: {weight: 0}}"):                          "above 0",
		scene("recall: movie-tags"):                                      "needs the user's tags",
		scene("recall: movie-vectors"):                                   "needs the user's vector",
		scene("recall: {popular: {by: a}}"):                              "needs `user: {features: users}`",
		scene("recall: {picks: {by: a}}"):                                "that has group_by",
		scene("recall: {picks: {order_by: a}}"):                          "applies only to kind tags",
		scene("rank: {}"):                                                "say how to rank",
		scene("rank: {modl: a}"):                                         `did you mean "model"?`,
		scene("rank: {model: a, linear: {b: 1}}"):                        "not linear and model",
		scene("rank: {model: a, features: b}"):                           "applies only with http",
		scene("rank: {model: 'http://a'}"):                               "write `http: URL`",
		scene("rank: {http: a}"):                                         "expected a URL",
		scene("rank: {linear: {}}"):                                      "give a feature a weight",
		scene("rank: {linear: {a: much}}"):                               "expected a number",
		scene("rank: {linear: {dot(a, b): 1}}"):                          "quotes around",
		scene("rank: {linear: {'dot(a)': 1}}"):                           "is not of the form dot(",
		scene("rank: {linear: {item.: 1}}"):                              "lacks a name",
		scene("rank: {linear: {recall.populr: 1}}"):                      `does not recall from "populr" (did you mean "popular"?)`,
		scene("rank: {http: 'http://a', features: [a, 'overlap(a, b']}"): "is not of the form overlap(",
		scene("rank: {linear: {'dot(item.a, item.b)': 1}}"):              "one column of the user and one of the item",
		scene("shares: {a: 10%}"):                                        "need the items' category",
		scene("control: {p: 1}"):                                         "needs shares",
		scene("diversity: {author: 1}"):                                  "needs the items' author",
		scene("diversity: {category: 1}"):                                "needs the items' category",
		"deadline: 200":                                                  "needs a unit",
		"stages: {recall: 60%}":                                          "add up to 115%",
		"stages: {rank: 0}":                                              "above 0",
		"step: pumpkn":                                                   `did you mean "pumpkin"?`,
		"cache: 1GB":                                                     "expected false, or a mapping",
		"cache: {memory: 256}":                                           "expected a size",
		"limits: {rate: 5/d}":                                            "expected a rate",
		"page_key: [0123456789abcdef, short]":                            "at least 16 characters",
		"token: two words":                                               "holds a space",
		"tls: {cert: a.pem}":                                             `"key" is missing`,
		"peers: {ranker: 'a:8080'}":                                      "expected a URL",
		"peers: {ranker: 'http://u:p@a'}":                                "no user or password",
		"peers: {ranker: ['http://a', 'http://a/']}":                     "listed twice",
		"peers: {ranker: 'http://a', tls: true}":                         "write https://",
		"pumpkin: {fixed: [1, {id: 1}]}":                                 "listed twice",
		"pumpkin: {fixed: [{author: a}]}":                                `"id" is missing`,
		"pumpkin: {picks: users}":                                        "not lists",
		"item: {features: movies, category: genre}\n  " + scene("shares: {a: 60%, b: 41%}"):          "add up to 101%",
		"item: {features: movies, category: genre}\n  " + scene("shares: {a: 1%}, control: {i: -1}"): "not be negative",
		"user: {features: users, tags: a}\n  " + scene("recall: {movie-tags: {order_by: play}}"):     `did you mean "plays"?`,
		scene("recall: movie-tags") + "\n  user: {features: users, tag: a}":                          `did you mean "tags"?`,
		scene("diversity: {author: 1}") + "\n  itm: {features: movies, author: studio}":              `did you mean "item"?`,
	} {
		t.Run(message, func(t *testing.T) {
			_, err := parse(servingWith(t, setting), nil)
			wantOne(t, problemsOf(t, err), 2+strings.Count(setting, "\n"), message)
		})
	}
	_, err := parse("serving: {scenes: {a: }}\n"+users(), nil)
	wantOne(t, problemsOf(t, err), 1, "nothing to recall from")
	_, err = parse("serving: {user: {features: users, vector: v}}\n"+users("columns: {v: string}"), nil)
	wantOne(t, problemsOf(t, err), 1, "needs a list<float>")
}
