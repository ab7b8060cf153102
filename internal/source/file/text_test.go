package file

import (
	"strings"
	"testing"

	"feeder/internal/blob"
	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
	"feeder/internal/spec"
)

func csvFile(text string) tree   { return tree{"u.csv": text} }
func jsonlFile(text string) tree { return tree{"u.jsonl": text} }

func declaring(t types) source.Want { return source.Want{Key: byID.Key, Declared: t} }
func holding(t types) source.Want   { return source.Want{Key: byID.Key, Held: t} }

func selecting(names ...string) source.Want { return source.Want{Key: byID.Key, Select: names} }

func TestFormsOfOneTableReadAlike(t *testing.T) {
	const plain = "id,city\n007,Zürich\n"
	var scenarios []scenario
	for name, c := range map[string]scenario{
		"plain":             {files: csvFile(plain)},
		"no last newline":   {files: csvFile(cut(plain, 1))},
		"CRLF":              {files: csvFile("id,city\r\n007,Zürich\r\r\n")},
		"byte-order mark":   {files: csvFile("\ufeff" + plain), src: spec.Source{Encoding: "windows-1251"}},
		"UTF-16":            {files: csvFile("\xff\xfei\x00d\x00,\x00c\x00i\x00t\x00y\x00\n\x000\x000\x007\x00,\x00Z\x00\xfc\x00r\x00i\x00c\x00h\x00")},
		"legacy encoding":   {files: csvFile("id,city\n007,Z\xfcrich\n"), src: spec.Source{Encoding: "windows-1252"}},
		"semicolons":        {files: csvFile("id;city\n007;Zürich\n")},
		"bars":              {files: tree{"u.txt": "id|city\n007|Zürich\n"}},
		"tabs":              {files: tree{"u.tsv": "id\tcity\n007\tZürich\n"}},
		"stated separator":  {files: csvFile("id§city\n007§Zürich\n"), src: spec.Source{Separator: "§"}},
		"stated format":     {files: tree{"u": plain}, src: spec.Source{Format: spec.CSV}},
		"all quoted":        {files: csvFile("\"id\";\"city\"\n\"007\";\"Zürich\"\n")},
		"empty rows":        {files: csvFile("\n,\n id , city \n\n,\n \n\"\",\"\"\n007,Zürich\n,\n")},
		"empty last column": {files: csvFile("id,city,\n007,Zürich,\n")},
		"key not first":     {files: csvFile("city,id\nZürich,007\n")},
		"gzip":              {files: tree{"u.csv.gz": gzipped("id,city\n") + gzipped("007,Zürich\n")}},
		"zstd":              {files: tree{"u.CSV.zst": zstded("\ufeff" + plain)}},
		"JSON Lines":        {files: jsonlFile("\ufeff\n{\"city\": \"Z\\u00fcrich\", \"id\": \"007\"}\r\n\n")},
		"empty parts":       {files: tree{"d/0.csv": "", "d/1.csv": "city,id\n", "d/2.csv": plain, "d/3.csv.gz": gzipped(""), "d/4": ""}},
	} {
		c.name, c.want, c.expect = name, byID, `id:string city:string / ["007" "Zürich"]`
		scenarios = append(scenarios, c)
	}
	play(t, scenarios)
}

func TestCSVValues(t *testing.T) {
	play(t, []scenario{
		{name: "keys that pandas wrote as floats", files: csvFile("id,n\n1.0,1\n,2\n30.0,3\n"), want: byID, expect: `id:string n:int64 / ["1" 1] / [null 2] / ["30" 3]`},
		{name: "keys with points of their own", files: csvFile("id,n\n1.0,1\n1.1,2\n"), want: byID, expect: `id:string n:int64 / ["1.0" 1] / ["1.1" 2]`},
		{
			name: "types", files: csvFile("id,n,f,b,t,s,none\n1,0,1,true,2026-03-01 10:00:00,NA,\n2,,NaN,,,\\N,\n3,-4,2.5,False,,x,\n"), want: byID,
			expect: `id:string n:int64 f:float b:bool t:timestamp s:string none:unknown / ["1" 0 1 true "2026-03-01T10:00:00Z" "NA" null] / ["2" null null null null null null] / ["3" -4 2.5 false null "x" null]`,
		},
		{name: "no key wanted", files: csvFile("a,b;c;d\n1,2;3;4\n"), expect: `a,b:float c:int64 d:int64 / [1.2 3 4]`},
		{name: "the key picks the separator", files: csvFile("id;a,b,c\n1;x,y,z\n"), want: byID, expect: `id:string a,b,c:string / ["1" "x,y,z"]`},
		{name: "a later part widens a type", files: tree{"d/1.csv": "id,a\n1,5\n", "d/2.csv": "a;id\n05;2\n"}, want: byID, expect: `id:string a:string / ["1" "5"] / ["2" "05"]`},
		{name: "quotes", files: csvFile("id,a\n1,\"x\n\n\"\"y\"\", z\"\n2,5\" disk\n"), want: byID, expect: `id:string a:string / ["1" "x\n\n\"y\", z"] / ["2" "5\" disk"]`},
		{name: "select and composite key", files: csvFile(",a,b,c,d\n0,1,2,3,4\n"), want: source.Want{Key: []string{"c", "a"}, Select: []string{"d", "a"}}, expect: `c:string a:string d:int64 / ["3" "1" 4]`},
		{name: "zone", files: csvFile("id,t\n1,2026-03-01 10:00\n"), src: spec.Source{Zone: "Asia/Shanghai"}, want: byID, expect: `id:string t:timestamp / ["1" "2026-03-01T02:00:00Z"]`},
		{name: "lists", files: csvFile("id,a,b\n1,x|y,x|y\n2,\"[\"\"z\"\"]\",\n"), want: declaring(types{"a": record.ListOf(record.String)}), expect: `id:string a:list<string> b:string / ["1" ["x","y"] "x|y"] / ["2" ["z"] null]`},
		{name: "held types", files: csvFile("id,a,b,c\n1,1,2,3\n,,,\n"), want: holding(types{"a": record.String, "b": record.Unknown, "c": record.ListOf(record.Unknown)}), expect: `id:string a:string b:int64 c:int64 / ["1" "1" 2 3]`},
		{name: "a held number does not swallow an id", files: csvFile("id,a\n1,3.0\n,\n2,007\n"), want: holding(types{"a": record.Int64}), expect: `id:string a:int64 / ["1" 3] / u.csv line 4: a "007" would lose its spelling as int64; declare the type under ` + "`columns:`"},
		{name: "a declared number may be padded", files: csvFile("id,a\n1,03\n"), want: declaring(types{"a": record.Int64}), expect: `id:string a:int64 / ["1" 3]`},
		{name: "fixed precision", files: tree{"u.tsv": "id\ta\n1\t1.045\n"}, want: byID, expect: `id:string a:float / ["1" 1.045]`},
		{name: "header only", files: csvFile("id,a\n"), want: holding(types{"a": record.Float}), expect: "id:string a:float"},
		{name: "zero bytes", files: csvFile(""), want: holding(types{"a": record.Float}), expect: "id:string a:float"},
		{name: "no parts", files: tree{"d/_SUCCESS": ""}, want: selecting("a"), expect: "id:string a:unknown"},
		{
			name: "bad records do not stop the rest", files: csvFile("id,age\n\"1\n\",1\n2,n/a!\n3\n4,4,4\n\"5\"x,5\nid,age\n6,6\n"), want: declaring(types{"age": record.Int64}),
			expect: `id:string age:int64 / ["1\n" 1] / ["6" 6] / u.csv line 4: age "n/a!" is not an integer` +
				` / u.csv line 5: the header has 2 fields and this record has 1 / u.csv line 6: the header has 2 fields and this record has 3` +
				` / u.csv line 7: a quote is out of place; a quote within a field is written "" and the field is quoted / u.csv line 8: this record repeats the header`,
		},
	})
}

func TestJSONLinesValues(t *testing.T) {
	play(t, []scenario{
		{
			name: "union of keys", files: tree{"d/1.json": `{"id":7.0,"a":"5","l":[]}`, "d/2.jsonl": `{"l":[1,null,0.5],"b":true,"id":8,"a":""}`}, want: byID,
			expect: `id:string a:string l:list<float> b:bool / ["7" "5" [] null] / ["8" "" [1,null,0.5] true]`,
		},
		{name: "mixed and nested are exact text", files: jsonlFile(`{"id":1,"a":1.50,"o":{"x": 1e2}}` + "\n" + `{"id":2,"a":"x"}`), want: byID, expect: `id:string a:string o:string / ["1" "1.50" "{\"x\": 1e2}"] / ["2" "x" null]`},
		{name: "declared", files: jsonlFile(`{"id":1,"t":1772373900,"n":"5","x":{}}`), want: source.Want{Key: byID.Key, Select: []string{"n", "t"}, Declared: types{"t": record.Timestamp, "n": record.Int64}}, expect: `id:string n:int64 t:timestamp / ["1" 5 "2026-03-01T14:05:00Z"]`},
		{name: "blank", files: jsonlFile("\n"), want: byID, expect: "id:string"},
		{
			name: "bad lines do not stop the rest", files: jsonlFile("[1]\n{\"id\":1,\n{\"id\":2,\"id\":3}\n{\"id\":[4]}\n{\"id\":5}{\"id\":6}\n{\"id\":7,\"a\":[1]}\n{\"id\":1e17}\n{\"id\":8}\n"), want: declaring(types{"a": record.Int64}),
			expect: `id:string a:int64 / ["8" null] / u.jsonl line 1: not a JSON object / u.jsonl line 2: the JSON stops before its end / u.jsonl line 3: id is given twice` +
				` / u.jsonl line 4: id is an array or an object, which cannot be a key / u.jsonl line 5: text follows the JSON object / u.jsonl line 6: a [1] is not an integer` +
				` / u.jsonl line 7: id 100000000000000000 is a float too large to be an exact id or integer`,
		},
	})
}

func TestIDsAbove2To53StayDistinct(t *testing.T) {
	const a, b = 9007199254740992, 9007199254740993
	const expect = `id:string v:int64 / ["9007199254740992" 9007199254740992] / ["9007199254740993" 9007199254740993]`
	type row struct {
		ID int64 `parquet:"id"`
		V  int64 `parquet:"v"`
	}
	play(t, []scenario{
		{name: "CSV", files: csvFile("id,v\n9007199254740992,9007199254740992\n9007199254740993,9007199254740993\n"), want: byID, expect: expect},
		{name: "JSON Lines", files: jsonlFile(`{"id":9007199254740992,"v":9007199254740992}` + "\n" + `{"id":9007199254740993,"v":9007199254740993}`), want: byID, expect: expect},
		{name: "Parquet", files: tree{"u.parquet": parquetOf(t, []row{{a, a}, {b, b}})}, want: byID, expect: expect},
		{name: "among floats", files: csvFile("id,v\n1,0.5\n2,9007199254740993\n"), want: byID, expect: `id:string v:string / ["1" "0.5"] / ["2" "9007199254740993"]`},
		{name: "in a held float", files: csvFile("id,v\n2,9007199254740993\n"), want: holding(types{"v": record.Float}), expect: `id:string v:float / u.csv line 2: v "9007199254740993" would lose digits as a float`},
	})
}

func TestBrokenTextFailsTheFile(t *testing.T) {
	const rows = "id,a\n1,x\n2,y\n"
	var scenarios []scenario
	for expect, files := range map[string]tree{
		"u.csv line 3: the text is not valid UTF-8; unless the file is damaged or binary, name its encoding with `encoding:`": csvFile("id,a\n1,x\n2,\xfc\n"),

		"line 1: the text has a NUL byte":               csvFile("i\x00d\x00\n\x00"),
		"line 1: the text is not valid in its encoding": csvFile("\xff\xfei\x00\x00\xd8d\x00"),
		"line 2: a quote opens and is never closed":     csvFile("id,a\n1,\"x\n2,y\n"),
		"line 2: a quote opens and runs to line 4":      csvFile("id,a\n1,\"x\n2,y\n3,\"z\"\n"),
		"u.tsv line 2: a quote opens and runs":          {"u.tsv": "id\ta\n1\t\"x\n2\t5\"\n"},
		"line 4: the file ends after 1 of 2 fields":     csvFile(rows + "3"),
		"u.csv line 2: some lines end in LF":            csvFile("id,a\n1,x\r2,y\r"),
		`the header has two columns named "a"`:          csvFile("id,a,a\n1,2,3\n"),
		"line 2: column 1 has a value but no name":      csvFile(",id\nx,1\n"),
		"line 2: the line is longer than 16 MiB":        csvFile("id\n" + strings.Repeat("x", table.MaxRecordBytes+1) + "\n"),
		"u.csv.gz is cut short or damaged":              {"u.csv.gz": cut(gzipped(rows), 8)},
		"v.csv.gz is cut short or damaged":              {"v.csv.gz": gzipped(rows)[:1]},
		"u.csv.zst is cut short or damaged":             {"u.csv.zst": cut(zstded(rows), 4)},
		"v.csv.zst is cut short or damaged":             {"v.csv.zst": zstded(rows)[:2]},
		"line 2: the last record stops before its end":  jsonlFile("{\"id\":1}\n{\"id\":2,\"a\":\"x"),
		"line 1: not a JSON object; a JSON file is":     {"u.json": `[1]`},
		`d/2.csv line 1: the header has no column "id"`: {"d/1.csv": rows, "d/2.csv": "a\nx\n"},
		"d/README.md is not csv as d/a.csv is":          {"d/a.csv": rows, "d/README.md": "hello"},
	} {
		scenarios = append(scenarios, scenario{name: expect[:20], files: files, want: byID, kind: fault.BadInput, expect: expect})
	}
	play(t, scenarios)
}

func TestEveryTruncationOfACompressedFileFails(t *testing.T) {
	const rows = "id,a\n1,x\n2,y\n"
	for name, whole := range map[string]string{"u.csv.gz": gzipped(rows), "u.csv.zst": zstded(rows)} {
		for n := 1; n < len(whole); n++ {
			_, err := load(t, sourceOf(t, tree{name: whole[:n]}, spec.Source{}, spec.Covers{}), byID)
			checkFault(t, err, fault.BadInput, name+" is cut short")
		}
	}
}

func TestWhatOnlyTheConfigCanSettle(t *testing.T) {
	play(t, []scenario{
		{name: "mistyped key", files: csvFile("uid;age\n"), want: byID, kind: fault.Config, expect: `has no column "id" (did you mean "uid"?); its columns are "uid", "age"`},
		{name: "mistyped select", files: jsonlFile(`{"id":1,"country":"x"}`), want: selecting("contry"), kind: fault.Config, expect: `u.jsonl has no column "contry" (did you mean "country"?)`},
		{name: "dropped upstream", files: csvFile("id\n"), want: source.Want{Select: []string{"a"}, Held: types{"a": record.Int64}}, kind: fault.BadInput, expect: `no column "a"`},
		{name: "no format", files: tree{"u.dat": "id\n"}, kind: fault.Config, expect: "set `format:`"},
		{name: "points", files: csvFile("id;a\n1;31\n2;1.045\n"), kind: fault.Config, expect: `u.csv line 3: a "1.045" may have a decimal mark or a thousands separator`},
	})
	for text, src := range map[string]spec.Source{
		"`file:`":      {},
		"`format:`":    {File: "/u", Format: "orc"},
		"`separator:`": {File: "/u", Separator: "||"},
		"`encoding:`":  {File: "/u", Encoding: "klingon"},
		"`zone:`":      {File: "/u", Zone: "Local"},
	} {
		_, err := New(blob.Local{}, src, spec.Covers{})
		checkFault(t, err, fault.Config, text)
	}
}

func TestRejectKeepsColumnAndRecord(t *testing.T) {
	long := "2,x" + strings.Repeat("é", source.MaxExcerpt)
	got, err := load(t, sourceOf(t, csvFile("id,a\n1,\"x\ny\"\n"+long+"\n"), spec.Source{}, spec.Covers{}), declaring(types{"a": record.Bool}))
	must(t, err)
	if first := got.rejects[0]; first.Column != "a" || first.Record != "1,\"x\ny\"" {
		t.Errorf("got %+v", first)
	}
	if text := got.rejects[1].Record; text != long[:source.MaxExcerpt-1] {
		t.Errorf("got an excerpt of %d bytes", len(text))
	}
}
