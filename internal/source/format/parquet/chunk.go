package parquet

import (
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"feeder/internal/fault"
	"feeder/internal/source/format/table"
)

// A page may claim this much even if the footer says that its whole chunk is smaller.
const (
	trustedBytes  = 64 << 20
	trustedValues = 1 << 20
)

// No page that is expanded in memory may have more, whatever the footer says.
const (
	maxPageBytes  = 512 << 20
	maxPageValues = 128 << 20
)

// chunk is the bytes of one column in one row group. As they are read in order, it checks
// each page's header against the footer, since the library allocates whatever a header says.
type chunk struct {
	file     *table.File
	metadata *format.ColumnMetaData
	// next is the offset of the first header that has not been checked.
	next, end int64
	// spillOver, unless it is 0, is the size past which a page is for spilledPages. ReadAt ends at the first such page.
	spillOver int64
}

func newChunk(file *table.File, metadata *format.ColumnMetaData) chunk {
	start := metadata.DataPageOffset
	if metadata.DictionaryPageOffset != 0 {
		start = metadata.DictionaryPageOffset
	}
	return chunk{file: file, metadata: metadata, next: start, end: min(start+metadata.TotalCompressedSize, file.Size)}
}

// ReadAt implements io.ReaderAt, with the offsets of the file.
func (c *chunk) ReadAt(p []byte, offset int64) (int, error) {
	if offset >= c.end {
		return 0, io.EOF
	}
	n, err := c.file.ReadAt(p[:min(int64(len(p)), c.end-offset)], offset)
	for offset <= c.next && c.next < offset+int64(n) {
		start := c.next
		header, err := c.passPage(p[start-offset : n])
		if err != nil {
			return 0, err
		}
		if c.spills(&header) {
			c.next, c.end, n = start, start, int(start-offset)
		}
	}
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

// passPage checks the next header and moves past its page. Ahead is what has been read from there on, if anything.
func (c *chunk) passPage(ahead []byte) (format.PageHeader, error) {
	header, length, err := c.readHeader(ahead)
	if err != nil {
		return header, fmt.Errorf("the page header at byte %d: %s", c.next, err.Error())
	}
	pageEnd := c.next + int64(length) + int64(header.CompressedPageSize)
	values := max(header.DataPageHeader.V.NumValues, header.DataPageHeaderV2.V.NumValues, header.DictionaryPageHeader.V.NumValues)
	switch {
	case int64(header.UncompressedPageSize) > max(c.metadata.TotalUncompressedSize, trustedBytes):
		return header, fmt.Errorf("the page at byte %d claims more bytes than its column has", c.next)
	case int64(values) > max(c.metadata.NumValues, trustedValues):
		return header, fmt.Errorf("the page at byte %d claims more values than its column has", c.next)
	case header.CompressedPageSize < 0 || pageEnd > c.end:
		return header, fmt.Errorf("the page at byte %d does not end within its column", c.next)
	case !c.spills(&header) && max(header.UncompressedPageSize, header.CompressedPageSize) > maxPageBytes:
		return header, c.tooLarge(fmt.Sprintf("%d MiB", maxPageBytes>>20))
	case !c.spills(&header) && values > maxPageValues:
		return header, c.tooLarge(fmt.Sprintf("%d values", maxPageValues))
	}
	c.next = pageEnd
	return header, nil
}

func (c *chunk) spills(header *format.PageHeader) bool {
	return c.spillOver > 0 && isLarge(header, c.spillOver)
}

func (c *chunk) tooLarge(limit string) error {
	return fault.BadInput.Errorf("the page at byte %d of %s holds more than %s; write the file with smaller pages or row groups, "+
		"as with write_batch_size or row_group_size in pyarrow", c.next, c.file.Name, limit)
}

// readHeader reads more until the header is whole, since nothing says how long it is.
func (c *chunk) readHeader(ahead []byte) (format.PageHeader, int, error) {
	const firstRead = 1 << 10
	limit := int(min(c.end-c.next, trustedBytes))
	for {
		var header format.PageHeader
		reader := new(thrift.CompactProtocol).NewReaderFromBytes(ahead)
		err := thrift.NewDecoder(reader).Decode(&header)
		if err == nil || len(ahead) >= limit {
			return header, reader.BytesRead(), err
		}
		ahead = make([]byte, min(max(4*len(ahead), firstRead), limit))
		if n, err := c.file.ReadAt(ahead, c.next); n < len(ahead) {
			return header, 0, err
		}
	}
}
