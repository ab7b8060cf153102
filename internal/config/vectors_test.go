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

// vectors is users for a pipeline of kind vectors.
func vectors(settings ...string) string {
	return pipelineWith(settings, "kind: vectors", "source: {file: a}", "key: id", "vector: e")
}

func lists(settings ...string) string {
	return pipelineWith(settings, "kind: lists", "source: {file: a}", "item: id", "score: plays")
}

func TestEveryVectorsAndListsKey(t *testing.T) {
	c, err := config.Load("testdata/vectors.yaml")
	if err != nil {
		t.Fatal(err)
	}
	floats := record.ListOf(record.Float)
	for name, change := range map[string]func(*spec.Pipeline){
		"movie-vectors": func(p *spec.Pipeline) {
			p.Kind, p.Target = spec.Vectors, spec.Target{Name: "movies", Connection: "films", Catalog: "edge"}
			p.Key, p.Select = []string{"movie_id"}, []string{"embedding", "year", "plays", "trained_at"}
			p.Columns = map[string]record.Type{"embedding": floats, "year": record.Int64, "plays": record.Float}
			p.Vector = spec.Vector{
				Column: "embedding",
				Space: spec.Space{
					Name: "two-tower-v3", Model: "tt-2026", Preprocessing: "unit", Compatible: []string{"two-tower-v2"},
					Dimension: 128, Metric: spec.InnerProduct,
				},
				Index:     spec.Index{Type: spec.HNSW, M: 32, EfConstruction: 300, Ef: 64},
				Emergency: spec.Emergency{Size: 5000, Priority: "plays"},
			}
			p.Validate.MinRecall, p.Validate.NormDrift, p.Validate.Drift = new(spec.Share(0.95)), new(0.2), map[string]float64{"year": 0.1}
			p.Covers.Column, p.Keep.Versions = "trained_at", 1
		},
		"popular": func(p *spec.Pipeline) {
			p.Kind, p.Target, p.List = spec.Lists, spec.Target{Name: "users", Connection: "redis"}, spec.List{Score: "plays", Top: 50}
			p.Key, p.Select = []string{"country", "genre", "movie_id"}, []string{"plays", "counted_at"}
			p.Columns = map[string]record.Type{"plays": record.Float}
			p.Covers.Column, p.Validate.NullRate = "counted_at", map[string]spec.Share{"plays": 0}
		},
		"users": func(p *spec.Pipeline) {
			p.Kind, p.Target.Connection = spec.Features, "redis"
			p.Key, p.Select, p.Columns = []string{"user_id"}, []string{"age", "taste"}, map[string]record.Type{"taste": floats}
			p.Vector, p.Validate.NormDrift = spec.Vector{Column: "taste", Space: spec.Space{Name: "two-tower-v3"}}, new(0.3)
		},
	} {
		got, err := c.Pipeline(name)
		if err != nil {
			t.Fatal(err)
		}
		want := spec.Default(name)
		want.Source, want.Schedule = got.Source, got.Schedule
		change(&want)
		equal(t, got, want)
	}
}

func TestDefaultsAndSpellingsOfVectorsAndLists(t *testing.T) {
	p, want := usersPipeline(t, vectors(), nil), spec.Vector{
		Space: spec.Space{Metric: spec.Cosine}, Emergency: spec.Emergency{Size: 10_000},
		Index: spec.Index{Type: spec.HNSW, M: 16, EfConstruction: 200, Ef: 128},
	}
	want.Column = "e"
	equal(t, p.Vector, want)
	equal(t, p.Keep.Retention, 10*time.Minute)
	equal(t, p.Target, spec.Target{Name: "users", Connection: "milvus", Catalog: "redis"})
	ownLedger := strings.Replace(vectors(), "local", "{milvus: local, books: redis://h}", 1) + "ledger: books"
	equal(t, usersPipeline(t, ownLedger, nil).Target.Catalog, "books")
	equal(t, usersPipeline(t, vectors("columns: {n: int64}", "emergency: {priority: n}"), nil).Columns["n"], record.Int64)
	equal(t, *usersPipeline(t, vectors("validate: {min_recall: 95%}"), nil).Validate.MinRecall, 0.95)

	for index, want := range map[string]spec.Index{
		"flat":                        {Type: spec.Flat},
		"IVF_FLAT":                    {Type: spec.IVFFlat, NList: 128, NProbe: 32},
		"{type: ivf_flat, nlist: 8}":  {Type: spec.IVFFlat, NList: 8, NProbe: 8},
		"{nprobe: 4, type: IVF_FLAT}": {Type: spec.IVFFlat, NList: 128, NProbe: 4},
		"{m: 8, ef_construction: 9}":  {Type: spec.HNSW, M: 8, EfConstruction: 9, Ef: 128},
	} {
		equal(t, usersPipeline(t, vectors("index: "+index), nil).Vector.Index, want)
	}

	p = usersPipeline(t, lists(), nil)
	equal(t, p.Key, []string{"id"})
	equal(t, p.List, spec.List{Score: "plays", Top: 1000})
}

func TestMistakesInVectors(t *testing.T) {
	var mistakes []mistake
	for settings, message := range map[string]string{
		"vector: [a, b]":                                   "found a list",
		"vector: {metric: l2}":                             `"column" is missing`,
		"vector: id":                                       `vector: column "id" is in key too`,
		"vector: {column: e, metric: Dot}":                 `"Dot" (did you mean "ip"?)`,
		"vector: {column: e, metric: inner-product}":       `did you mean "ip"?`,
		"vector: {column: e, metric: euclidean}":           `did you mean "l2"?`,
		"vector: {column: e, metric: hamming}":             "use one of cosine, ip, l2",
		"vector: {column: e, dim: 4}":                      `did you mean "dimension"?`,
		"vector: {column: e, dimension: 1}":                "at least 2",
		"vector: {column: e, dimension: 32769}":            "at most 32768",
		"vector: {column: e, model: m}":                    `it belongs under "space"`,
		"vector: {column: e, space: {compatible: [a, a]}}": `space "a" is listed twice`,
		"metric: l2":                                   `it belongs under "vector"`,
		"index: ivf-flat":                              `did you mean "IVF_FLAT"?`,
		"index: {type: DISKANN, nlist: 8}":             "use one of HNSW, IVF_FLAT, FLAT",
		"index: {index_type: IVF_FLAT, nlist: 8}":      `did you mean "type"?`,
		"index: {nlist: 8}":                            "(add `type: IVF_FLAT`)",
		"index: {type: FLAT, ef: 8}":                   "ef: applies only to HNSW, not to FLAT",
		"index: {m: 8, M: 8}":                          "the same setting as m",
		"index: {m: 2049}":                             "at most 2048",
		"index: {ef: 0}":                               "ef: must be at least 1",
		"index: {type: IVF_FLAT, nlist: 65537}":        "at most 65536",
		"index: {type: IVF_FLAT, nprobe: 9, nlist: 8}": "at most nlist, which is 8",
		"fields: [year, e]":                            `fields: column "e" is in vector too`,
		"emergency: {size: 1000001}":                   "at most 1000000",
		"emergency: {priority: id}":                    `priority: column "id" is in key too`,
		"covers: {column: e}":                          `covers.column: column "e" is in vector too`,
		"columns: {e: list<int64>}":                    "always list<float>",
		"columns: {year: int64}":                       `"year" is not in key, vector, fields`,
		"validate: {drift: {e: 0.2}}":                  "write `norm_drift: 0.2`",
		"validate: {null_rate: {e: 1%}}":               "a row without a vector is invalid",
		"validate: {min_recall: 95}":                   "as in 95%",
		"validate: {norm_drift: 0}":                    "must be above 0",
		"keep: {retention: 10}":                        "needs a unit",
		"select: [a]":                                  "applies only to kind features, not to vectors",
		"top: 5":                                       "applies only to kind lists, not to vectors",
		"target: {connection: redis}":                  "is redis, but milvus is needed",
		"target: {catalog: milvus}":                    "is milvus, but redis is needed",
		"kind: vector":                                 `did you mean "vectors"?`,
	} {
		mistakes = append(mistakes, mistake{vectors(settings), 4, message})
	}
	rival := func(target string) string {
		servers := "{redis: local, edge: redis://h, milvus: h:19530, same: {kind: milvus, url: http://h/default}, other: {kind: milvus, url: http://h/b}}"
		return strings.Replace(vectors(), "local", servers, 1) + "  b: {kind: vectors, source: {file: a}, key: id, vector: e, target: {name: users" + target + "}}"
	}
	mustParse(t, rival(", connection: other, catalog: edge"), nil)
	checkMistakes(t, append(mistakes,
		mistake{users("kind: vectors"), 3, `"vector" is missing`},
		mistake{pipelineWith(nil, "source: {file: a}", "key: id", "vector: e", "index: FLAT"), 3, "`kind: vectors`"},
		mistake{vectors("columns: {n: string}", "emergency: {priority: n}"), 4, "a priority column is float or int64"},
		mistake{vectors("fields: a, b", "columns: {a: string}"), 4, "as a list"},
		mistake{strings.Replace(vectors(), "local", "{milvus: local}", 1), 1, "the ledger needs a connection"},
		mistake{rival(""), 8, `pipeline users publishes to "users" too`},
		mistake{rival(", connection: same, catalog: edge"), 8, `pipeline users publishes to "users" too`},
		mistake{rival(", connection: other"), 8, `pipeline users has the same catalog, and is named "users" too`},
		mistake{users("vector: id"), 4, "is in key too"},
		mistake{users("vector: e", "select: [age]"), 4, `"e" is not in select`},
		mistake{users("columns: {e: string}", "vector: e"), 4, "always list<float>, not string"},
		mistake{users("validate: {norm_drift: 0.2}"), 4, "needs a vector column"},
		mistake{users("validate: {min_recall: 90%}"), 4, "applies only to kind vectors, not to features"},
		mistake{users("keep: {retention: 1h}"), 4, "retention: applies only to kind vectors"},
		mistake{users("target: {catalog: redis}"), 4, "catalog: applies only to kind vectors"},
		mistake{users("fields: a"), 4, "applies only to kinds tags, vectors and rules, not to features"},
	))
}

func TestMistakesInLists(t *testing.T) {
	var mistakes []mistake
	for settings, message := range map[string]string{
		"item: [a, b]":                     "found a list",
		"score: id":                        `score: column "id" is in item too`,
		"group_by: [genre, id]":            `group_by: column "id" is in item too`,
		"group_by: plays":                  `group_by: column "plays" is in score too`,
		"covers: {column: plays}":          `covers.column: column "plays" is in score too`,
		"top: 0":                           "at least 1",
		"top: 100001":                      "at most 100000",
		"limit: 10":                        `did you mean "top"?`,
		"atomic: yes":                      "expected true or false",
		"key: id":                          "applies only to kinds features, tags and vectors, not to lists",
		"validate: {range: {a: {min: 0}}}": `only for its score column, "plays"`,
		"validate: {norm_drift: 1}":        "applies only to kinds features and vectors, not to lists",
		"budget: {index: {total: 1h}}":     "applies only to kind vectors, not to lists",
	} {
		mistakes = append(mistakes, mistake{lists(settings), 4, message})
	}
	checkMistakes(t, append(mistakes,
		mistake{pipelineWith(nil, "kind: lists", "source: {file: a}", "score: n"), 3, `"item" is missing`},
		mistake{pipelineWith(nil, "kind: lists", "source: {file: a}", "item: n"), 3, `"score" is missing`},
		mistake{lists() + "  b: {kind: lists, source: {file: a}, item: i, score: n, target: {name: users}}", 8, `publishes to "users" too`},
	))
}

func TestOutlineNeedsWhatReadersOfVectorsAndListsNeed(t *testing.T) {
	for text, inOutline := range map[string]bool{
		vectors("vector: ${X}", "columns: {e: list<float>}"):            true,
		vectors(`index: {type: "${X}", nlist: 4}`):                      true,
		vectors(`index: {type: IVF_FLAT, nlist: "${X}", nprobe: 500}`):  true,
		vectors(`emergency: {priority: "${X}"}`, "columns: {n: int64}"): true,
		vectors(`target: {catalog: "${X}"}`):                            true,
		vectors("fields: ${X}", "columns: {n: int64}"):                  true,
		vectors(`covers: {column: "${X}"}`, "columns: {at: timestamp}"): false,
		vectors(`validate: {min_recall: "${X}"}`):                       false,
		users("vector: ${X}", "validate: {norm_drift: 1}"):              true,
		lists("item: ${X}"): true,
		lists("score: ${X}", "validate: {drift: {n: 1}}"): true,
		lists("group_by: ${X}"):                           true,
		lists("top: ${X}"):                                true,
		lists("atomic: ${X}"):                             false,
	} {
		c := mustParse(t, text, nil)
		wantOne(t, c.Unset(), 4, "X is not set")
		if _, err := c.Outline("users"); (err != nil) != inOutline {
			t.Errorf("%s\nOutline: %v", text, err)
		}
	}
}

func TestMilvusConnections(t *testing.T) {
	secret := config.NewSecret("hunter2")
	for entry, want := range map[string]config.Milvus{
		"local":                              {Local: true},
		"a:1":                                {Address: "a:1"},
		"http://u:hunter2@[::1]/films/":      {Address: "[::1]:19530", Database: "films", Username: "u", Password: secret},
		"{url: https://a, api_key: hunter2}": {Address: "a:443", APIKey: secret, TLS: &config.TLS{}},
		"{address: a:1, database: b, username: u, password: hunter2, tls: {ca: ca.pem}}": {
			Address: "a:1", Database: "b", Username: "u", Password: secret, TLS: &config.TLS{CA: "/etc/feeder/ca.pem"},
		},
	} {
		got, err := mustParse(t, connections("milvus: "+entry), nil).Milvus("milvus")
		equal(t, got, want)
		if shown := fmt.Sprintf("%+v", got); err != nil || strings.Contains(shown, "hunter2") {
			t.Errorf("got %s, %v", shown, err)
		}
	}
	c := mustParse(t, connections("redis: local", "milvus: ${M}"), nil)
	for _, name := range []string{"redis", "milvus", "absent"} {
		_, err := c.Milvus(name)
		equal(t, fault.KindOf(err), fault.Config)
	}
	checkMistakes(t, []mistake{
		{connections("milvus: host"), 2, "expected local, host:port or a URL"},
		{connections("milvus: [a:1, b:1]"), 2, "found a list"},
		{connections("milvus: http://h/a/b"), 2, "must be a database's name"},
		{connections("milvus: http://h?db=a"), 2, "takes no options"},
		{connections("milvus: {url: http://h, tls: true}"), 2, "write https://"},
		{connections("milvus: {url: https://h, tls: false}"), 2, "turns TLS on"},
		{connections("milvus: {url: http://u:p@h, api_key: k}"), 2, "not both"},
		{connections("milvus: {address: h:1, password: p}"), 2, "needs a username"},
		{connections("milvus: {address: h:1, token: t}"), 2, `did you mean "api_key"?`},
		{connections("milvus: {address: local, tls: true}"), 2, "the local server takes no"},
	})
}
