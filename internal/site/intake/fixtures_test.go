package intake

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/spec"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// A row is what every fixture holds. Seq is the cursor.
type row struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
	Seq  int    `json:"seq"`
}

// pageRows is the most rows that a fixture puts in a part or on a page.
const pageRows = 4

// A fixture is one real source.
type fixture struct {
	// source is what the config has under that key, and connections what it needs beside the local ones.
	source, connections string
	// put replaces the data. A source that has partitions replaces only that of the day.
	put func(day string, rows []row)
}

// fixtures has every type of source, on each kind of server that it reads.
var fixtures = map[spec.SourceType]map[string]func(*testing.T) fixture{
	spec.FileSource: {"local": localFiles, "s3": objects},
	spec.DatabaseSource: {
		"postgres": func(t *testing.T) fixture { t.Helper(); return tableOn(t, stacktest.Postgres) },
		"mysql":    func(t *testing.T) fixture { t.Helper(); return tableOn(t, stacktest.MySQL) },
	},
	spec.HTTPSource: {"links": linkedPages},
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inParts writes a day's rows as parts of CSV, and then the marker.
func inParts(write func(name, content string)) func(string, []row) {
	return func(day string, rows []row) {
		for i, part := range slices.Collect(slices.Chunk(rows, pageRows)) {
			content := []byte("id,name,seq\n")
			for _, r := range part {
				content = fmt.Appendf(content, "%d,%s,%d\n", r.ID, r.Name, r.Seq)
			}
			write(fmt.Sprintf("dt=%s/part-%d.csv", day, i), string(content))
		}
		write("dt="+day+"/_SUCCESS", "")
	}
}

func localFiles(t *testing.T) fixture {
	t.Helper()
	root := t.TempDir()
	return fixture{source: "file: '" + root + "/dt=*'", put: inParts(func(name, content string) {
		path := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(content), 0o600))
	})}
}

func objects(t *testing.T) fixture {
	t.Helper()
	bucket := stacktest.NewObjects(t)
	connection := fmt.Sprintf("s3: {endpoint: 'http://%s', region: us-east-1, access_key: '%s', secret_key: '%s'}",
		bucket.Address, stacktest.S3AccessKey, stacktest.S3SecretKey)
	return fixture{source: "file: '" + bucket.URL + "/dt=*'", connections: connection, put: inParts(bucket.Put)}
}

func tableOn(t *testing.T, service localstack.Service) fixture {
	t.Helper()
	url, db := stacktest.Database(t, service)
	_, err := db.ExecContext(t.Context(), "CREATE TABLE users (id bigint PRIMARY KEY, name varchar(40), seq bigint)")
	must(t, err)
	return fixture{source: fmt.Sprintf("database: '%s', table: users, page_size: %d", url, pageRows), put: func(_ string, rows []row) {
		var values []string
		for _, r := range rows {
			values = append(values, fmt.Sprintf("(%d, '%s', %d)", r.ID, r.Name, r.Seq))
		}
		_, err := db.ExecContext(t.Context(), "DELETE FROM users; INSERT INTO users VALUES "+strings.Join(values, ", "))
		must(t, err)
	}}
}

// linkedPages lists the latest edit first, so that an edit moves a row into the pages that are already read.
func linkedPages(t *testing.T) fixture {
	t.Helper()
	var current atomic.Pointer[[]row]
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rows := *current.Load()
		from, _ := strconv.Atoi(r.URL.Query().Get("from"))
		to := min(from+pageRows, len(rows))
		if to < len(rows) {
			w.Header().Set("Link", fmt.Sprintf(`</?from=%d>; rel="next"`, to))
		}
		_ = json.NewEncoder(w).Encode(rows[from:to])
	}))
	t.Cleanup(api.Close)
	return fixture{source: "http: '" + api.URL + "/'", put: func(_ string, rows []row) {
		sorted := slices.SortedFunc(slices.Values(rows), func(a, b row) int { return b.Seq - a.Seq })
		current.Store(&sorted)
	}}
}
