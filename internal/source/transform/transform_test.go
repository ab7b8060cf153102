package transform_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"feeder/internal/config"
	"feeder/internal/site/intake"
	"feeder/internal/source"
)

const films = `uid,title,year,genres,score,at,code
1,Up,2009,kids; drama,8.3,2026-03-01 10:00:00,9
2,Alien,1979,horror,NaN,2026-03-02 10:00:00,10
3,,,,7,,x
`

// read returns the schema, the rows, the filtered keys and the rejects that the settings give, or the error.
func read(t *testing.T, name, content, settings string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	document := "connections: local\npipelines:\n  p: {kind: features, source: {file: " + name + "}, " + settings + "}"
	cfg, err := config.Parse(filepath.Join(dir, "feeder.yaml"), []byte(document), nil)
	if err != nil {
		return err.Error()
	}
	p, _ := cfg.Pipeline("p")
	src, err := intake.Reopen(cfg, p, nil)
	if err != nil {
		t.Fatal(err)
	}
	in, err := src.Find(t.Context(), time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	plan, err := intake.Plan(t.Context(), src, in, p, nil, nil)
	if err != nil {
		return err.Error()
	}
	var out strings.Builder
	fmt.Fprint(&out, plan.Schema)
	for batch, err := range source.Batches(t.Context(), src, plan, 0, len(plan.Shards)) {
		if err != nil {
			t.Fatal(err)
		}
		for _, row := range batch.Rows {
			fmt.Fprint(&out, " ", row.Values)
		}
		for _, row := range batch.Filtered {
			out.WriteString(" -" + row.Values[0].Text())
		}
		for _, reject := range batch.Rejects {
			fmt.Fprint(&out, " !", reject.Key, reject.Reason)
		}
	}
	return out.String()
}

func TestShaping(t *testing.T) {
	for settings, want := range map[string]string{
		"key: id, rename: {uid: id, year: made}, select: made":                                    `[{id string} {made int64}] ["1" 2009] ["2" 1979] ["3" null]`,
		"key: uid, rename: {title: code, code: title}, select: title":                             `[{uid string} {title string}] ["1" "9"] ["2" "10"] ["3" "x"]`,
		"key: uid, select: [title, score], default: {title: '', score: 0}":                        `[{uid string} {title string} {score float}] ["1" "Up" 8.3] ["2" "Alien" 0] ["3" "" 7]`,
		"key: uid, select: genres, split: {genres: ';'}, default: {genres: []}":                   `[{uid string} {genres list<string>}] ["1" ["kids","drama"]] ["2" ["horror"]] ["3" []]`,
		"key: uid, select: code, split: {code: ' '}, columns: {code: list<int64>}":                `[{uid string} {code list<int64>}] ["1" [9]] ["2" [10]] ![3]code element 1: "x" is not an integer`,
		"key: uid, select: title, split: {genres: ';'}, where: {genres: [drama, war]}":            `[{uid string} {title string}] ["1" "Up"] -2 -3`,
		"key: uid, select: year, default: {year: 1900}, where: {year: {lt: 1979.5}}":              `[{uid string} {year int64}] ["2" 1979] ["3" 1900] -1`,
		"key: uid, select: uid, where: {title: {not_in: Up}}":                                     `[{uid string}] ["2"] ["3"] -1`,
		"key: uid, select: uid, where: {score: {empty: false}, uid: {gte: 2}}":                    `[{uid string}] ["3"] -1 -2`,
		"key: uid, select: uid, where: {at: {gte: 2026-03-02}}":                                   `[{uid string}] ["2"] -1 -3`,
		"key: uid, select: uid, where: {code: {gt: 9}}":                                           "[{uid string}] [\"2\"] -1 ![3]code \"x\" is not a number, so `where:` cannot compare it",
		"key: uid, select: uid, where: {code: {lte: 10}, title: {empty: false}, year: [2009, 7]}": `[{uid string}] ["1"] -2 -3`,
	} {
		if got := read(t, "a.csv", films, settings); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", settings, got, want)
		}
	}
}

func TestTrueMatchesAsTheColumnSpellsIt(t *testing.T) {
	for _, content := range []string{"id,gone\n1,1\n2,0\n", "id,gone\n1,1.0\n2,0.0\n", "id,gone\n1,True\n2,maybe\n"} {
		if got, want := read(t, "a.csv", content, "key: id, select: id, where: {gone: {not_in: [true]}}"), `[{id string}] ["2"] -1`; got != want {
			t.Errorf("%q\ngot  %s\nwant %s", content, got, want)
		}
	}
}

func TestSplitTakesAPrintedListAsItIs(t *testing.T) {
	got := read(t, "a.tsv", "id\tg\n1\t['a,b', 'c']\n2\t{d,e}\n3\t{f},{g}\n", "key: id, split: {g: ','}")
	if want := `[{id string} {g list<string>}] ["1" ["a,b","c"]] ["2" ["d","e"]] ["3" ["{f}","{g}"]]`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestShapingNestedJSON(t *testing.T) {
	got := read(t, "a.jsonl", `{"u":{"id":7},"g":["a,b"],"n":null}`+"\n"+`{"u":{"id":8},"g":"c,d"}`, "key: id, select: [g, n], rename: {u.id: id}, split: {g: ','}, default: {n: 0}")
	if want := `[{id string} {g list<string>} {n int64}] ["7" ["a,b"] 0] ["8" ["c","d"] 0]`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestMistakesInShaping(t *testing.T) {
	for settings, want := range map[string]string{
		"key: uid, rename: {uid: id}":                               "the source's name comes first",
		"key: id, rename: {id: uid}":                                "the source's name comes first",
		"key: uid, rename: {title: x, year: x}":                     `is renamed to "x" too`,
		"key: uid, rename: {title: code}":                           `gives columns "title" and "code" one name`,
		"key: uid, where: {yeer: 1}":                                `no column "yeer" (did you mean "year"?)`,
		"key: uid, where: {year: {min: 1}}":                         `unknown key "min"`,
		"key: uid, where: {year: null}":                             "{empty: true}",
		"key: uid, where: {year: <2000}":                            "write a comparison as",
		"key: uid, where: {year: {gt: old}}":                        "where.year: the column is int64",
		"key: uid, default: {year: old}":                            "default.year: the column is int64",
		"key: uid, default: {year: old}, columns: {year: int64}":    `"old" is no int64`,
		"key: uid, select: year, default: {title: x}":               `does not read column "title"`,
		"key: uid, split: {uid: ','}":                               "a key cannot be a list",
		"key: uid, split: {genres: ','}, columns: {genres: string}": `did you mean "list<string>"`,
	} {
		if got := read(t, "a.csv", films, settings); !strings.Contains(got, want) {
			t.Errorf("%s\ngot  %s\nwant %s", settings, got, want)
		}
	}
}
