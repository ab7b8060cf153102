package file

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/spec"
)

var (
	sparkStyle = spec.Dialect{Escape: spec.Backslash}
	copyStyle  = spec.Dialect{Quoting: spec.NoQuotes, Escape: spec.Backslash}
)

func spelt(d spec.Dialect) spec.Source { return spec.Source{Dialect: d} }
func nulls(words ...string) spec.Source {
	return spelt(spec.Dialect{Nulls: append([]string{}, words...)})
}
func tsvFile(text string) tree { return tree{"u.tsv": text} }

// written returns a file that ../format/text/testdata/write.py had a real tool write.
func written(t *testing.T, name string) tree {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("..", "format", "text", "testdata", name))
	must(t, err)
	return tree{name: string(content)}
}

func TestFilesOfRealToolsAreReadExactlyOrStop(t *testing.T) {
	var rows [][]json.RawMessage
	must(t, json.Unmarshal([]byte(written(t, "rows.json")["rows.json"]), &rows))
	lines := []string{"id:string age:int64 note:string"}
	for _, row := range rows {
		var note *string
		must(t, json.Unmarshal(row[2], &note))
		value := record.Value{}
		if note != nil {
			value = record.StringValue(*note)
		}
		lines = append(lines, fmt.Sprintf("[%s %s %s]", row[0], row[1], value))
	}
	expect := strings.Join(lines, " / ")
	const escapes = "set `quoting: none` and `escape: backslash`"
	var scenarios []scenario
	for name, c := range map[string]struct {
		dialect spec.Dialect
		stop    string
	}{
		"postgres.tsv":        {copyStyle, escapes},
		"postgres-commas.csv": {copyStyle, escapes},
		"postgres-null.csv":   {spec.Dialect{Nulls: []string{"NULL"}}, "set `nulls: [NULL]`"},
		"mysql-batch.tsv":     {spec.Dialect{Quoting: spec.NoQuotes, Escape: spec.Backslash, Nulls: []string{"NULL"}}, escapes},
		"mysql-outfile.tsv":   {copyStyle, escapes},
		"mysql-enclosed.csv":  {sparkStyle, "set `escape: backslash`"},
		"spark.csv":           {sparkStyle, "set `escape: backslash`"},
		"spark.tsv":           {sparkStyle, "set `escape: backslash`"},
		"pandas-na.csv":       {spec.Dialect{Nulls: []string{"NA"}}, "set `nulls: [NA]`"},
		"spark.json":          {},
		"pandas.tsv":          {},
		"pandas-bytes.csv":    {},
		"duckdb.csv":          {},
	} {
		files := written(t, name)
		scenarios = append(scenarios, scenario{name: name, files: files, src: spelt(c.dialect), want: byID, expect: expect})
		if c.stop != "" {
			scenarios = append(scenarios, scenario{name: name + " with no setting", files: files, want: byID, kind: fault.Config, expect: c.stop})
		}
	}
	play(t, scenarios)
}

func TestAProbableMisreadingNamesItsSetting(t *testing.T) {
	var scenarios []scenario
	for _, c := range []struct {
		files   tree
		setting string
	}{
		{csvFile("id,a\n1,\"a\\\\b, c\"\n"), "`escape: backslash`"},
		{csvFile("id,a\n1,\"12\\\"\"\n2,x\n"), "`escape: backslash`"},
		{csvFile("id,a\n1,Rome\\, Italy\n"), "`quoting: none` and `escape: backslash`"},
		{tsvFile("id\ta\n1\tx\\ny\n"), "`quoting: none` and `escape: backslash`"},
		{tsvFile("id\ta\n1\tx\\\ny\n"), "`quoting: none` and `escape: backslash`"},
		{tsvFile("id\ta\n1\tQ:\\nwhy\n2\tx\\ty\n"), "`quoting: none` and `escape: backslash`"},
		{tsvFile("id\ta\tb\n1\t\"x\t5\"\n"), "`quoting: none`"},
		{tsvFile("id\ta\n1\t\"x\" y\n"), "`quoting: none`"},
		{tsvFile("id\ta\n1\t\"x\"\n2\t\\N\n"), "`quoting: none`"},
		{tsvFile("id\ta\n1\t\"x\"\n2\t5\" disk\n"), "`quoting: none`"},
		{tsvFile("id\ta\n1\t\"Quoted\"\n2\tplain\n"), "`quoting: none`"},
		{tsvFile("id\ta\n1\tThe Wall\n2\t\"Weird Al\"\n"), "`quoting: none`"},
		{tsvFile("id\ta\n1\tRome\n2\tNULL\n"), "`nulls: [NULL]`"},
		{csvFile("id,a\n1,Rome\n2,NULL\n"), "`nulls: [NULL]`"},
		{csvFile("id,a\n1,Rome\n2,\\\\N\n"), "`nulls: ['\\\\N']`"},
		{csvFile("id,a,b\n1,0.5,true\n2,#N/A,None\n"), "`nulls: ['#N/A', None]`"},
		{csvFile("id,a\n1,2026-03-01\n2,NULL\n"), "`nulls: [NULL]`"},
		{csvFile("\"id\",\"a\"\n1,\"Rome\"\n2,NA\n"), "`nulls: [NA]`"},
		{csvFile("id,a\n1,NULL\n"), "`nulls: [NULL]`"},
		{csvFile("id,a,b,c\n1,0.5,01067,7\n2,#DIV/0!,-,?\n"), "`nulls: ['#DIV/0!', '-', '?']`"},
		{csvFile("id;a\n1;1.234,5\n2;1,5E-05\n3;NA\n"), "`nulls: [NA]`"},
		{jsonlFile(`{"id":1,"a":"NULL","b":true}` + "\n" + `{"id":2,"a":5,"b":""}`), "`nulls: [NULL, '']`"},
		{tsvFile("id\ta\n1\tsee\\nfile.txt\n2\t\\N\n"), "`quoting: none` and `escape: backslash`"},
		{tsvFile("id\ta\n1\tdata\\\\train\\\\1.jpg\n"), "`quoting: none` and `escape: backslash`"},
		{csvFile("id,a\n1,x\nNA,y\n"), "`nulls: [NA]`"},
		{csvFile("id,a\n\"1\",\"2\"\n\"2\",\"NULL\"\n"), "`nulls: ['\"NULL\"']`"},
		{tree{"d/a=x/1.csv": "id\n1\n", "d/a=NULL/1.csv": "id\n2\n"}, "`nulls: [NULL]`"},
		{tree{"d/a=1/1.csv": "id\n1\n", "d/a=None/1.csv": "id\n2\n"}, "`nulls: [None]`"},
	} {
		scenarios = append(scenarios, scenario{name: fmt.Sprint(c.files), files: c.files, want: byID, kind: fault.Config, expect: "set " + c.setting + " in the source"})
	}
	far := "id\ta\n" + strings.Repeat("1\tx\n", 20_000)
	known := declaring(types{"a": record.String})
	play(t, append(scenarios,
		scenario{name: "an escape far down", files: tsvFile(far + "2\tx\\ty\n"), want: known, kind: fault.Config, expect: "line 20002"},
		scenario{name: "quotes far down", files: tsvFile(far + "2\t\"y\"\n"), want: known, kind: fault.Config, expect: "line 20002"},
		scenario{name: "a null far down", files: tsvFile(far + "2\tNULL\n"), want: known, kind: fault.Config, expect: "line 20002"},
		scenario{name: "in text and in a live number", files: csvFile("id,n,a\n1,NULL,x\n2,3,NULL\n"), want: holding(types{"n": record.Int64, "a": record.String}), kind: fault.Config, expect: "a has NULL"},
		scenario{name: "an open quote", files: tsvFile("id\ta\n1\t\"x\n2\ty\n"), want: byID, kind: fault.BadInput, expect: "set `quoting: none`"},
		scenario{name: "half the settings", files: tsvFile("id\ta\n1\tx\\ny\n"), src: spelt(sparkStyle), want: byID, kind: fault.Config, expect: "`quoting: none`"},
		scenario{name: "a further word", files: csvFile("id,a\n1,1\n2,NA\n"), src: nulls("NULL"), want: byID, kind: fault.Config, expect: "`nulls: [NULL, NA]`"},
	))
}

func TestThePlainReadingStays(t *testing.T) {
	var scenarios []scenario
	for _, c := range []struct {
		files tree
		src   spec.Source
		rows  string
	}{
		{files: tsvFile("id\ta\n1\tC:\\temp\\new\n"), rows: `["1" "C:\\temp\\new"]`},
		{files: tsvFile("id\ta\n1\t\\\\host\\share\n2\tx\\\n"), rows: `["1" "\\\\host\\share"] / ["2" "x\\"]`},
		{files: tsvFile("id\ta\n1\t\\\\nas\\reports\n2\tdata\\train\\001.jpg\n"), rows: `["1" "\\\\nas\\reports"] / ["2" "data\\train\\001.jpg"]`},
		{files: csvFile("id,a\n1,0\n2,1-2\n3,None\n"), rows: `["1" "0"] / ["2" "1-2"] / ["3" "None"]`},
		{files: csvFile("id,a\n1,+\n2,-\n"), rows: `["1" "+"] / ["2" "-"]`},
		{files: jsonlFile(`{"id":1,"a":"NA"}` + "\n" + `{"id":2,"a":""}`), rows: `["1" "NA"] / ["2" ""]`},
		{jsonlFile(`{"id":1,"a":"NA"}` + "\n" + `{"id":2,"a":5}`), nulls(), `["1" "NA"] / ["2" "5"]`},
		{files: tsvFile("id\ta\n1\t\"x\"\n2\t\n3\tNA\n"), rows: `["1" "x"] / ["2" null] / ["3" "NA"]`},
		{files: tsvFile("id\ta\n1\t\"x, y\"\n2\ty z\n"), rows: `["1" "x, y"] / ["2" "y z"]`},
		{files: tsvFile("id\ta\n1\t\"x y\"\n2\ty\n"), rows: `["1" "x y"] / ["2" "y"]`},
		{files: tsvFile("id\ta\n1\t\"x\"\n2\ty\n3\t\"x\ty\"\n"), rows: `["1" "x"] / ["2" "y"] / ["3" "x\ty"]`},
		{files: tree{"d/1.tsv": "id\ta\n1\t\"x\"\n", "d/2.tsv": "id\ta\n2\ty\n"}, rows: `["1" "x"] / ["2" "y"]`},
		{files: csvFile("id,a\n1,\"x\"\n2,y\n"), rows: `["1" "x"] / ["2" "y"]`},
		{files: csvFile("id,a\n1,NULL\n2,\\N\n3,x\n"), rows: `["1" "NULL"] / ["2" null] / ["3" "x"]`},
		{files: csvFile("id,a\n1,\"NULL\"\n2,x\n"), rows: `["1" "NULL"] / ["2" "x"]`},
		{files: csvFile("id,a\n1,x\\ny\n2,\"dir, x\\\"\n"), rows: `["1" "x\\ny"] / ["2" "dir, x\\"]`},
		{files: csvFile("id,a\n1,\"{\"\"k\"\": \"\"\\\\ \\\"\"\"\"}\"\n"), rows: `["1" "{\"k\": \"\\\\ \\\"\"}"]`},
		{files: csvFile("id,a\nNA,NA\nDE,Null\nFR,x\n"), rows: `["NA" "NA"] / ["DE" "Null"] / ["FR" "x"]`},
		{files: csvFile("\"id\",\"a\"\n1,DE\n2,NA\n"), rows: `["1" "DE"] / ["2" "NA"]`},
		{files: csvFile("\"id\",\"a\"\n1,\"DE\"\n2,\"NA\"\n"), rows: `["1" "DE"] / ["2" "NA"]`},
		{files: tree{"d/a=NA/1.csv": "id\n1\n", "d/a=ZA/1.csv": "id\n2\n"}, rows: `["1" "NA"] / ["2" "ZA"]`},
		{tsvFile("id\ta\n1\tx\\ny\n"), spelt(spec.Dialect{Escape: spec.NoEscape}), `["1" "x\\ny"]`},
		{csvFile("id,a\n1,\"a\\\\b\"\n"), spelt(spec.Dialect{Escape: spec.NoEscape}), `["1" "a\\\\b"]`},
		{tsvFile("id\ta\n1\t\"x\"\n2\t\\N\n"), spelt(spec.Dialect{Quoting: spec.DoubleQuotes}), `["1" "x"] / ["2" null]`},
		{tsvFile("id\ta\n1\t1\n2\tNULL\n"), nulls(), `["1" "1"] / ["2" "NULL"]`},
		{tree{"d/a=NULL/1.csv": "id\n1\n"}, nulls(), `["1" "NULL"]`},
		{csvFile("id,a\n7.0,=\"1\"\n1e+05,x\n"), spelt(spec.Dialect{Verbatim: true}), `["7.0" "=\"1\""] / ["1e+05" "x"]`},
	} {
		scenarios = append(scenarios, scenario{name: fmt.Sprint(c.files), files: c.files, src: c.src, want: byID, expect: "id:string a:string / " + c.rows})
	}
	play(t, scenarios)
}

func TestStatedSpellings(t *testing.T) {
	snowflake := copyStyle
	snowflake.Nulls = []string{`\\N`}
	play(t, []scenario{
		{name: "a quoted word is text", files: csvFile("id,a\n1,NA\n2,\"NA\"\n"), src: nulls("NA"), want: byID, expect: `id:string a:string / ["1" null] / ["2" "NA"]`},
		{name: "unless it is listed so", files: csvFile("id,a\n1,\"NA\"\n2,\"5\"\n"), src: nulls(`"NA"`), want: byID, expect: `id:string a:int64 / ["1" null] / ["2" 5]`},
		{name: "an escaped null is text", files: tsvFile("id\ta\n1\t\\\\N\n2\t\\N\n"), src: spelt(copyStyle), want: byID, expect: `id:string a:string / ["1" "\\N"] / ["2" null]`},
		{name: "Snowflake", files: csvFile("id,a\n1,\\\\N\n2,a\\, b\n"), src: spelt(snowflake), want: byID, expect: `id:string a:string / ["1" null] / ["2" "a, b"]`},
		{name: "a folder", files: tree{"d/a=1/1.csv": "id\n1\n", "d/a=NULL/1.csv": "id\n2\n"}, src: nulls("NULL"), want: byID, expect: `id:string a:int64 / ["1" 1] / ["2" null]`},
		{name: "JSON", files: jsonlFile("{\"id\":1,\"a\":\"NA\"}\n{\"id\":2,\"a\":5}"), src: nulls("NA"), want: byID, expect: `id:string a:int64 / ["1" null] / ["2" 5]`},
		{
			name: "an unknown escape", files: tsvFile("id\ta\n1\tC:\\Users\n"), src: spelt(copyStyle), want: byID,
			expect: "id:string a:unknown / u.tsv line 2: a backslash starts no known escape; under `escape: backslash` a backslash is written twice",
		},
		{name: "cut after a backslash", files: tsvFile("id\ta\n1\tx\\\n"), src: spelt(copyStyle), want: byID, kind: fault.BadInput, expect: "line 2: the line ends in a backslash"},
		{
			name: "a live number", files: csvFile("id,a\n1,NULL\n"), want: holding(types{"a": record.Int64}),
			expect: "id:string a:int64 / u.csv line 2: a \"NULL\" is not an integer; if it means null, list it under `nulls:`",
		},
	})
}

func TestKeysAreFoundUnderTheirRealValue(t *testing.T) {
	const rounded = " went through a float, and may have lost digits; export the column as integers or as text"
	var scenarios []scenario
	for keys, expect := range map[string]string{
		`="00123" ="x"`:                `["00123"] / ["x"]`,
		`'00123 456 '+1555`:            `["00123"] / ["456"] / ["+1555"]`,
		`7 8.0 9.000 -1.0`:             `["7"] / ["8"] / ["9"] / ["-1"]`,
		`99999 1e+05 1.5e+07`:          `["99999"] / ["100000"] / ["15000000"]`,
		`1.0E7 1.2345678E7 1.234567E7`: `["10000000"] / ["12345678"] / ["12345670"]`,
		`1.230000000000000000e+02`:     `["123"]`,
		`b'x' y np.int64(7) tensor(8)`: `["x"] / ["y"] / ["7"] / ["8"]`,
		`Up Alien '71 2.0 1.0E7 1e5`:   `["Up"] / ["Alien"] / ["'71"] / ["2.0"] / ["1.0E7"] / ["1e5"]`,
		`1.0 2.0 2.0.1`:                `["1.0"] / ["2.0"] / ["2.0.1"]`,
		`1.0 2.0 2.1`:                  `["1.0"] / ["2.0"] / ["2.1"]`,
		`1.23457e+06`:                  `u.csv line 2: id "1.23457e+06"` + rounded,
		`1.2345678901234568E17`:        `u.csv line 2: id "1.2345678901234568E17"` + rounded,
		`7.0 9007199254740992.0`:       `["7"] / u.csv line 3: id "9007199254740992.0"` + rounded,
		`1E+11`:                        `u.csv line 2: id "1E+11" is an id that a spreadsheet has rounded; export the column as text`,
		`b'\xff'`:                      `u.csv line 2: id b'\xff' is as Python prints it, with escapes; decode the column before the export, or keep it so with ` + "`verbatim: true`",
	} {
		scenarios = append(scenarios, scenario{name: keys, files: csvFile("id\n" + strings.ReplaceAll(keys, " ", "\n") + "\n"), want: byID, expect: "id:string / " + expect})
	}
	item := source.Want{Key: byID.Key, ForeignKeys: []string{"a"}, Held: types{"a": record.String}}
	play(t, append(scenarios,
		scenario{name: "beside quotes", files: csvFile("id,zip,a\n=\"007\",\"=\"\"010\"\"\",\"x, y\"\n"), want: byID, expect: `id:string zip:string a:string / ["007" "010" "x, y"]`},
		scenario{name: "in JSON", files: jsonlFile("{\"id\":1e+05}\n{\"id\":\"1.0E7\"}\n{\"id\":\"b'7'\"}\n{\"id\":\"8.0\"}"), want: byID, expect: `id:string / ["100000"] / ["10000000"] / ["7"] / ["8"]`},
		scenario{name: "of another pipeline", files: csvFile("id,a\nx,1e+05\ny,\nz,'007\n"), want: item, expect: `id:string a:string / ["x" "100000"] / ["y" null] / ["z" "007"]`},
		scenario{name: "a word among numbers", files: csvFile("id,a\n1,none\nnone,7\n"), want: item, expect: `id:string a:string / ["1" "none"] / ["none" "7"]`},
		scenario{name: "of another, in JSON", files: jsonlFile(`{"id":"x","a":1.0E7}`), want: item, expect: `id:string a:string / ["x" "10000000"]`},
	))
}

func TestExponentsAndQuotedFloatsAreNumbersAmongNumbers(t *testing.T) {
	play(t, []scenario{
		{name: "among decimals", files: csvFile("id,a,b\n1,1e5,1e5\n2,0.5,7\n"), want: byID, expect: `id:string a:float b:string / ["1" 100000 "1e5"] / ["2" 0.5 "7"]`},
		{name: "among decimal commas", files: csvFile("id;a\n1;1e5\n2;0,5\n"), want: byID, expect: `id:string a:float / ["1" 100000] / ["2" 0.5]`},
		{name: "among integers", files: csvFile("id,a\n1,1e+05\n"), want: holding(types{"a": record.Int64}), expect: `id:string a:int64 / ["1" 100000]`},
		{name: "as Python spells it", files: jsonlFile(`{"id":1,"a":[0.5,"nan"]}`), want: byID, expect: `id:string a:list<float> / ["1" [0.5,null]]`},
		{name: "in a list, and alone", files: jsonlFile(`{"id":1,"a":[0.5,"NaN"],"b":"NaN"}`), want: byID, expect: `id:string a:list<float> b:string / ["1" [0.5,null] "NaN"]`},
		{name: "Spark", files: written(t, "spark-floats.json"), want: byID, expect: fmt.Sprintf(`id:string x:float / ["a" 0.5] / ["b" null] / ["c" %s] / ["d" %s]`, record.FloatValue(math.Inf(-1)), record.FloatValue(1e21))},
	})
}

// No text breaks the reader's contract under any dialect, and shards change nothing.
func TestAnyTextUnderAnyDialect(t *testing.T) {
	random := rand.New(rand.NewPCG(19, 1))
	bits := []string{`\`, `\`, `"`, `"`, "\t", "\t", "\n", "\n1\t", "N", "n", "NULL", "7.0", `="`, " ", "é", "'", "-", "1e+05"}
	for range 150 {
		text := "id\ta\n1\t"
		for range random.IntN(12) {
			text += bits[random.IntN(len(bits))]
		}
		text = strings.ReplaceAll(text, "\t", []string{"\t", ",", ", "}[random.IntN(3)])
		dialect := []spec.Dialect{{}, sparkStyle, copyStyle, {Quoting: spec.NoQuotes}, {Nulls: []string{"n"}}}[random.IntN(5)]
		s := sourceOf(t, csvFile(text), spelt(dialect), spec.Covers{})
		want := []source.Want{byID, declaring(types{"a": record.String})}[random.IntN(2)]
		whole, wholeErr := load(t, s, want)
		s.ShardBytes = 1
		split, splitErr := load(t, s, want)
		if fmt.Sprint(whole, wholeErr) != fmt.Sprint(split, splitErr) {
			t.Fatalf("%q under %v\nwhole: %v, %v\nsplit: %v, %v", text, dialect, whole, wholeErr, split, splitErr)
		}
	}
}
