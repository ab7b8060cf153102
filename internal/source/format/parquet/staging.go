package parquet

import (
	"bufio"
	"math"
	"slices"
	"time"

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
