package file

import (
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/spec"
)

func TestTotalsAreSetAsideAndRecordsAreNot(t *testing.T) {
	const totals = ": this looks like a row of totals; remove it, or move it up if it is a record"
	var scenarios []scenario
	for text, expect := range map[string]string{
		"id,a\nann,3\nTotal,3\n":                 `id:string a:int64 / ["ann" 3] / u.csv line 3` + totals,
		"id;a\nann;0,5\n合计;0,5\n":                `id:string a:float / ["ann" 0.5] / u.csv line 3` + totals,
		"id,a\n1,3\nTotal (1 user),3\n":          `id:string a:int64 / ["1" 3] / u.csv line 3` + totals,
		"id,a\n7.0,3\nTotal,3\n":                 `id:string a:int64 / ["7" 3] / u.csv line 3` + totals,
		"id,a\n1,3\nTotal,3\n\nSource: sales,\n": `id:string a:int64 / ["1" 3] / u.csv line 3` + totals + " / u.csv line 5: this looks like a note below the totals; remove it",
		"b,id,a\nShell,1,3\nTotal,2,\n":          `id:string b:string a:int64 / ["1" "Shell" 3] / ["2" "Total" null]`,
		"id,a\nShell,UK\nTotal,FR\n":             `id:string a:string / ["Shell" "UK"] / ["Total" "FR"]`,
		"id,a\nUp,3\nTotal Recall,4\n":           `id:string a:int64 / ["Up" 3] / ["Total Recall" 4]`,
		"id,a\nTotal,3\n":                        `id:string a:int64 / ["Total" 3]`,
	} {
		scenarios = append(scenarios, scenario{name: text, files: csvFile(text), want: byID, expect: expect})
	}
	play(t, scenarios)
}

func TestThousandsAreNotTakenForAFraction(t *testing.T) {
	floats, integer := declaring(types{"a": record.Float, "b": record.Float}), declaring(types{"a": record.Int64})
	doubted := func(cell string, c scenario) scenario {
		c.kind, c.expect = fault.Config, `a "`+cell+`" may have a decimal mark or a thousands separator`
		return c
	}
	play(t, []scenario{
		doubted("1.200", scenario{name: "beside whole numbers", files: csvFile("id,a\n1,7\n2,1.200\n"), want: byID}),
		doubted("1.000", scenario{name: "far down", files: csvFile("id,a\n" + strings.Repeat("1,7\n", 1500) + "2,1.000\n"), want: integer}),
		doubted("1.200", scenario{name: "with tabs", files: csvFile("id\ta\tb\n1\t7\t1\n2\t1.200\t1\n"), want: floats}),
		doubted("1.200", scenario{name: "beside a version", files: csvFile("id;a;b\n1;7;2.1\n2;1.200;2.2\n"), want: byID}),
		doubted("1.045", scenario{name: "beside decimal commas", files: csvFile("id,a,b\n1,1.045,2\n2,7,\"0,5\"\n"), want: floats}),
		doubted("1,045", scenario{name: "a comma beside them", files: csvFile("id,a,b\n1,\"1,045\",2\n2,7,\"0,5\"\n"), want: floats}),
		doubted("1.045", scenario{name: "parts in two dialects", files: tree{"d/1.csv": "id;a\n1;0,5\n2;0,7\n", "d/2.csv": "id,a\n3,1.045\n"}, want: declaring(types{"a": record.Float})}),
		{name: "stated", files: csvFile("id,a\n1,7\n2,1.200\n"), src: spec.Source{Decimal: ","}, want: byID, expect: `id:string a:int64 / ["1" 7] / ["2" 1200]`},
		{name: "shortest forms", files: csvFile("id,a\n1,7\n2,1.045\n"), want: byID, expect: `id:string a:float / ["1" 7] / ["2" 1.045]`},
		{name: "thin spaces", files: csvFile("id,a\n1,7\n2,1\u2009200\n"), want: byID, expect: `id:string a:int64 / ["1" 7] / ["2" 1200]`},
		{name: "fixed places", files: csvFile("id,a\n1,7.000\n2,1.200\n"), want: byID, expect: `id:string a:float / ["1" 7] / ["2" 1.2]`},
		{name: "a point elsewhere", files: csvFile("id,a,b\n1,7,1\n2,1.200,1\n3,1,0.5\n"), want: floats, expect: `id:string a:float b:float / ["1" 7 1] / ["2" 1.2 1] / ["3" 1 0.5]`},
	})
}

func TestStatedNamesYieldToAHeader(t *testing.T) {
	named := headed("id", "a")
	play(t, []scenario{
		{name: "in another order", files: tree{"d/1.csv": "1,x\n", "d/2.csv": "A,id\ny,2\n"}, src: named, want: byID, expect: `id:string a:string / ["1" "x"] / ["2" "y"]`},
		{name: "with other names", files: csvFile("id,name\n1,x\n"), src: named, want: byID, kind: fault.Config, expect: "line 1 looks like a header, with other names"},
		{name: "a record with a name in it", files: csvFile("1,a\n"), src: named, want: byID, expect: `id:string a:string / ["1" "a"]`},
		{name: "spaces after commas", files: csvFile("1, x\n"), src: named, want: byID, expect: `id:string a:string / ["1" "x"]`},
	})
}

func TestTitlesWithASeparatorInThem(t *testing.T) {
	const quoted = "\"Report\nMarch\",\nid,a\n1,2\n"
	play(t, []scenario{
		{name: "it names the key", files: csvFile("Key:,id\nid,a,b\n1,2,3\n"), want: byID, expect: `id:string a:int64 b:int64 / ["1" 2 3]`},
		{name: "no key wanted", files: csvFile("Report, March\nid,a,b\n1,2,3\n"), expect: `id:int64 a:int64 b:int64 / [1 2 3]`},
		{name: "another separator", files: csvFile("Report, March\nid;a\n1;2,5\n2;3,5\n"), expect: `id:int64 a:float / [1 2.5] / [2 3.5]`},
		{name: "years as names", files: csvFile("Report\nid,2026\nx,2\n"), expect: `id:string 2026:int64 / ["x" 2]`},
		{name: "pandas' series is no title", files: csvFile(",id\n0,5\n1,6\n"), expect: `id:int64 / [5] / [6]`},
		{name: "nor a header that lacks names", files: csvFile("id,a,,\nx,2,3,4\ny,3,4,5\n"), kind: fault.BadInput, expect: "column 3 has a value but no name"},
		{name: "of two lines", files: csvFile(quoted), want: byID, kind: fault.BadInput, expect: "as in `header: 3`"},
		{name: "of two lines, stated", files: csvFile(quoted), src: spec.Source{Header: spec.Header{Line: 3}}, want: byID, expect: `id:string a:int64 / ["1" 2]`},
	})
}

func TestDatesOfDigitsAloneAreNoEpochTimes(t *testing.T) {
	var scenarios []scenario
	for _, text := range []string{"202603", "260301", "01032026", "1032026", "15032026", "03152026"} {
		scenarios = append(scenarios, scenario{
			name: text, files: csvFile("id,a\n1," + text + "\n"), want: declaring(types{"a": record.Timestamp}),
			expect: `id:string a:timestamp / u.csv line 2: a "` + text + `" could be a date or an epoch time; write a date as 2026-03-01`,
		})
	}
	play(t, scenarios)
}
