package text

import (
	"encoding/csv"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"feeder/internal/source/file/table"
)

// splitter cuts delimited text into records. A line with no quoted field is cut in
// place, which is most lines and allocates nothing. encoding/csv reads the others.
type splitter struct {
	lines     *lines
	separator string
	// width is the number of fields in the header.
	width int

	feed   feed
	quoted *csv.Reader

	// The record last read.
	line      int64
	raw       string
	fields    []string
	misquoted bool
}

func newSplitter(l *lines, separator string, width int) *splitter {
	s := &splitter{lines: l, separator: separator, width: width, feed: feed{lines: l}}
	s.quoted = newCSVReader(&s.feed, separator)
	s.quoted.ReuseRecord = true
	return s
}

func newCSVReader(r io.Reader, separator string) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma, _ = utf8.DecodeRuneInString(separator)
	reader.FieldsPerRecord = -1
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
		s.cut(line)
		if strings.IndexByte(line, '"') >= 0 && anyQuoted(s.fields) {
			if err := s.readQuoted(line); err != nil {
				return err
			}
		}
		if !s.misquoted && blank(s.fields) {
			continue
		}
		if s.lines.unterminated && !s.misquoted && len(s.fields) < s.width {
			return s.lines.errorf(s.line, "the file ends after %d of %d fields, so it was cut short", len(s.fields), s.width)
		}
		return nil
	}
}

func (s *splitter) cut(line string) {
	fields := s.fields[:0]
	if len(s.separator) > 1 {
		s.fields = append(fields, strings.Split(line, s.separator)...)
		return
	}
	start, separator := 0, s.separator[0]
	for i := range len(line) {
		if line[i] == separator {
			fields = append(fields, line[start:i])
			start = i + 1
		}
	}
	fields = append(fields, line[start:])
	s.fields = fields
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
	case s.lines.number > s.line && (s.misquoted || len(fields) != s.width || s.linesAreRows()):
		return s.lines.errorf(s.line, `a quote opens and runs to line %d, taking in the rows between; a quote within a field is written "" and the field is quoted`, s.lines.number)
	}
	s.fields = append(s.fields[:0], fields...)
	return nil
}

// linesAreRows catches TSV that was written without quoting and has two stray quotes
// in one column. Commas occur in prose too often for the same test.
func (s *splitter) linesAreRows() bool {
	if s.separator != "\t" || s.width < 2 {
		return false
	}
	for _, line := range s.feed.taken {
		if strings.Count(line, "\t") != s.width-1 {
			return false
		}
	}
	return true
}

func anyQuoted(fields []string) bool {
	for _, field := range fields {
		if field != "" && field[0] == '"' {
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
