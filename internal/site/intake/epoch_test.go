package intake

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"feeder/internal/config"
	"feeder/internal/source"
)

// timesIn returns the last cell of each row that a features pipeline's feed gives, and "?" for each that is refused with the setting's name.
func timesIn(t *testing.T, settings string) string {
	t.Helper()
	document := "connections: local\npipelines: {users: {kind: features, key: id, " + settings + "}}"
	cfg, err := config.Parse("feeder.yaml", []byte(document), func(string) (string, bool) { return "", false })
	must(t, err)
	p, err := cfg.Pipeline("users")
	must(t, err)
	feed, err := Feed(cfg, p)
	must(t, err)
	head, err := feed.Head(t.Context(), source.HeadRequest{Now: time.Now()})
	must(t, err)
	var got []string
	for page, err := range feed.Scan(t.Context(), source.Query{Head: head, Want: Want(p, nil), Snapshot: true}) {
		must(t, err)
		for _, row := range page.Rows {
			got = append(got, row.Values[len(row.Values)-1].String())
		}
		for _, reject := range page.Rejects {
			if strings.Contains(reject.Reason, "`epoch:") {
				got = append(got, "?")
			}
		}
	}
	return strings.NewReplacer(`"`, "", "T00:00:00Z", "").Replace(strings.Join(got, " "))
}

// sourcesOf returns the settings of a CSV file, a JSON file, a folder for each row and an API, which all have the values in the column born.
func sourcesOf(t *testing.T, values []string) []string {
	t.Helper()
	root, csv := t.TempDir(), []string{"id,born"}
	files := map[string]string{"parts/_SUCCESS": ""}
	var objects []string
	for i, value := range values {
		csv = append(csv, fmt.Sprint(i, ",", value))
		objects = append(objects, fmt.Sprintf(`{"id":%d,"born":%s}`, i, value))
		files[fmt.Sprintf("parts/id=%d/born=%s/0.csv", i, value)] = "n\n1\n"
	}
	files["u.csv"], files["u.jsonl"] = strings.Join(csv, "\n")+"\n", strings.Join(objects, "\n")+"\n"
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "["+strings.Join(objects, ",")+"]")
	}))
	t.Cleanup(api.Close)
	return []string{"file: " + root + "/u.csv", "file: " + root + "/u.jsonl", "http: '" + api.URL + "'", "file: " + root + "/parts"}
}

func TestEverySourceGivesAColumnOneEpochUnit(t *testing.T) {
	const declared = "}, select: [born], columns: {born: timestamp}"
	for _, c := range []struct{ values, settings, want string }{
		{"636249600000 44409600000 -15897600000 1641600000", declared, "1990-03-01 1971-05-30 1969-07-01 1970-01-20"},
		{"44409600000 -15897600000", declared, "? ?"},
		{"44409600000 -15897600000", ", epoch: {born: ms}}, select: [born]", "1971-05-30 1969-07-01"},
		{"44409600000 -15897600000", ", epoch: {day: ms}}, select: [day], rename: {born: day}, where: {day: {gte: 86400000}}", "1971-05-30"},
		{"636249600000 44409600000", declared + ", where: {born: {lt: 1980-01-01}}", "1971-05-30"},
		{"636249600000 44409600000", "}, select: [born], columns: {born: list<timestamp>}, split: {born: ';'}", "[1990-03-01] [1971-05-30]"},
	} {
		for _, place := range sourcesOf(t, strings.Fields(c.values)) {
			if got := timesIn(t, "source: {"+place+c.settings); got != c.want {
				t.Errorf("%s, %s%s: got %s, want %s", c.values, place, c.settings, got, c.want)
			}
		}
	}
}
