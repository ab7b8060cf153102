package file

import (
	"strconv"
	"strings"
	"testing"

	"github.com/hamba/avro/v2"
	"github.com/xuri/excelize/v2"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/spec"
)

type keyed struct {
	ID string `parquet:"id"`
}

func workbookOf(t *testing.T, rows ...[]any) string {
	t.Helper()
	book := excelize.NewFile()
	for i, row := range rows {
		must(t, book.SetSheetRow("Sheet1", "A"+strconv.Itoa(i+1), &row))
	}
	content, err := book.WriteToBuffer()
	must(t, err)
	return content.String()
}

func avroOfKeys(keys []string) string {
	const sync = "0123456789abcdef"
	block, file := avro.NewWriter(nil, 0), avro.NewWriter(nil, 0)
	for _, key := range keys {
		block.WriteString(key)
	}
	file.WriteLong(1)
	file.WriteString("avro.schema")
	file.WriteString(`{"type":"record","name":"R","fields":[{"name":"id","type":"string"}]}`)
	file.WriteLong(0)
	_, _ = file.Write([]byte(sync))
	file.WriteLong(int64(len(keys)))
	file.WriteBytes(block.Buffer())
	return "Obj\x01" + string(file.Buffer()) + sync
}

func keysInEveryFormat(t *testing.T, keys []string) tree {
	t.Helper()
	var lines strings.Builder
	var rows []keyed
	cells := [][]any{{"id"}}
	for _, key := range keys {
		rows, cells = append(rows, keyed{key}), append(cells, []any{key})
		lines.WriteString(`{"id":` + strconv.Quote(key) + "}\n")
	}
	return tree{
		"u.parquet": parquetOf(t, rows), "u.xlsx": workbookOf(t, cells...), "u.avro": avroOfKeys(keys),
		"u.jsonl": lines.String(), "u.csv": "id\n" + strings.Join(keys, "\n") + "\n",
	}
}

func TestEveryFormatGivesAKeyItsRealValue(t *testing.T) {
	for keys, expect := range map[string]string{
		`1|="007"|b'x'|` + "\ufeffy":        `1|007|x|y`,
		`'007|8.0|9| 10|11 |１２`:             `007|8|9|10|11|12`,
		`AB12    |C3      |ABCDEFGH`:        `AB12|C3|ABCDEFGH`,
		`red|shoes|shoes |'71|hat|７|cap`:    `red|shoes|shoes |'71|hat|７|cap`,
		`AB12    |ABCDEFGH|IJKLMNOP`:        `AB12|ABCDEFGH|IJKLMNOP`,
		`A |B |CD|EF|GH`:                    `A|B|CD|EF|GH`,
		`12  |345 |X1  `:                    `12|345|X1`,
		`the| the| of| and|of| 1|1| to| in`: `the| the| of| and|of| 1|1| to| in`,
		` th|th |he |the| he`:               ` th|th |he |the| he`,
		`1|2|3|shoes|shoes `:                `1|2|3|shoes|shoes `,
		`shoes `:                            `shoes `,
		`1.0|2.0|2.1`:                       `1.0|2.0|2.1`,
	} {
		for name, content := range keysInEveryFormat(t, strings.Split(keys, "|")) {
			for verbatim, want := range map[bool]string{false: expect, true: keys} {
				got, err := load(t, sourceOf(t, tree{name: content}, spelt(spec.Dialect{Verbatim: verbatim}), spec.Covers{}), byID)
				must(t, err)
				var found []string
				for _, row := range got.rows {
					found = append(found, row.Values[0].Text())
				}
				if strings.Join(found, "|") != want {
					t.Errorf("%s with verbatim %v: got %q, want %q", name, verbatim, found, want)
				}
			}
		}
	}
}

func TestAStrayKeyDoesNotChangeHowPaddedOnesAreRead(t *testing.T) {
	keys := []string{"stray"}
	for n := range 50 {
		keys = append(keys, "K"+strconv.Itoa(100+n)+"    ")
	}
	for name, content := range keysInEveryFormat(t, keys) {
		got, err := load(t, sourceOf(t, tree{name: content}, spec.Source{}, spec.Covers{}), byID)
		must(t, err)
		if key := got.rows[1].Values[0].Text(); key != "K100" {
			t.Errorf("%s: got %q", name, key)
		}
	}
}

func TestTextKeysOfTypedFiles(t *testing.T) {
	item := source.Want{Key: byID.Key, ForeignKeys: []string{"a"}, Held: types{"a": record.String, "n": record.Int64}}
	book := workbookOf(t, []any{"id", "a", "n"}, []any{"'1", "7.0", 1}, []any{"1E+11", "8.0", 2}, []any{"'3", "9.0", "x"})
	got, err := load(t, sourceOf(t, tree{"u.xlsx": book}, spec.Source{}, spec.Covers{}), item)
	must(t, err)
	const want = `id:string a:string n:int64 / ["1" "7" 1] / ` +
		`u.xlsx row 3: id "1E+11" is an id that a spreadsheet has rounded; export the column as text / u.xlsx row 4: n "x" is not an integer`
	if got.String() != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
	// A dead letter's key keeps its document from being taken for deleted.
	if rounded, unread := got.rejects[0], got.rejects[1]; rounded.Key != nil || unread.Key[0] != "3" || unread.Values[0].Text() != "3" {
		t.Errorf("got the dead letters %+v", got.rejects)
	}
}

func TestFullWidthDigitsAreNumbers(t *testing.T) {
	const expect = `id:string n:int64 code:string / ["1" 31 "０１２"] / ["2" 45 "１２"]`
	book := workbookOf(t, []any{"id", "n", "code"}, []any{1, 31, "０１２"}, []any{2, "４５", "１２"})
	play(t, []scenario{
		{name: "CSV", files: csvFile("id,n,code\n1,31,０１２\n2,４５,１２\n"), want: byID, expect: expect},
		{name: "workbook", files: tree{"u.xlsx": book}, want: byID, expect: expect},
		{name: "marks", files: csvFile("id,x\n1,－１，２３４．５\n"), want: byID, expect: `id:string x:float / ["1" -1234.5]`},
		{name: "live as text", files: csvFile("id,a\n1,４５\n"), want: holding(types{"a": record.String}), expect: `id:string a:string / ["1" "４５"]`},
	})
}

func TestNULLAmongAWorkbooksTextNeedsItsSetting(t *testing.T) {
	book := tree{"u.xlsx": workbookOf(t, []any{"id", "a"}, []any{1, "NULL"}, []any{2, "Rome"}, []any{3, "NA"})}
	play(t, []scenario{
		{name: "inferred", files: book, want: byID, kind: fault.Config, expect: "set `nulls: [NULL]`"},
		{name: "live", files: book, want: holding(types{"a": record.String}), kind: fault.Config, expect: "set `nulls: [NULL]`"},
		{name: "stated", files: book, src: nulls("NULL"), want: byID, expect: `id:string a:string / ["1" null] / ["2" "Rome"] / ["3" "NA"]`},
	})
}
