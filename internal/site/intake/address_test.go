package intake

import (
	"testing"

	"feeder/internal/config"
	"feeder/internal/kind/tags"
)

// readingOf returns all that decides whether a tags pipeline can keep its cursor.
func readingOf(t *testing.T, store, source string) string {
	t.Helper()
	document := "connections: {temporal: local, redis: local, elasticsearch: local, s3: {" + store + "}}\n" +
		"pipelines: {movies: {kind: tags, key: id, tags: genres, source: {" + source + "}}}"
	cfg, err := config.Parse("feeder.yaml", []byte(document), func(string) (string, bool) { return "", false })
	if err != nil {
		t.Fatal(err)
	}
	p, err := cfg.Pipeline("movies")
	if err != nil {
		t.Fatal(err)
	}
	address, err := Address(cfg, p)
	if err != nil {
		t.Fatal(err)
	}
	return tags.Settings(p) + address
}

func TestOtherDataMeansAFullScanAndOtherCredentialsDoNot(t *testing.T) {
	const store = "endpoint: 'http://127.0.0.1:1', access_key: a, secret_key: b"
	for _, c := range []struct {
		before, after string
		same          bool
	}{
		{"database: 'postgres://u:old@127.0.0.1/db', table: t", "database: 'postgres://v:new@127.0.0.1/db', table: t", true},
		{"database: 'postgres://127.0.0.1/db?password=old', table: t", "database: 'postgres://127.0.0.1/db?password=new&sslmode=require', table: t", true},
		{"database: 'postgres://127.0.0.1/db?search_path=a', table: t", "database: 'postgres://127.0.0.1/db?search_path=b', table: t", false},
		{"http: 'http://127.0.0.1/m?api_key=old&region=eu'", "http: 'http://127.0.0.1/m?api_key=new&region=eu'", true},
		{"http: 'http://127.0.0.1/m?author=ann'", "http: 'http://127.0.0.1/m?author=bob'", false},
		{"http: 'http://127.0.0.1/m', headers: {Authorization: old, X-Api-Key: old}", "http: 'http://127.0.0.1/m', headers: {Authorization: new, X-Api-Key: new}", true},
		{"http: 'http://127.0.0.1/m', headers: {X-Tenant: eu}", "http: 'http://127.0.0.1/m', headers: {X-Tenant: us}", false},
	} {
		if same := readingOf(t, store, c.before) == readingOf(t, store, c.after); same != c.same {
			t.Errorf("from %s to %s: the cursor is kept: %t", c.before, c.after, same)
		}
	}
	const objects = "file: 's3://lake/movies.csv'"
	before := readingOf(t, store, objects)
	if readingOf(t, "endpoint: 'http://127.0.0.1:1', access_key: c, secret_key: d", objects) != before {
		t.Error("new keys for the object store lose the cursor")
	}
	if readingOf(t, "endpoint: 'http://127.0.0.1:2', access_key: a, secret_key: b", objects) == before {
		t.Error("another object store keeps the cursor")
	}
}
