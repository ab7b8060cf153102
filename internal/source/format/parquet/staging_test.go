package parquet

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
)

// stageAll has every row group staged until the test ends, in turns of one block. The test must not be parallel.
func stageAll(tb testing.TB, sample int64) {
	tb.Helper()
	held, rows, turn := heldPages, sampleRows, stagingTurn
	heldPages, sampleRows, stagingTurn = 0, sample, 0
	tb.Cleanup(func() { heldPages, sampleRows, stagingTurn = held, rows, turn })
}

// wholeRecordsOf has every bit of each row and of each reject, and then whether the file could be read.
func wholeRecordsOf(t *testing.T, data []byte) (rows, rejects []string) {
	t.Helper()
	err := visit(t, data, math.MaxInt64, func(batch *source.Batch) {
		for _, row := range batch.Rows {
			rows = append(rows, fmt.Sprintf("%d %x", row.Position, record.AppendPacked(nil, row.Values)))
		}
		for _, reject := range batch.Rejects {
			rejects = append(rejects, fmt.Sprintf("%#v", reject))
		}
	})
	return append(rows, fmt.Sprint(err)), rejects
}

func checkStagesAlike(t *testing.T, data []byte) (rejected int) {
	t.Helper()
	wantRows, wantRejects := wholeRecordsOf(t, data)
	for _, sample := range []int64{2, 100} {
		stageAll(t, sample)
		rows, rejects := wholeRecordsOf(t, data)
		if !slices.Equal(rows, wantRows) {
			t.Errorf("with a sample of %d:\ngot  %.500v\nwant %.500v", sample, fmt.Sprint(rows), fmt.Sprint(wantRows))
		}
		if !slices.Equal(rejects, wantRejects) {
			t.Errorf("with a sample of %d:\ngot  %.900v\nwant %.900v", sample, fmt.Sprint(rejects), fmt.Sprint(wantRejects))
		}
	}
	return len(wantRejects)
}

func TestStagedRowGroupsOfRealWritersReadAlike(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join("testdata", "*.parquet"))
	must(t, err)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			data, err := os.ReadFile(path)
			must(t, err)
			checkStagesAlike(t, data)
		})
	}
}

func TestStagedRowGroupsGiveTheSameRejects(t *testing.T) {
	type row struct {
		Count uint64   `parquet:"count"`
		Text  *string  `parquet:"text,optional"`
		Words []string `parquet:"words,list"`
	}
	rows, bad := make([]row, 500), 0
	for i := range rows {
		rows[i] = row{Count: uint64(i), Words: slices.Repeat([]string{fmt.Sprint(i)}, i%4)}
		if i%3 > 0 {
			rows[i].Text = new(strings.Repeat("é", i))
		}
		if i%50 == 7 {
			rows[i].Count, bad = math.MaxUint64, bad+1
		}
		if i%100 == 7 {
			rows[i].Text, rows[i].Words = new("\xff"), []string{"good", "\xfe"}
		}
	}
	data := written(t, rows, parquet.PageBufferSize(1000), parquet.MaxRowsPerRowGroup(300))
	if rejected := checkStagesAlike(t, data); rejected != bad {
		t.Errorf("%d rows were rejected, want %d", rejected, bad)
	}
}

func TestManyColumnsAreNeverInMemoryTogether(t *testing.T) {
	const columns, rows, textBytes = 400, 200, 1000
	group := parquet.Group{}
	for c := range columns {
		group[fmt.Sprintf("c%03d", c)] = parquet.String()
	}
	// These values are narrow on average, so that no page is spilled.
	cell := func(row, column int) string {
		if row >= rows {
			return ""
		}
		return strings.Repeat(fmt.Sprintf("%5d%5d", row, column), textBytes/10)
	}
	var file bytes.Buffer
	out := parquet.NewWriter(&file, parquet.NewSchema("row", group), parquet.Compression(&parquet.Snappy), parquet.PageBufferSize(1<<20))
	row := make(parquet.Row, columns)
	for i := range 4*rows + 20 {
		for c := range row {
			row[c] = parquet.ValueOf(cell(i, c)).Level(0, 0, c)
		}
		_, err := out.WriteRows([]parquet.Row{row})
		must(t, err)
	}
	must(t, out.Close())
	held := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // pools outlast one collection
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	before, most, read := held(), uint64(0), 0
	must(t, visit(t, file.Bytes(), math.MaxInt64, func(batch *source.Batch) {
		if read < 20 {
			most = max(most, held())
		}
		for _, got := range batch.Rows {
			for c, v := range got.Values {
				if v.Text() != cell(read, c) {
					t.Fatalf("row %d differs in column %d", read, c)
				}
			}
			read++
		}
	}))
	if read != 4*rows+20 || most > before+24<<20 {
		t.Errorf("read %d rows, and held %d MiB for pages of 76", read, (most-before)>>20)
	}
}

func TestStagingTakesTurnsAndStartsWithASample(t *testing.T) {
	type row struct{ A, B int64 }
	data := written(t, make([]row, 10_000))
	stageAll(t, 100)
	var turns []int
	waited := 0
	must(t, visit(t, data, math.MaxInt64, func(batch *source.Batch) {
		if batch.Len() == 0 {
			waited++
		} else if waited > 0 {
			turns, waited = append(turns, waited), 0
		}
	}))
	if len(turns) != 2 || turns[0] > 30 || turns[1] < 2*9900/maxStep {
		t.Errorf("got %v empty batches, want a few before the sample and one for each block after it", turns)
	}
}

func TestOnlyAStagedRowGroupNeedsATemporaryFile(t *testing.T) {
	type row struct {
		Text string `parquet:"text,plain"`
	}
	data := written(t, []row{{"a"}, {"middle"}, {"z"}})
	read := func(data []byte) error { return visit(t, data, 10, func(*source.Batch) {}) }
	folder := t.TempDir()
	t.Setenv("TMPDIR", filepath.Join(folder, "missing"))
	must(t, read(data))
	stageAll(t, 100)
	stagingTurn = time.Hour
	if err := read(data); fault.KindOf(err) != fault.Config || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("with no folder, got %v", err)
	}
	t.Setenv("TMPDIR", folder)
	err := read(bytes.Replace(data, []byte("middle"), []byte("muddle"), 1))
	if fault.KindOf(err) != fault.BadInput || !strings.Contains(err.Error(), `column "text" in row group 1`) {
		t.Errorf("with a damaged page, got %v", err)
	}
}
