package file

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	parquetformat "github.com/parquet-go/parquet-go/format"

	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/spec"
)

func writtenBy(t *testing.T, name string) tree {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("..", "format", "parquet", "testdata", name+".parquet"))
	must(t, err)
	return tree{"u.parquet": string(data)}
}

func computedRows(schema string, n int64, row func(id int64) string) string {
	lines := []string{schema}
	for id := range n {
		lines = append(lines, "["+row(id)+"]")
	}
	return strings.Join(lines, " / ")
}

func TestParquetFromSparkAndDuckDB(t *testing.T) {
	const spark = `user_id:int64 tags:list<string> v:list<float> at:timestamp d:float nothing:float` +
		` / [1 ["a","b"] [0.5,null] "9999-12-31T23:59:59Z" -1.25 null] / [2 [] null "2026-03-01T10:00:00.123456Z" null null]`
	// These follow ../format/parquet/testdata/writers.py.
	spread := func(id int64) int64 { return id * id * 2654435761 % (1 << 32) }
	signed := func(id int64) int64 { return spread(id) + math.MinInt32 }
	deltas := computedRows("id:int64 signed:int64 unsigned:int64 sparse:int64 list:list<int64>", 300, func(id int64) string {
		sparse := "null"
		if id%3 > 0 {
			sparse = fmt.Sprint(signed(id))
		}
		return fmt.Sprintf("%d %d %d %s [%[2]d,null,%[1]d]", id, signed(id), math.MaxUint32-spread(id), sparse)
	})
	outgrown := computedRows("v:int64", 600, func(id int64) string {
		if id < 200 {
			return fmt.Sprint(id % 2)
		}
		return fmt.Sprint(signed(id))
	})
	large := computedRows("v:string", 3, func(id int64) string { return fmt.Sprintf(`"%d%s"`, id, strings.Repeat("x", 300_000*int(id))) })
	play(t, []scenario{
		{name: "Hadoop LZ4", files: writtenBy(t, "spark-lz4"), expect: spark},
		{name: "Hadoop LZ4 frame of several blocks", files: writtenBy(t, "spark-lz4-large-page"), expect: large},
		{name: "version 2 page of nulls", files: writtenBy(t, "spark-v2-null-column"), expect: spark},
		{name: "deltas of 33 bits", files: writtenBy(t, "duckdb-v2-int32"), expect: "user_id:int64 bucket:int64 / [1 900000000] / [2 -800000000] / [3 1600000000] / [4 -1200000000] / [5 1900000000]"},
		{name: "deltas unsigned, with nulls and in lists", files: writtenBy(t, "duckdb-v2-deltas"), expect: deltas},
		{name: "deltas that wrap, after a dictionary", files: writtenBy(t, "spark-v2-outgrown"), expect: outgrown},
	})
}

func TestDamagedParquetFromSparkAndDuckDBIsBadInput(t *testing.T) {
	for name, rows := range map[string]int{"spark-lz4": 2, "duckdb-v2-int32": 5} {
		files := writtenBy(t, name)
		s := sourceOf(t, files, spec.Source{}, spec.Covers{})
		for i := range len(files["u.parquet"]) {
			damaged := []byte(files["u.parquet"])
			damaged[i] ^= 0x46
			tree{"u.parquet": string(damaged)}.write(t, s.spec.Root)
			got, err := load(t, s, source.Want{})
			unexplained := err != nil && fault.KindOf(err) == ""
			miscounted := err == nil && len(got.rows)+len(got.rejects) != rows
			if unexplained || miscounted {
				t.Errorf("damage at byte %d of %s gave %v, %v", i, name, got, err)
			}
		}
	}
}

func TestParquetPageThatClaimsGigabytesAllocatesNone(t *testing.T) {
	const magic = len("PAR1")
	var rows []struct{ V int64 }
	for i := range int64(100) {
		rows = append(rows, struct{ V int64 }{i})
	}
	whole := []byte(parquetOf(t, rows, parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1)))
	protocol := new(thrift.CompactProtocol)
	for complaint, damage := range map[string]func(*parquetformat.PageHeader, []byte){
		"does not end within its column":             func(h *parquetformat.PageHeader, _ []byte) { h.CompressedPageSize = math.MaxInt32 },
		"claims more bytes":                          func(h *parquetformat.PageHeader, _ []byte) { h.UncompressedPageSize = math.MaxInt32 },
		"claims more values":                         func(h *parquetformat.PageHeader, _ []byte) { h.DataPageHeader.V.NumValues = math.MaxInt32 },
		"expands to more bytes than its header says": func(_ *parquetformat.PageHeader, page []byte) { binary.PutUvarint(page, math.MaxInt32) },
	} {
		var header parquetformat.PageHeader
		reader := protocol.NewReaderFromBytes(whole[magic:])
		must(t, thrift.NewDecoder(reader).Decode(&header))
		rest := bytes.Clone(whole[magic+reader.BytesRead():])
		page := rest[:header.CompressedPageSize]
		damage(&header, page)
		header.CRC = int32(crc32.ChecksumIEEE(page))
		encoded, err := thrift.Marshal(protocol, &header)
		must(t, err)
		s := sourceOf(t, tree{"u.parquet": string(slices.Concat(whole[:magic], encoded, rest))}, spec.Source{}, spec.Covers{})

		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err = load(t, s, source.Want{})
		runtime.ReadMemStats(&after)
		checkFault(t, err, fault.BadInput, complaint)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 256<<20 {
			t.Errorf("a page that %s took %d bytes", complaint, allocated)
		}
	}
}
