package parquet

import (
	"bufio"
	"math"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go/format"

	"feeder/internal/record"
)

// stagedBytes is shared by the staged columns for their blocks, and again for their buffers.
const stagedBytes = 4 << 20

// Tests lower these.
var (
	// sampleRows are staged by themselves at the start of an input, since a preview or a sample reads no further.
	sampleRows int64 = 10_000
	// stagingTurn is how long staging goes on before the reader's caller can report progress, or stop.
	stagingTurn = 250 * time.Millisecond
)

// staging decodes a row group into one temporary file, a column at a time, so that only one column's pages are in memory.
type staging struct {
	open func(column int) (cells, error)
	// The file is to have the rows from to to-1, of the group's rows.
	from, to, rows int64
	file           scratch
	out            *bufio.Writer
	staged         []*stagedCells
	// share is each column's part of stagedBytes.
	share int

	// column is the first that is not yet in the file. Unless source is nil, it has been read up to the row at.
	column    int
	source    cells
	at, start int64
	step      int

	values   [maxStep]record.Value
	verdicts [maxStep]verdict
	block    []byte
}

func newStaging(schema record.Schema, rows int64, sampled bool, open func(column int) (cells, error)) *staging {
	s := &staging{open: open, to: rows, rows: rows, file: scratch{limit: math.MaxInt64}, share: stagedBytes / len(schema)}
	if sampled {
		s.to = min(rows, sampleRows)
	}
	s.out = bufio.NewWriterSize(&s.file, 2*readBufferBytes)
	blocks := map[record.Type]record.Schema{}
	for _, c := range schema {
		if blocks[c.Type] == nil {
			blocks[c.Type] = slices.Repeat(record.Schema{{Type: c.Type}}, maxStep)
		}
		s.staged = append(s.staged, newStagedCells(blocks[c.Type], min(s.share, readBufferBytes)))
	}
	return s
}

// prepare returns how many of the rows that are left can be read, which is none if it needs another turn.
// An error is that of s.column.
func (s *staging) prepare(left int64) (int64, error) {
	next := s.rows - left
	if next == s.to {
		s.from, s.to, s.column, s.file.size = next, s.rows, 0, 0
	}
	for began := time.Now(); s.column < len(s.staged); {
		if err := s.proceed(); err != nil || time.Since(began) >= stagingTurn {
			return 0, err
		}
	}
	return s.to - next, nil
}

func (s *staging) proceed() (err error) {
	switch {
	case s.source == nil:
		source, err := s.open(s.column)
		if err == nil {
			s.source, s.at, s.start, s.step = source, 0, s.file.size, 1
		}
		return err
	case s.at < s.from:
		_, err = s.decode(s.from)
		return err
	case s.at < s.to:
		return s.addBlock()
	}
	return s.endColumn()
}

// decode reads some of the rows before end, and returns how many.
func (s *staging) decode(end int64) (int, error) {
	// Blocks end at the same rows in every column where they can, since a reader's step ends with the first of them.
	n, err := s.source.fit(int(min(int64(s.step), maxStep-s.at%maxStep, end-s.at)), s.share)
	if err != nil {
		return 0, err
	}
	rows := s.verdicts[:n]
	clear(rows)
	clear(s.values[:])
	if err := s.source.read(s.values[:], 1, rows); err != nil {
		return 0, err
	}
	largest := 1
	for i := range rows {
		largest = max(largest, rows[i].size)
	}
	s.at, s.step = s.at+int64(n), max(1, min(maxStep, 2*s.step, s.share/largest))
	return n, nil
}

func (s *staging) addBlock() error {
	n, err := s.decode(s.to)
	if err != nil {
		return err
	}
	s.block = appendBlock(s.block[:0], s.values[:n], s.verdicts[:n])
	_, err = s.out.Write(s.block)
	return err
}

func (s *staging) endColumn() error {
	if s.to == s.rows {
		if err := drained(s.source); err != nil {
			return err
		}
	}
	if err := s.out.Flush(); err != nil {
		return err
	}
	s.staged[s.column].in.Reset(s.file.section(s.start, s.file.size))
	s.source.close()
	s.source, s.block = nil, nil
	s.column++
	return nil
}

func (s *staging) close() {
	if s.source != nil {
		s.source.close()
	}
	s.file.close()
}

// heldPages is the most that a row group's columns may hold between them, to be read side by side. Tests lower it.
var heldPages int64 = 48 << 20

// heldBy estimates the memory that reading a chunk takes, of which its pages have at most limit.
func heldBy(chunk *format.ColumnMetaData, limit int64) int64 {
	var dictionary, pages int64
	if stored := chunk.DataPageOffset - chunk.DictionaryPageOffset; chunk.DictionaryPageOffset > 0 && stored > 0 {
		share := min(1, float64(stored)/float64(max(chunk.TotalCompressedSize, 1)))
		dictionary = int64(share * float64(chunk.TotalUncompressedSize))
	}
	// The writers that do not count their pages put a whole chunk into one.
	for _, stats := range chunk.EncodingStats {
		if stats.PageType != format.DictionaryPage {
			pages += int64(stats.Count)
		}
	}
	// However tightly it is stored, an entry is decoded to a level and at least an index.
	const levelBytes, indexBytes = 1, 4
	decoded := max(chunk.TotalUncompressedSize-dictionary, indexBytes*chunk.NumValues) + levelBytes*chunk.NumValues
	return min(dictionary+decoded/max(pages, 1), limit) + min(chunk.TotalCompressedSize, readBufferBytes)
}

// held estimates the memory that reading the schema's columns side by side takes.
func (r *reader) held(l *layout) (total int64) {
	chunks := l.footer.Metadata().RowGroups[r.group].Columns
	for _, c := range r.schema {
		e, ok := l.find(c.Name)
		if !ok || e.refusal != nil || e.rows != nil {
			continue
		}
		fields := e.parts
		if fields == nil {
			fields = []field{e.field}
		}
		for _, f := range fields {
			total += heldBy(&chunks[f.leaf.Index()].MetaData, r.spillOver(f.leaf.Index()))
		}
	}
	return total
}
