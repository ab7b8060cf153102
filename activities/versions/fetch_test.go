package versions

import (
	"fmt"
	"strings"
	"testing"

	"feeder/internal/run/receipt"
)

func TestLargeFirstRowsAreMeasuredAndNotAllKept(t *testing.T) {
	const rows, rowBytes = 24, 1 << 20
	var lines strings.Builder
	for id := range rows {
		fmt.Fprintf(&lines, "%d,%s,\n", id, strings.Repeat("x", rowBytes))
	}
	loop := loopOver(t, []string{"id"}, lines.String())
	first, size, err := firstRows(t.Context(), loop.source, loop.plan, func(receipt.Progress) {})
	noError(t, err)
	if len(first) != keptBytes/rowBytes || size.Rows != rows || size.RowBytes < rowBytes || size.RowBytes > rowBytes+100 {
		t.Errorf("kept %d rows, and found the size %+v", len(first), size)
	}
}
