package text

import (
	"encoding/binary"
	"encoding/csv"
	"errors"
	"io"
	"math/bits"
	"strings"
	"unicode/utf8"

	"feeder/internal/source/file/table"
)

// splitter cuts delimited text into records. A line with no quoted field is cut in
// place, which is most lines and allocates nothing. encoding/csv reads the others.
type splitter struct {
	layout
	lines *lines
	// skim leaves fields empty for a line that is plainly one record, for a caller that only counts.
	// Without skimPoints, a line with a point in it is still cut.
	skim, skimPoints bool

	feed   feed
	quoted *csv.Reader

	// The record last read.
	line      int64
	raw       string
	fields    []string
	misquoted bool
}

func newSplitter(l *lines, found layout) *splitter {
	s := &splitter{layout: found, lines: l, feed: feed{lines: l}}
	s.quoted = found.newCSVReader(&s.feed)
	s.quoted.ReuseRecord = true
	return s
}

func (l layout) newCSVReader(r io.Reader) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma, _ = utf8.DecodeRuneInString(l.Separator)
	reader.FieldsPerRecord, reader.TrimLeadingSpace = -1, l.Padded
	return reader
}

// next moves to the next record that has something in it, or returns io.EOF.
func (s *splitter) next() error {
	for {
		line, err := s.lines.next()
		if err != nil {
			return err
		}
		s.line, s.raw, s.misquoted = s.lines.number, line, false
		switch {
		case s.hasQuotedField(line):
			if err := s.readQuoted(line); err != nil {
				return err
			}
		case s.skim && !s.lines.unterminated && line != "" && line[0] > ' ' && line[0] < utf8.RuneSelf && line[0] != s.Separator[0] &&
			(s.skimPoints || !strings.Contains(line, ".")):
			s.fields = s.fields[:0]
			return nil
		default:
			s.cut(line)
			s.unpad()
		}
		if s.misquoted || !blank(s.fields) {
			return s.checkLoss()
		}
	}
}

// checkLoss fails the file for a bad record that stands for more rows than itself.
func (s *splitter) checkLoss() error {
	switch {
	case (s.misquoted || len(s.fields) > len(s.Header)) && strings.Contains(s.raw, "\r"):
		return s.lines.bareCR(s.line)
	case s.lines.unterminated && !s.misquoted && len(s.fields) < len(s.Header):
		return s.lines.errorf(s.line, "the file ends after %d of %d fields, so it was cut short", len(s.fields), len(s.Header))
	}
	return nil
}

func (s *splitter) cut(line string) {
	if len(s.Separator) > 1 {
		s.fields = strings.Split(line, s.Separator)
		return
	}
	fields := s.fields[:0]
	// Fields are too short for IndexByte to pay, so test eight bytes at a time.
	const ones, low = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	start, i, separator := 0, 0, s.Separator[0]
	for ; i+8 <= len(line); i += 8 {
		word := binary.LittleEndian.Uint64([]byte(line[i:i+8])) ^ ones*uint64(separator)
		for hits := ^(word&low + low | word | low); hits != 0; hits &= hits - 1 {
			end := i + bits.TrailingZeros64(hits)/8
			fields = append(fields, line[start:end])
			start = end + 1
		}
	}
	for ; i < len(line); i++ {
		if line[i] == separator {
			fields = append(fields, line[start:i])
			start = i + 1
		}
	}
	fields = append(fields, line[start:])
	s.fields = fields
}

func (s *splitter) unpad() {
	for i := 1; s.Padded && i < len(s.fields); i++ {
		s.fields[i] = strings.TrimLeft(s.fields[i], " ")
	}
}

// readQuoted fails the file where a bad quote may have taken in other rows, since one reject would hide them.
func (s *splitter) readQuoted(line string) error {
	s.feed.start(line)
	fields, err := s.quoted.Read()
	_, s.misquoted = errors.AsType[*csv.ParseError](err)
	if s.feed.err != nil {
		return s.feed.err
	}
	if s.lines.number > s.line {
		s.raw = strings.Join(s.feed.taken, "\n")
	}
	switch {
	case s.feed.unclosed:
		return s.lines.errorf(s.line, "a quote opens and is never closed, so the file is cut short or the quote is stray")
	case s.lines.number > s.line && (s.misquoted || len(fields) != len(s.Header) || s.linesAreRows()):
		return s.lines.errorf(s.line, `a quote opens and runs to line %d, taking in the rows between; a quote within a field is written "" and the field is quoted`, s.lines.number)
	}
	s.fields = append(s.fields[:0], fields...)
	return nil
}

// linesAreRows catches TSV that was written without quoting and has two stray quotes
// in one column. Commas occur in prose too often for the same test.
func (s *splitter) linesAreRows() bool {
	if s.Separator != "\t" || len(s.Header) < 2 {
		return false
	}
	for _, line := range s.feed.taken {
		if strings.Count(line, "\t") != len(s.Header)-1 {
			return false
		}
	}
	return true
}

// hasQuotedField takes a quote that does not start a field, as in 5" disk, for text.
func (l layout) hasQuotedField(line string) bool {
	for from := 0; l.Separator != hiveSeparator; from++ {
		i := strings.IndexByte(line[from:], '"')
		if i < 0 {
			return false
		}
		if from += i; from == 0 || strings.HasSuffix(line[:from], l.Separator) || l.Padded && strings.HasSuffix(strings.TrimRight(line[:from], " "), l.Separator) {
			return true
		}
	}
	return false
}

func blank(fields []string) bool {
	for _, field := range fields {
		if field != "" && (field[0] > ' ' || strings.TrimSpace(field) != "") {
			return false
		}
	}
	return true
}

// feed hands encoding/csv one line at a time, so that it never reads past its record.
type feed struct {
	lines *lines

	taken    []string
	size     int
	rest     string
	inLine   bool
	unclosed bool
	err      error
}

func (f *feed) start(line string) {
	f.taken, f.size = append(f.taken[:0], line), len(line)
	f.rest, f.inLine = line, true
}

func (f *feed) Read(p []byte) (int, error) {
	if !f.inLine {
		line, err := f.lines.next()
		f.size += len(line) + 1
		if f.unclosed = errors.Is(err, io.EOF) || f.size > table.MaxRecordBytes; f.unclosed {
			return 0, io.EOF
		}
		if f.err = err; err != nil {
			return 0, err
		}
		f.taken, f.rest, f.inLine = append(f.taken, line), line, true
	}
	n := copy(p, f.rest)
	f.rest = f.rest[n:]
	if n < len(p) {
		p[n], f.inLine = '\n', false
		n++
	}
	return n, nil
}
