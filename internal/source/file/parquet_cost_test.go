package file

import (
	"bytes"
	"context"
	"encoding/binary"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	metadata "github.com/parquet-go/parquet-go/format"

	"feeder/internal/blob"
	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
	"feeder/internal/spec"
)

// meteredStore counts the bytes that are read.
type meteredStore struct {
	blob.Local
	read atomic.Int64
}

func (s *meteredStore) Open(ctx context.Context, path string) (blob.File, error) {
	file, err := s.Local.Open(ctx, path)
	return meteredFile{file, &s.read}, err
}

type meteredFile struct {
	blob.File
	read *atomic.Int64
}

func (f meteredFile) ReadAt(p []byte, offset int64) (int, error) {
	f.read.Add(int64(len(p)))
	return f.File.ReadAt(p, offset)
}

func TestRowGroupsShareOneReadOfTheFooter(t *testing.T) {
	const groups = 100
	content := parquetOf(t, numbered(groups), parquet.MaxRowsPerRowGroup(1))
	s, store := sourceOf(t, tree{"u.parquet": content}, spec.Source{}, spec.Covers{}), &meteredStore{}
	s.Files.Store = store
	check := func(how string, rows int) {
		t.Helper()
		if read := store.read.Swap(0); rows != groups || read > 3*int64(len(content)) {
			t.Errorf("%s gave %d rows, and read %d bytes of a file of %d", how, rows, read, len(content))
		}
	}
	plan, err := planOf(t, s, byID)
	must(t, err)
	rows := 0
	for batch, err := range source.Batches(t.Context(), s, plan, 0, len(plan.Shards)) {
		must(t, err)
		rows += len(batch.Rows)
	}
	check("a load", rows)

	feed := NewFeed(s)
	pages, err := pagesOf(t, feed, headOf(t, feed, source.HeadRequest{}), nil)
	must(t, err)
	rows = 0
	for _, page := range pages {
		rows += len(page.records)
	}
	check("a sync", rows)
}

func TestTasksThatReadOneFileShareItsFooter(t *testing.T) {
	const tasks = 20
	content := parquetOf(t, numbered(300), parquet.MaxRowsPerRowGroup(1))
	s, store := sourceOf(t, tree{"u.parquet": content}, spec.Source{}, spec.Covers{}), &meteredStore{}
	s.Files.Store = store
	plan, err := planOf(t, s, byID)
	must(t, err)
	store.read.Store(0)
	openers := make([]source.Opener, tasks)
	for i := range openers {
		openers[i], err = s.Opener(plan)
		must(t, err)
		reader, err := openers[i](t.Context(), i)
		must(t, err)
		must(t, reader.Close())
	}
	runtime.KeepAlive(openers)
	if read := store.read.Load(); read > 2*int64(len(content)) {
		t.Errorf("%d tasks read %d bytes of a file of %d", tasks, read, len(content))
	}
}

func TestAKeptFooterDoesNotHideAChange(t *testing.T) {
	s := sourceOf(t, tree{"u.parquet": parquetOf(t, numbered(2), parquet.MaxRowsPerRowGroup(1))}, spec.Source{}, spec.Covers{})
	plan, err := planOf(t, s, byID)
	must(t, err)
	open, err := s.Opener(plan)
	must(t, err)
	first, err := open(t.Context(), 0)
	must(t, err)
	must(t, first.Close())
	tree{"u.parquet": parquetOf(t, numbered(3), parquet.MaxRowsPerRowGroup(1))}.write(t, s.spec.Root)
	_, err = open(t.Context(), 1)
	checkFault(t, err, fault.BadInput, "u.parquet changed during the run")
}

func TestLargeRowsAfterSmallOnesMakeShortBatches(t *testing.T) {
	type row struct {
		Plain string   `parquet:"plain,plain"`
		Coded string   `parquet:"coded,dict"`
		List  []string `parquet:"list,list"`
	}
	large := strings.Repeat("x", 1<<20)
	for name, fat := range map[string]row{"plain": {Plain: large}, "dictionary": {Coded: large}, "list": {List: []string{"a", large}}} {
		rows := slices.Concat(make([]row, 127), slices.Repeat([]row{fat}, 24))
		s := sourceOf(t, tree{"u.parquet": parquetOf(t, rows, parquet.Compression(&parquet.Snappy))}, spec.Source{}, spec.Covers{})
		plan, err := planOf(t, s, source.Want{})
		must(t, err)
		read := 0
		must(t, eachBatch(t, s, plan, 0, func(batch *source.Batch) {
			size := 0
			for _, row := range batch.Rows {
				size += row.Size()
			}
			read += len(batch.Rows)
			if size > table.BatchBytes+table.MaxRecordBytes {
				t.Errorf("%s: a batch has %d bytes", name, size)
			}
		}))
		if read != len(rows) {
			t.Errorf("%s: read %d of %d rows", name, read, len(rows))
		}
	}
}

// misstated returns a file of one page, whose header says what edit makes it say. The footer agrees.
func misstated(t *testing.T, text string, codec compress.Codec, edit func(*metadata.PageHeader)) tree {
	t.Helper()
	type row struct {
		V string `parquet:"v,plain"`
	}
	const magic = "PAR1"
	whole := []byte(parquetOf(t, []row{{text}}, parquet.Compression(codec), parquet.DataPageVersion(1), parquet.SkipPageBounds("v")))
	file, err := parquet.OpenFile(bytes.NewReader(whole), int64(len(whole)))
	must(t, err)
	var header metadata.PageHeader
	protocol := new(thrift.CompactProtocol)
	reader := protocol.NewReaderFromBytes(whole[len(magic):])
	must(t, thrift.NewDecoder(reader).Decode(&header))
	page := whole[len(magic)+reader.BytesRead():][:header.CompressedPageSize]
	header.DataPageHeader.V.Statistics = metadata.Statistics{}
	edit(&header)
	head, err := thrift.Marshal(protocol, &header)
	must(t, err)
	chunk := &file.Metadata().RowGroups[0].Columns[0].MetaData
	chunk.Statistics = metadata.Statistics{}
	chunk.TotalCompressedSize = int64(len(head) + len(page))
	chunk.TotalUncompressedSize = int64(len(head)) + int64(header.UncompressedPageSize)
	chunk.NumValues = int64(header.DataPageHeader.V.NumValues)
	footer, err := thrift.Marshal(protocol, file.Metadata())
	must(t, err)
	length := binary.LittleEndian.AppendUint32(nil, uint32(len(footer)))
	return tree{"u.parquet": magic + string(slices.Concat(head, page, footer, length)) + magic}
}

func checkCheapRefusal(t *testing.T, files tree, text string) {
	t.Helper()
	s := sourceOf(t, files, spec.Source{}, spec.Covers{})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := load(t, s, source.Want{})
	runtime.ReadMemStats(&after)
	checkFault(t, err, fault.BadInput, text)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 15<<20 {
		t.Errorf("the refusal took %d bytes", allocated)
	}
}

func TestAPagePastTheLimitIsRefusedUnread(t *testing.T) {
	long := misstated(t, "a", &parquet.Lz4Raw, func(h *metadata.PageHeader) { h.UncompressedPageSize = 512<<20 + 1 })
	checkCheapRefusal(t, long, "the page at byte 4 of u.parquet holds more than 512 MiB; write the file with smaller pages")
	crowded := misstated(t, "a", &parquet.Lz4Raw, func(h *metadata.PageHeader) { h.DataPageHeader.V.NumValues = 128<<20 + 1 })
	checkCheapRefusal(t, crowded, "holds more than 134217728 values")
}

func TestAPageExpandsNoFurtherThanItsHeaderSays(t *testing.T) {
	text := strings.Repeat("x", 256<<10)
	for _, codec := range []compress.Codec{&parquet.Snappy, &parquet.Zstd, &parquet.Gzip, &parquet.Brotli, &parquet.Lz4Raw} {
		t.Run(codec.String(), func(t *testing.T) {
			files := misstated(t, text, codec, func(h *metadata.PageHeader) { h.UncompressedPageSize = 100 })
			checkCheapRefusal(t, files, "u.parquet is cut short or damaged")
		})
	}
}
