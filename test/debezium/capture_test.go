// Package debezium checks that what a real Debezium writes is read as what the database holds.
package debezium

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
)

var (
	full   = flag.Bool("full", false, "run Debezium against real databases, in place of reading what it wrote earlier")
	update = flag.Bool("update", false, "with -full, save the messages in testdata")
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

const (
	version      = "3.7.1.Final"
	dependencies = `
<dependency><groupId>io.debezium</groupId><artifactId>debezium-embedded</artifactId><version>` + version + `</version></dependency>
<dependency><groupId>io.debezium</groupId><artifactId>debezium-connector-postgres</artifactId><version>` + version + `</version></dependency>
<dependency><groupId>io.debezium</groupId><artifactId>debezium-connector-mysql</artifactId><version>` + version + `</version></dependency>
<dependency><groupId>io.apicurio</groupId><artifactId>apicurio-registry-utils-converter</artifactId><version>2.6.2.Final</version>
<exclusions><exclusion><groupId>org.apache.kafka</groupId><artifactId>*</artifactId></exclusion></exclusions></dependency>
<dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
`
	patience = 8 * time.Minute
)

// connectors has the settings in which each connector differs from the defaults. Its name starts its topics.
var connectors = map[string]string{
	"defaults": "",
	"connect":  "time.precision.mode=connect\ncolumn.propagate.source.type=.*",
	"strings":  "time.precision.mode=isostring\ndecimal.handling.mode=string",
}

// A change is one line of Capture.java's output.
type change struct {
	Topic      string `json:"topic"`
	JSON       string `json:"json"`
	AvroSchema string `json:"avro_schema"`
	Avro       []byte `json:"avro"`
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// changesOf returns the saved changes of a database, or with -full new ones.
func changesOf(t *testing.T, d database) []change {
	t.Helper()
	return changesAfter(t, d, string(d.service), d.setup(), d.changes())
}

// changesAfter is changesOf for any table with one row, and statements that each change one.
func changesAfter(t *testing.T, d database, name, setup string, statements []string) (changes []change) {
	t.Helper()
	path := filepath.Join("testdata", name+".json.gz")
	if *full {
		changes = capture(t, d, setup, statements)
		if *update {
			var packed bytes.Buffer
			w := gzip.NewWriter(&packed)
			must(t, json.NewEncoder(w).Encode(changes))
			must(t, w.Close())
			must(t, os.WriteFile(path, packed.Bytes(), 0o600))
		}
		return changes
	}
	packed, err := os.ReadFile(path)
	must(t, err)
	r, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	must(t, json.NewDecoder(r).Decode(&changes))
	return changes
}

// capture has one row read by each connector's snapshot, and the other changes from the database's log.
func capture(t *testing.T, d database, setup string, statements []string) (changes []change) {
	t.Helper()
	java, err := stacktest.Private(t).Java(t.Context(), localstack.JavaLibraries("debezium", version, dependencies))
	must(t, err)
	address, db := stacktest.LoggedDatabase(t, d.service)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, err = db.ExecContext(ctx, setup)
	must(t, err)

	args := slices.Concat(java[1:], []string{"-Xmx512m", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "testdata/Capture.java"})
	program := exec.CommandContext(ctx, java[0], append(args, writeSettings(t, d, address)...)...)
	program.Stderr = t.Output()
	out, err := program.StdoutPipe()
	must(t, err)
	must(t, program.Start())
	defer func() {
		cancel()
		_ = program.Wait()
	}()
	lines := json.NewDecoder(out)
	await := func() {
		for range connectors {
			var c change
			must(t, lines.Decode(&c))
			changes = append(changes, c)
		}
	}
	await()
	for _, statement := range statements {
		_, err = db.ExecContext(ctx, statement)
		must(t, err)
		await()
	}
	return changes
}

func writeSettings(t *testing.T, d database, address string) (files []string) {
	t.Helper()
	u, err := url.Parse(address)
	must(t, err)
	password, _ := u.User.Password()
	for i, name := range slices.Sorted(maps.Keys(connectors)) {
		file := filepath.Join(t.TempDir(), name+".properties")
		settings := fmt.Appendf(nil, `name=%[1]s
topic.prefix=%[1]s
slot.name=%[1]s
publication.name=%[1]s
database.server.id=10%[2]d
database.hostname=%[3]s
database.port=%[4]s
database.user=%[5]s
database.password=%[6]s
offset.storage=org.apache.kafka.connect.storage.FileOffsetBackingStore
offset.storage.file.filename=%[7]s.offsets
%[8]s
%[9]s
`, name, i, u.Hostname(), u.Port(), u.User.Username(), password, file, d.settings, connectors[name])
		must(t, os.WriteFile(file, settings, 0o600))
		files = append(files, file)
	}
	return files
}
