package transform_test

import (
	"os"
	"strings"
	"testing"
)

func TestSplitKeepsNoBrackets(t *testing.T) {
	for cell, want := range map[string]string{
		"[Drama, War]":             `["Drama","War"]`,
		"[Comedy]":                 `["Comedy"]`,
		"[]":                       `[]`,
		`["it's", 'a]', None]`:     `["it's","a]",null]`,
		"('a', 'b')":               `["a","b"]`,
		"('a',)":                   `["a"]`,
		"{a, b c}":                 `["a","b c"]`,
		"WrappedArray(a, b)":       `["a","b"]`,
		"array(['a', 'b'])":        `["a","b"]`,
		"[Up (2009), Heat [1995]]": `["Up (2009)","Heat [1995]"]`,
		"[REC], [REC] 2":           `["[REC]","[REC] 2"]`,
		"[a], [b]":                 `["[a]","[b]"]`,
		"(no genres listed)":       `["(no genres listed)"]`,
		"[[a, b], [c]]":            "within a list",
		"[a, b, ...]":              "was cut short",
	} {
		if got := read(t, "a.tsv", "id\tg\n1\t"+cell+"\n", "key: id, split: {g: ','}"); !strings.Contains(got, want) {
			t.Errorf("%s\ngot  %s\nwant %s", cell, got, want)
		}
	}
	if got := read(t, "a.tsv", "id\tg\n1\t[ 1  2]\n", "key: id, split: {g: ' '}, columns: {g: list<int64>}"); !strings.HasSuffix(got, `["1" [1,2]]`) {
		t.Errorf("got %s", got)
	}
}

func TestSplitReadsListsAsSparkAndDuckDBPrintThem(t *testing.T) {
	for name, want := range map[string]string{
		"spark-list.csv":  `["a" ["Drama",null,"Sci Fi"]]`,
		"duckdb-list.csv": `["a" ["Drama",null,"a, b","it's","NULL"]]`,
	} {
		content, err := os.ReadFile("../format/text/testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		if got := read(t, name, string(content), "key: id, split: {g: ','}"); !strings.HasSuffix(got, want) {
			t.Errorf("%s\ngot  %s\nwant %s", content, got, want)
		}
	}
}
