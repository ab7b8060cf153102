package file

import (
	"fmt"
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/source/format/table"
)

func TestLimitsOfWidthAndDepth(t *testing.T) {
	var header, object strings.Builder
	for i := range table.MaxColumns {
		fmt.Fprintf(&header, ",c%d", i)
		fmt.Fprintf(&object, `,"c%d":1`, i)
	}
	deep := strings.Repeat("[", 10_001) + strings.Repeat("]", 10_001)
	play(t, []scenario{
		{name: "CSV columns", files: csvFile("id" + header.String() + "\n"), want: byID, kind: fault.BadInput, expect: "more than 10000 columns"},
		{name: "JSON columns", files: jsonlFile(`{"id":1` + object.String() + "}"), want: byID, kind: fault.BadInput, expect: "more than 10000 columns"},
		{name: "folders", files: tree{strings.Repeat("d/", 20) + "0.csv": "id\n1\n"}, want: byID, kind: fault.BadInput, expect: "more than 16 folders deep"},
		{
			name: "JSON levels", files: jsonlFile(`{"id":1}` + "\n" + `{"id":2,"a":` + deep + "}\n"), want: byID,
			expect: `id:string / ["1"] / u.jsonl line 2: not valid JSON: invalid character '[' exceeded max depth`,
		},
	})
}
