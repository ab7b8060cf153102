package parquet

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

const plainDictionary = format.PlainDictionary //nolint:staticcheck // Parquet deprecates it, but many writers still use it.

// largePage is the most that a page is expanded to in memory. Tests lower it.
var largePage int64 = 8 << 20

const (
	// The columns whose values have wideValue bytes on average share widePages between them.
	wideValue = 256
	widePages = 32 << 20
)

// pageLimits returns, for each column of a row group, the size past which its pages are spilled.
func pageLimits(group *format.RowGroup) func(column int) int64 {
	isWide := func(column int) bool {
		metadata := &group.Columns[column].MetaData
		return metadata.TotalUncompressedSize/max(metadata.NumValues, 1) >= wideValue
	}
	var wide int64
	for column := range group.Columns {
		if isWide(column) {
			wide++
		}
	}
	return func(column int) int64 {
		if isWide(column) {
			return min(largePage, widePages/wide)
		}
		return largePage
	}
}

// canSpill reports whether spilledPages knows the chunk's codec and encodings, as it does those that common writers use by default.
func canSpill(metadata *format.ColumnMetaData) bool {
	known := []format.Encoding{format.Plain, plainDictionary, format.RLEDictionary, format.RLE, format.BitPacked}
	unknown := slices.ContainsFunc(metadata.Encoding, func(e format.Encoding) bool { return !slices.Contains(known, e) })
	return !unknown && metadata.Type != format.Boolean && streamers[metadata.Codec] != nil
}

// isLarge reports whether a page takes more than limit bytes once it is decoded.
// A dictionary of narrow values never counts, as it would be slow to look them up in a file.
func isLarge(header *format.PageHeader, limit int64) bool {
	size := int64(header.UncompressedPageSize)
	if header.Type == format.DictionaryPage {
		return size > limit && size/max(int64(header.DictionaryPageHeader.V.NumValues), 1) >= wideValue
	}
	const indexBytes = 4
	return max(size, indexBytes*int64(entriesOf(header))) > limit
}

func entriesOf(header *format.PageHeader) int {
	return int(max(header.DataPageHeader.V.NumValues, header.DataPageHeaderV2.V.NumValues))
}

// spilledPages expands each page into a temporary file, and gives it out in small pieces. The library
// holds a page several times over, and writers put hundreds of large values into one.
type spilledPages struct {
	// rest is what remains to be read of whole.
	whole, rest chunk
	leaf        *parquet.Column
	// width is that of a value, or 0 if each comes after its length.
	width      int
	pieceBytes int

	page scratch
	// unread counts the page's entries whose levels have not been read.
	unread                         int
	repetitionRuns, definitionRuns runs
	values                         *bufio.Reader
	// indexed says that values are indexes, which indexRuns reads.
	indexed    bool
	indexRuns  runs
	dictionary *dictionary

	// The entries from given to ahead have had their levels read, and not their values.
	repetitions, definitions []byte
	given, ahead             int
	data                     []byte
	offsets                  []uint32
}

func newSpilledPages(whole, rest chunk, leaf *parquet.Column) *spilledPages {
	widths := map[parquet.Kind]int{
		parquet.Int32: 4, parquet.Float: 4, parquet.Int64: 8, parquet.Double: 8, parquet.Int96: 12,
		parquet.FixedLenByteArray: leaf.Type().Length(),
	}
	return &spilledPages{whole: whole, rest: rest, leaf: leaf, width: widths[leaf.Type().Kind()], pieceBytes: int(max(rest.spillOver/8, 1))}
}

// next returns a piece that lasts until the next call, or io.EOF.
func (s *spilledPages) next() (page, error) {
	for s.given == s.ahead {
		read := s.readLevels
		if s.unread == 0 {
			read = s.openPage
		}
		if err := read(); err != nil {
			return page{}, err
		}
	}
	first := s.given
	s.data, s.offsets = s.data[:0], append(s.offsets[:0], 0)
	if err := s.readValues(); err != nil {
		return page{}, err
	}
	piece := page{size: s.given - first, data: s.leaf.Type().NewValues(slices.Clip(s.data), slices.Clip(s.offsets))}
	if s.leaf.MaxRepetitionLevel() > 0 {
		piece.repetitions = s.repetitions[first:s.given]
	}
	if s.leaf.MaxDefinitionLevel() > 0 {
		piece.definitions = s.definitions[first:s.given]
	}
	return piece, nil
}

func (s *spilledPages) openPage() error {
	if s.rest.next >= s.rest.end {
		return io.EOF
	}
	header, err := s.rest.passPage(nil)
	if err != nil || header.Type == format.DictionaryPage {
		return err
	}
	if !header.DataPageHeader.Valid && !header.DataPageHeaderV2.Valid {
		return fmt.Errorf("a page is of the type %s", header.Type)
	}
	if err := s.page.expand(&s.rest, &header); err != nil {
		return err
	}
	start, err := s.openLevels(&header)
	if err != nil {
		return err
	}
	s.unread = entriesOf(&header)
	s.values = bufio.NewReaderSize(s.page.section(start, s.page.size), min(s.pieceBytes, readBufferBytes))
	switch coding := max(header.DataPageHeader.V.Encoding, header.DataPageHeaderV2.V.Encoding); coding {
	case format.Plain:
		s.indexed = false
	case plainDictionary, format.RLEDictionary:
		width, _ := s.values.ReadByte() // a page of nulls may have none
		s.indexed, s.indexRuns = true, runs{in: s.values, width: int(width)}
		if width > 32 {
			return fmt.Errorf("a page has indexes of %d bits", width)
		}
	default:
		return fmt.Errorf("a page has the encoding %s, which the footer does not list", coding)
	}
	return nil
}

// openLevels returns where the values start.
func (s *spilledPages) openLevels(header *format.PageHeader) (at int64, _ error) {
	v1, v2 := header.DataPageHeader.V, header.DataPageHeaderV2.V
	for _, levels := range []struct {
		into   *runs
		most   int
		coding format.Encoding
		length int64
	}{
		{&s.repetitionRuns, s.leaf.MaxRepetitionLevel(), v1.RepetitionLevelEncoding, int64(v2.RepetitionLevelsByteLength)},
		{&s.definitionRuns, s.leaf.MaxDefinitionLevel(), v1.DefinitionLevelEncoding, int64(v2.DefinitionLevelsByteLength)},
	} {
		if header.DataPageHeader.Valid && levels.most > 0 {
			length, err := readLength(s.page.section(at, lengthBytes))
			if err != nil || levels.coding != format.RLE {
				return 0, errors.New("the levels of a page are not in runs")
			}
			at, levels.length = at+lengthBytes, length
		}
		if levels.length < 0 {
			return 0, errShortPage
		}
		*levels.into = runs{in: bufio.NewReader(s.page.section(at, levels.length)), width: bits.Len(uint(levels.most))}
		at += levels.length
	}
	return at, nil
}

func (s *spilledPages) readLevels() error {
	n := min(s.unread, max(1, s.pieceBytes/max(s.width, 8)))
	s.unread, s.given, s.ahead = s.unread-n, 0, n
	s.repetitions = slices.Grow(s.repetitions[:0], n)[:n]
	s.definitions = slices.Grow(s.definitions[:0], n)[:n]
	if err := readRuns(&s.repetitionRuns, s.repetitions); err != nil {
		return err
	}
	return readRuns(&s.definitionRuns, s.definitions)
}

// readValues reads those of the next entries, until the piece is full.
func (s *spilledPages) readValues() error {
	present := byte(s.leaf.MaxDefinitionLevel())
	if s.width > 0 && !s.indexed {
		count := bytes.Count(s.definitions[s.given:s.ahead], []byte{present})
		s.given = s.ahead
		return s.add(s.values, int64(count*s.width))
	}
	for ; s.given < s.ahead && len(s.data) < s.pieceBytes; s.given++ {
		if s.definitions[s.given] != present {
			continue
		}
		if err := s.readValue(); err != nil {
			return err
		}
		s.offsets = append(s.offsets, uint32(len(s.data)))
	}
	return nil
}

func (s *spilledPages) readValue() error {
	if s.indexed {
		return s.lookUp()
	}
	prefix, err := s.values.Peek(lengthBytes)
	if err != nil {
		return errShortPage
	}
	length := int64(binary.LittleEndian.Uint32(prefix))
	_, _ = s.values.Discard(lengthBytes) // they are buffered
	return s.add(s.values, length)
}

func (s *spilledPages) add(from io.Reader, length int64) error {
	if length > s.page.size {
		return errShortPage
	}
	room, err := s.grow(length)
	if err != nil {
		return err
	}
	if _, err := io.ReadFull(from, room); err != nil {
		return errShortPage
	}
	return nil
}

func (s *spilledPages) lookUp() (err error) {
	if s.dictionary == nil {
		if s.dictionary, err = openDictionary(s.whole, s.width); err != nil {
			return err
		}
	}
	var index [1]uint32
	if err := readRuns(&s.indexRuns, index[:]); err != nil {
		return err
	}
	start, length, err := s.dictionary.find(index[0])
	if err != nil {
		return err
	}
	room, err := s.grow(length)
	if err != nil || length == 0 {
		return err
	}
	if n, _ := s.dictionary.ReadAt(room, start); n < len(room) {
		return errShortPage
	}
	return nil
}

// grow returns room for more of the piece's values.
func (s *spilledPages) grow(length int64) ([]byte, error) {
	if length > maxPageBytes {
		return nil, fmt.Errorf("a value has %d bytes", length)
	}
	start := len(s.data)
	s.data = slices.Grow(s.data, int(length))[:start+int(length)]
	return s.data[start:], nil
}

func (s *spilledPages) close() {
	s.page.close()
	if s.dictionary != nil {
		s.dictionary.page.close()
	}
}
