// Package writers publishes what real tools wrote, and compares each value with the tool's own reading.
package writers

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/test/program"
)

var (
	full = flag.Bool("full", false, "install the tools, and have them write random tables and train models")
	seed = flag.Int("seed", 1, "of the random tables")
	keep = flag.String("keep", "", "write the tables to this `folder`, and leave them there")
)

const caseSuffix = ".case.json"

func TestMain(m *testing.M) { os.Exit(program.Main(m)) }

func TestCommittedFilesAreServedAsTheirWritersReadThem(t *testing.T) {
	publishAll(t, "testdata/small")
}

func TestRandomTablesAreServedAsTheirWritersReadThem(t *testing.T) {
	if !*full {
		t.Skip("takes minutes: make test-writers")
	}
	for _, writer := range []string{"pyarrow", "pandas", "polars", "duckdb", "spark"} {
		t.Run(writer, func(t *testing.T) {
			dir := t.TempDir()
			if *keep != "" {
				dir = filepath.Join(*keep, writer)
			}
			python(t, "testdata/write.py", writer, dir, strconv.Itoa(*seed))
			publishAll(t, dir)
		})
	}
}

// The packages that read models have the comparisons, which take a folder of fresh ones in place of their own.
func TestNewlyTrainedModelsScoreAsInTheirLibraries(t *testing.T) {
	if !*full {
		t.Skip("takes minutes: make test-writers")
	}
	dir := t.TempDir()
	for _, library := range []string{"xgboost", "lightgbm"} {
		python(t, "../../serving/trees/testdata/generate.py", library, dir)
	}
	for pkg, test := range map[string]string{
		"feeder/serving/trees": "TestPredictionsAreThoseOfTheLibraries",
		"feeder/serving/rank":  "TestTablesScoreAsInTheLibraries",
	} {
		cmd := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-v", "-run", test, pkg)
		cmd.Env = append(os.Environ(), "FEEDER_TEST_MODELS="+dir)
		output, err := cmd.CombinedOutput()
		passed := bytes.Count(output, []byte("--- PASS: "+test+"/"))
		if err != nil || passed == 0 {
			t.Errorf("%s: %v\n%s", cmd, err, output)
		}
		t.Logf("%s: %d cases agree", pkg, passed)
	}
}

func publishAll(t *testing.T, dir string) {
	t.Helper()
	dir, err := filepath.Abs(dir)
	must(t, err)
	cases, err := filepath.Glob(filepath.Join(dir, "*"+caseSuffix))
	if err != nil || len(cases) == 0 {
		t.Fatalf("no cases in %s: %v", dir, err)
	}
	for _, path := range cases {
		file := strings.TrimSuffix(path, caseSuffix)
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			want := decodeAll[reading](t, read(t, path))[0]
			for _, line := range want.differences(publish(t, file, want)) {
				t.Error(line)
			}
		})
	}
}

// publish runs the file's pipeline on a site of its own, and reads every key back.
func publish(t *testing.T, file string, r reading) []entity {
	t.Helper()
	dir := t.TempDir()
	config := fmt.Sprintf("site: %s\nconnections: {temporal: '%s', redis: '%s'}\npipelines:\n  table: %s\n",
		stacktest.Site(t), stacktest.Address(t, localstack.Temporal), stacktest.Address(t, localstack.Redis), r.Pipeline)
	must(t, os.WriteFile(filepath.Join(dir, "feeder.yaml"), []byte(config), 0o600))
	must(t, os.Symlink(file, filepath.Join(dir, filepath.Base(file))))
	feeder := func(args ...string) []byte {
		var stderr bytes.Buffer
		cmd := program.Command(t, program.Feeder, dir, args...)
		cmd.Stderr = &stderr
		output, err := cmd.Output()
		if err != nil {
			t.Fatalf("feeder %s: %v\n%.3000s%.3000s", args[0], err, output, &stderr)
		}
		return output
	}
	feeder("run", "table", "--worker")
	return decodeAll[entity](t, feeder(append([]string{"get", "table", "--json", "--"}, r.Keys...)...))
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
