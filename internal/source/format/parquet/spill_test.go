package parquet

import (
	"bufio"
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"feeder/internal/fault"
	"feeder/internal/source"
)

func written[Row any](tb testing.TB, rows []Row, options ...parquet.WriterOption) []byte {
	tb.Helper()
	var file bytes.Buffer
	must(tb, parquet.Write(&file, rows, options...))
	return file.Bytes()
}

// recordsOf describes every record of a file, and then whether the file could be read.
func recordsOf(t *testing.T, data []byte) (records []string) {
	t.Helper()
	err := visit(t, data, math.MaxInt64, func(batch *source.Batch) {
		for _, row := range batch.Rows {
			records = append(records, fmt.Sprint(row.Position, row.Values))
		}
		for _, reject := range batch.Rejects {
			records = append(records, fmt.Sprint(reject.Position, reject.Reason, reject.Record))
		}
	})
	slices.Sort(records)
	return append(records, fmt.Sprint(err))
}

func checkSpillsAlike(t *testing.T, data []byte) {
	t.Helper()
	want := recordsOf(t, data)
	for _, limit := range []int64{1, 100, 3000} {
		spillOver(t, limit)
		if got := recordsOf(t, data); !slices.Equal(got, want) {
			t.Errorf("with pages over %d bytes spilled:\ngot  %.500v\nwant %.500v", limit, fmt.Sprint(got), fmt.Sprint(want))
		}
	}
}

func TestSpilledPagesOfRealWritersReadAsTheLibraryReadsThem(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join("testdata", "*.parquet"))
	must(t, err)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			data, err := os.ReadFile(path)
			must(t, err)
			checkSpillsAlike(t, data)
		})
	}
}

func TestSpilledPagesReadAlikeUnderEachCodecAndVersion(t *testing.T) {
	type row struct {
		Plain  *string   `parquet:"plain,optional,plain"`
		Coded  string    `parquet:"coded,dict"`
		Number int64     `parquet:"number,dict"`
		Floats []float32 `parquet:"floats,list"`
	}
	random := rand.New(rand.NewPCG(1, 2))
	rows := make([]row, 300)
	for i := range rows {
		rows[i] = row{Coded: strings.Repeat("é", 50*random.IntN(20)), Number: random.Int64N(40)}
		if random.IntN(4) > 0 {
			rows[i].Plain = new(strings.Repeat(fmt.Sprint(i), i/10))
		}
		for range random.IntN(1 + i/10) {
			rows[i].Floats = append(rows[i].Floats, random.Float32())
		}
	}
	for _, codec := range []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Zstd, &parquet.Gzip, &parquet.Brotli} {
		for _, version := range []int{1, 2} {
			t.Run(fmt.Sprint(codec, version), func(t *testing.T) {
				checkSpillsAlike(t, written(t, rows, parquet.Compression(codec), parquet.DataPageVersion(version), parquet.PageBufferSize(1000)))
			})
		}
	}
}

func TestALargePageIsNeverWhollyInMemory(t *testing.T) {
	type row struct {
		Plain string `parquet:"plain,plain"`
		Coded string `parquet:"coded,dict"`
	}
	rows := make([]row, 320)
	for i := range rows {
		text := strings.Repeat(fmt.Sprintf("%10d", i), 10_000)
		rows[i] = row{text, text}
	}
	data := written(t, rows, parquet.Compression(&parquet.Snappy), parquet.PageBufferSize(1<<30))
	held := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	held() // the writer's pools outlast one collection
	before, most, read := held(), uint64(0), 0
	must(t, visit(t, data, math.MaxInt64, func(batch *source.Batch) {
		most = max(most, held())
		for _, got := range batch.Rows {
			if want := rows[read].Plain; got.Values[0].Text() != want || got.Values[1].Text() != want {
				t.Fatalf("row %d differs", read)
			}
			read++
		}
	}))
	if read != len(rows) || most > before+16<<20 {
		t.Errorf("read %d of %d rows, and held %d MiB for two pages of 30", read, len(rows), (most-before)>>20)
	}
}

func TestASpilledPageThatIsDamagedOrHasNoRoomFailsTheRead(t *testing.T) {
	type row struct {
		Text string `parquet:"text,plain"`
	}
	data := written(t, []row{{"a"}, {"middle"}, {"z"}})
	spillOver(t, 1)
	check := func(data []byte, kind fault.Kind, text string) {
		t.Helper()
		if err := visit(t, data, 10, func(*source.Batch) {}); fault.KindOf(err) != kind || !strings.Contains(fmt.Sprint(err), text) {
			t.Errorf("got %v, want %s with %q", err, kind, text)
		}
	}
	check(bytes.Replace(data, []byte("middle"), []byte("muddle"), 1), fault.BadInput, "checksum")
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	check(data, fault.Config, "TMPDIR")
}

func TestSnappyIsExpandedWhereverItsCopiesReach(t *testing.T) {
	noise := make([]byte, 400_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	want := slices.Concat(noise, bytes.Repeat([]byte("abc"), 100_000), noise[:5000], noise[100:900], noise)
	var out scratch
	defer out.close()
	expand := func(packed []byte) error {
		out.size, out.limit = 0, int64(len(want))
		return unsnap(&out, bufio.NewReader(bytes.NewReader(packed)))
	}
	packed := s2.EncodeSnappyBetter(nil, want)
	must(t, expand(packed))
	got := make([]byte, out.size)
	_, err := out.file.ReadAt(got, 0)
	must(t, err)
	if !bytes.Equal(got, want) {
		t.Error("the expanded bytes differ")
	}
	if expand(packed[:len(packed)-1]) == nil {
		t.Error("a block that is cut short was expanded")
	}
}
