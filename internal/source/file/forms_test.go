package file

import (
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
	"feeder/internal/spec"
)

func headed(names ...string) spec.Source { return spec.Source{Header: spec.Header{Names: names}} }

func TestFormsOfATableWithNumbersAndTimesReadAlike(t *testing.T) {
	const (
		header, first, second = "user_id,plays,score,at\n", "1,1500,1234.5,2026-03-01 14:05:00\n", "2,3,0.25,\n"
		rows                  = first + second
		at                    = "2026-03-01 14:05:00"
		objects               = `{"user_id":1,"plays":1500,"score":1234.5,"at":"` + at + `"}` + "\n" + `{"user_id":2,"plays":3,"score":0.25}`
	)
	dated := func(text string) tree { return csvFile(header + `1,1500,1234.5,"` + text + "\"\n" + second) }
	named := headed("user_id", "plays", "score", "at")
	forms := map[string]scenario{
		"CR":                  {files: csvFile(strings.ReplaceAll(header+rows, "\n", "\r"))},
		"CR and CRLF":         {files: csvFile(cut(header, 1) + "\r" + cut(first, 1) + "\r\n" + second)},
		"sep line":            {files: csvFile("sep=;\r\n" + strings.ReplaceAll(header+rows, ",", ";"))},
		"title":               {files: csvFile("Plays, by user\n\n" + header + rows)},
		"padded title":        {files: csvFile("Report,,,\n,,,\nExported,2026-03-01,,\n" + header + rows)},
		"title in a TSV":      {files: tree{"u.tsv": "Plays, by user\n" + strings.ReplaceAll(header+rows, ",", "\t")}},
		"title names the key": {files: csvFile("user_id,all\n" + header + rows)},
		"stated header line":  {files: csvFile("a,b,c,d\n\n" + header + rows), src: spec.Source{Header: spec.Header{Line: 3}}},
		"spaces after commas": {files: csvFile(strings.ReplaceAll(header+rows, ",", ", "))},
		"pandas":              {files: csvFile("," + header + "0," + first + "7,2,3,0.25,\n")},
		"no header":           {files: csvFile(rows), src: named},
		"a header after all":  {files: csvFile(strings.ToUpper(header) + rows), src: named},
		"Hive":                {files: tree{"d/000000_0": "1\x011500\x011234.5\x01" + at + "\n2\x013\x010.25\x01\\N\n"}, src: named},
		"thousands commas":    {files: csvFile(header + `1,"1,500","1,234.5",` + at + "\n" + second)},
		"German":              {files: csvFile("user_id;plays;score;at\n1;1.500;1.234,5;" + at + "\n2;3;0,25;\n")},
		"French":              {files: csvFile("user_id;plays;score;at\n1;1\u202f500;1\u00a0234,5;" + at + "\n2;3;0,25;\n")},
		"Swiss":               {files: csvFile("user_id;plays;score;at\n1;1'500;1'234.5;" + at + "\n2;3;0.25;\n")},
		"stated comma":        {files: csvFile(header + `1,1.500,"1234,5",` + at + "\n2,3,\"0,25\",\n"), src: spec.Source{Decimal: ","}},
		"day first":           {files: dated("01.03.2026 14:05"), src: spec.Source{Dates: record.DayFirst}},
		"month first":         {files: dated("3/1/2026 2:05 PM"), src: spec.Source{Dates: record.MonthFirst}},
	}
	for _, text := range []string{
		"2026/03/01 14:05:00", "20260301T140500Z", "1 Mar 2026 14:05", "March 1, 2026, 2:05 pm", "Sun, 01 Mar 2026 14:05:00 GMT", "2026-03-01 15:05:00 +0100 CET",
		"2026-03-01T15:05+01:00[Europe/Berlin]", "2026-03-01 22:05:00.000 Asia/Shanghai", "2026-03-01t14:05:00,0z",
	} {
		forms[text] = scenario{files: dated(text)}
	}
	declared := source.Want{Key: []string{"user_id"}, Declared: types{"plays": record.Int64, "score": record.Float, "at": record.Timestamp}}
	var scenarios []scenario
	add := func(name string, c scenario, want source.Want) {
		c.name, c.want = name, want
		c.expect = `user_id:string plays:int64 score:float at:timestamp / ["1" 1500 1234.5 "2026-03-01T14:05:00Z"] / ["2" 3 0.25 null]`
		scenarios = append(scenarios, c)
	}
	for name, c := range forms {
		add(name+", inferred", c, source.Want{Key: declared.Key})
		add(name+", declared", c, declared)
	}
	for name, files := range map[string]tree{
		"header case":      csvFile("User ID, PLAYS ,Score,AT\n" + rows),
		"3.0 and NaN":      csvFile(header + "1,1500.0,1234.5,1772373900000\n2,3.0,0.25,NaN\n"),
		"JSON with CR":     jsonlFile(strings.ReplaceAll(objects, "\n", "\r")),
		"a JSON array":     {"u.json": "[" + strings.ReplaceAll(objects, "\n", ",") + "]"},
		"an indented one":  {"u.json": "\ufeff[\r\n" + strings.NewReplacer("\n", ",\r\n", ",", ",\r\n\t").Replace(objects) + "\r\n]\r\n"},
		"a compressed one": {"u.json.gz": gzipped("[" + strings.ReplaceAll(objects, "\n", ",") + "]")},
	} {
		add(name, scenario{files: files}, declared)
	}
	play(t, scenarios)
}

func TestLegacyEncodings(t *testing.T) {
	play(t, []scenario{
		{name: "GB18030", files: csvFile("id,a\n1,\xb1\xb1\xbe\xa9\x94\x39\xfc\x36\n"), src: spec.Source{Encoding: "gb18030"}, want: byID, expect: `id:string a:string / ["1" "北京😀"]`},
		{name: "Windows-1251", files: csvFile("id;a\r\n1;\xcc\xe8\xf0\r\n"), src: spec.Source{Encoding: "windows-1251"}, want: byID, expect: `id:string a:string / ["1" "Мир"]`},
	})
}

func TestWhatLooksLikeANumberOrAHeaderAndIsNot(t *testing.T) {
	float, list := declaring(types{"a": record.Float}), declaring(types{"a": record.ListOf(record.String)})
	play(t, []scenario{
		{name: "phones and addresses", files: csvFile("id;a;b\n1;555 123 456;192.168.100.200\n"), want: byID, expect: `id:string a:string b:string / ["1" "555 123 456" "192.168.100.200"]`},
		{name: "a comma in one title", files: csvFile("id,a\n1,\"1,2\"\n2,Up\n"), want: byID, expect: `id:string a:string / ["1" "1,2"] / ["2" "Up"]`},
		{name: "lists of ids", files: tree{"u.tsv": "id\ta\n1\t3,7\n2\t1,2,3\n"}, want: byID, expect: `id:string a:string / ["1" "3,7"] / ["2" "1,2,3"]`},
		{name: "pairs kept as text", files: csvFile("id,a\n1,\"3,7\"\n"), src: spec.Source{Decimal: "."}, want: byID, expect: `id:string a:string / ["1" "3,7"]`},
		{name: "one stray comma", files: csvFile("id;a\n1;0.5\n2;0.25\n3;0,5\n"), want: float, expect: "id:string a:float / [\"1\" 0.5] / [\"2\" 0.25] / u.csv line 4: a \"0,5\" is a number only with a decimal comma (see: `decimal:`)"},
		{name: "one stray point", files: csvFile("id;a\n1;0,5\n2;0,25\n3;0.5\n"), want: float, expect: "id:string a:float / [\"1\" 0.5] / [\"2\" 0.25] / u.csv line 4: a \"0.5\" is not a number with a decimal comma (see: `decimal:`)"},
		{name: "stated point", files: csvFile("id;a\n1;1.045\n"), src: spec.Source{Decimal: "."}, want: float, expect: `id:string a:float / ["1" 1.045]`},
		{name: "undeclared dates stay text", files: csvFile("id,a\n1,01/02/2026\n"), want: byID, expect: `id:string a:string / ["1" "01/02/2026"]`},
		{
			name: "declared ones are not guessed", files: csvFile("id,a\n1,13/02/2026\n2,46082\n3,2026-03-01 10:00 CST\n"), want: declaring(types{"a": record.Timestamp}),
			expect: "id:string a:timestamp / u.csv line 2: a \"13/02/2026\" may have the day or the month first, and is a time only if `dates:` says which" +
				` / u.csv line 3: a "46082" is too small for an epoch time, and may be a year or a spreadsheet's day number; write a date as 2026-03-01` +
				` / u.csv line 4: a "2026-03-01 10:00 CST" is not a time such as 2026-03-01T14:05:00Z`,
		},
		{name: "units", files: csvFile("id,a\n,kg\n1,2\n"), want: byID, expect: `id:string a:int64 / ["1" 2] / u.csv line 2: a "kg" is not an integer`},
		{name: "totals", files: csvFile("id,a\n1,2\nTotal,2\n\n"), want: byID, expect: `id:string a:int64 / ["1" 2] / u.csv line 3: this looks like a row of totals; remove it, or move it up if it is a record`},
		{name: "the word total", files: csvFile("id,a\nnet,2\ntotal,2\n"), want: byID, expect: `id:string a:int64 / ["net" 2] / ["total" 2]`},
		{name: "a rounded id", files: csvFile("id\n1.23457E+17\n"), want: byID, expect: `id:string / u.csv line 2: id "1.23457E+17" is an id that a spreadsheet has rounded; export the column as text`},
		{name: "a row that names the key", files: csvFile("id,a\n1,x\nid,y\n"), want: byID, expect: `id:string a:string / ["1" "x"] / ["id" "y"]`},
		{name: "an exact name wins", files: csvFile("ID,id\n1,2\n"), want: byID, expect: `id:string ID:int64 / ["2" 1]`},
		{name: "parts differ in case", files: tree{"d/1.csv": "id,Age\n1,2\n", "d/2.csv": "AGE,Id\n4,3\n"}, want: byID, expect: `id:string Age:int64 / ["1" 2] / ["3" 4]`},
		{name: "Hive's lists and quotes", files: tree{"u.txt": "1\x01\"x\x02y|z\n"}, src: headed("id", "a"), want: list, expect: `id:string a:list<string> / ["1" ["\"x","y|z"]]`},
		{name: "lists and no key wanted", files: csvFile("id,a\n1,a|b|c|d\n2,e|f|g|h\n"), expect: `id:int64 a:string / [1 "a|b|c|d"] / [2 "e|f|g|h"]`},
		{name: "a title and no key wanted", files: csvFile("Report\n\nid;a\n1;2\n"), expect: `id:int64 a:int64 / [1 2]`},
	})
}

func TestAmbiguousFilesNameTheSettingThatSettlesThem(t *testing.T) {
	var scenarios []scenario
	for text, expect := range map[string]string{
		"id;a\n1;1,045\n":       "line 2: a \"1,045\" may have a decimal mark or a thousands separator; set `decimal:",
		"id;a\n1;1.045\n2;7\n":  "line 2: a \"1.045\" may have a decimal mark",
		"id,a\n1,\"100,200\"\n": "line 2: a \"100,200\" may have a decimal mark",
		"id\ta\n1\t12,5\n":      "line 2: a \"12,5\" may be a number with a decimal comma, or text; set `decimal:",
		"1,2\n3,4\n":            "line 1 looks like a record, and no line like a header; name the 2 columns in order, as in `header: [id, age]`",
		"a\x01b\n":              "as in `header: [id, age]`",
		"1,2\nid,a\n3,4\n":      "line 1 looks like a record, but the header is on line 2; to pass over all above that, set `header: 2`",
		"ID,Id\n1,2\n":          `the header has "ID" and "Id", and either could be "id"`,
	} {
		scenarios = append(scenarios, scenario{name: text, files: csvFile(text), want: byID, kind: fault.Config, expect: expect})
	}
	play(t, append(scenarios, scenario{name: "too few names", files: csvFile("1,2,3\n"), src: headed("id", "a"), want: byID, kind: fault.Config, expect: "the 2 fields that `header:` names"}))
}

func TestJSONArraysAndPaths(t *testing.T) {
	array := func(text string) tree { return tree{"u.json": text} }
	broken := func(text, expect string) scenario {
		return scenario{name: expect, files: array(text), want: byID, kind: fault.BadInput, expect: expect}
	}
	play(t, []scenario{
		{name: "empty", files: array("[ ]"), want: byID, expect: "id:string"},
		{
			name: "brackets in strings, and bad elements", files: array(`[{"id":"],\"[\\"}, 7, {"id":2,"a":NaN}, {"id":3}]`), want: byID,
			expect: `id:string / ["],\"[\\"] / ["3"] / u.json record 2: not a JSON object / u.json record 3: a has NaN, which JSON does not allow`,
		},
		{
			name: "paths", want: source.Want{Key: []string{"u.id"}, Select: []string{"u.geo.n", "a.*"}},
			files:  jsonlFile(`{"u":{"id":9007199254740993,"geo":{"n":1}},"a":{"b":1,"*":2}}` + "\n" + `{"u.id":2,"u":{"id":5,"geo":null}}` + "\n" + `{"u":{"id":3,"geo.n":4}}`),
			expect: `u.id:string u.geo.n:int64 a.*:int64 / ["9007199254740993" 1 2] / ["2" null null] / ["3" 4 null]`,
		},
		{name: "a path that leads nowhere", files: jsonlFile(`{"id":1,"u":{}}`), want: selecting("u.x"), kind: fault.Config, expect: `no column "u.x"`},
		broken(`[{"id":1},{"id":2}`, "record 2: the array is never closed"),
		broken(`[{"id":1}{"id":2}]`, "record 1: no comma follows it"),
		broken(`[{"id":1}] [{"id":2}]`, "text follows the array"),
		broken("[{\"id\":\"1},\n{\"id\":2}]", "record 1: a string is not closed"),
		broken(`[{"id":"`+strings.Repeat("x", table.MaxRecordBytes)+`"}]`, "record 1: the record is longer than 16 MiB"),
	})
}

func TestFolderNamesAreColumns(t *testing.T) {
	type row struct {
		ID int64 `parquet:"id"`
	}
	const expect = `id:string c:string n:int64 / ["2" null 8] / ["1" "a/b" 7]`
	const first, second = "d/c=a%2Fb/n=7/0", "d/c=__HIVE_DEFAULT_PARTITION__/n=8/0"
	day := spec.Source{File: "t/dt=*"}
	play(t, []scenario{
		{name: "CSV", files: tree{first + ".csv": "id\n1\n", second + ".csv": "id\n2\n"}, want: byID, expect: expect},
		{name: "JSON", files: tree{first + ".json": `{"id":1}`, second + ".json": `{"id":2}`}, want: selecting("c", "n"), expect: expect},
		{name: "Parquet", files: tree{first + ".pq": parquetOf(t, []row{{1}}), second + ".pq": parquetOf(t, []row{{2}})}, want: byID, expect: expect},
		{name: "in the key", files: tree{"d/c=07/0.csv": "a,id\n5,1\n"}, want: source.Want{Key: []string{"c", "id"}}, expect: `c:string id:string a:int64 / ["07" "1" 5]`},
		{name: "the file's own wins", files: tree{"d/c=1/0.csv": "id,c\n1,2\n"}, want: selecting("c"), expect: `id:string c:int64 / ["1" 2]`},
		{name: "the day only if asked", files: tree{"t/dt=2026-03-01/0.csv": "id\n1\n"}, src: day, want: byID, expect: `id:string / ["1"]`},
		{name: "the day", files: tree{"t/dt=2026-03-01/0.csv": "id\n1\n"}, src: day, want: declaring(types{"dt": record.Timestamp}), expect: `id:string dt:timestamp / ["1" "2026-03-01T00:00:00Z"]`},
		{name: "of the wrong type", files: tree{"d/c=x/0.csv": "id\n1\n"}, want: declaring(types{"c": record.Int64}), kind: fault.BadInput, expect: `d/c=x: the folder's c "x" is not an integer`},
	})
}

func TestAFileThatExpandsWithoutEndIsRefused(t *testing.T) {
	megabyte := zstded(strings.Repeat(strings.Repeat(" ", 1<<16-1)+"\n", 16))
	_, err := load(t, sourceOf(t, tree{"u.jsonl.zst": strings.Repeat(megabyte, 100_000)}, spec.Source{}, spec.Covers{}), byID)
	checkFault(t, err, fault.BadInput, "expands to more than 500 times its size")
}
