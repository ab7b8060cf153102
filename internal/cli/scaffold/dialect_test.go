package scaffold_test

import (
	"path/filepath"
	"reflect"
	"testing"

	"feeder/internal/spec"
)

func TestProposalsHaveTheWritersDialect(t *testing.T) {
	for name, want := range map[string]spec.Dialect{
		"spark.csv":       {Escape: spec.Backslash},
		"postgres.tsv":    {Quoting: spec.NoQuotes, Escape: spec.Backslash},
		"mysql-batch.tsv": {Quoting: spec.NoQuotes, Escape: spec.Backslash, Nulls: []string{"NULL"}},
		"pandas-na.csv":   {Nulls: []string{"NA"}},
		"duckdb.csv":      {},
	} {
		path, err := filepath.Abs("../../source/format/text/testdata/" + name)
		must(t, err)
		if _, p := propose(t, t.TempDir(), path); !reflect.DeepEqual(p.Source.Dialect, want) {
			t.Errorf("%s: got %+v", name, p.Source.Dialect)
		}
	}
}

func TestAProposalKeepsTheStatedReading(t *testing.T) {
	dir := t.TempDir()
	path := write(t, dir, "u.csv", "id,age\n1,31\n2,\\\\N\n")
	for want, settings := range map[int][]string{1: nil, 0: {"nulls=[]"}} {
		if _, p := propose(t, dir, path, settings...); p.Source.Nulls == nil || len(p.Source.Nulls) != want {
			t.Errorf("%q: got %q", settings, p.Source.Nulls)
		}
	}
}
