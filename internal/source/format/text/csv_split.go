package text

import (
	"cmp"
	"encoding/binary"
	"encoding/csv"
	"errors"
	"io"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"feeder/internal/source/format/table"
	"feeder/internal/spec"
)

// splitter cuts delimited text into records. A line with no quoted field is cut in
// place, which is most lines and allocates nothing. encoding/csv reads the others, unless they have escapes.
type splitter struct {
	layout
	lines *lines
	// skim leaves fields empty for a line that is plainly one record, for a caller that only counts.
	// Without skimPoints, a line with a point in it is still cut, as is any that isMarked.
	skim, skimPoints bool

	feed    feed
	quoted  *csv.Reader
	scanner scanner

	// The record last read.
	line   int64
	raw    string
	fields []string
	// flaw says why it could not be cut into fields, and runaway that its quote may have taken in other rows.
	flaw    string
	runaway bool
	cutBy   cutter
}

// A cutter is what has cut a record.
type cutter int

const (
	inPlace cutter = iota
	byCSV
	byScanner
)

func newSplitter(l *lines, found layout) *splitter {
	s := &splitter{layout: found, lines: l, feed: feed{lines: l}}
	s.quoted = found.newCSVReader(&s.feed)
	s.quoted.ReuseRecord = true
	s.scanner = scanner{layout: found, more: s.feed.more}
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
		s.line, s.raw, s.flaw, s.cutBy = s.lines.number, line, "", inPlace
		switch {
		case s.hasEscapes(line) || s.hasQuotedField(line):
			if err := s.readQuoted(line); err != nil {
				return err
			}
		case s.skim && !s.lines.unterminated && line != "" && line[0] > ' ' && line[0] < utf8.RuneSelf && line[0] != s.Separator[0] &&
			(s.skimPoints || !strings.Contains(line, ".")) && (!s.lines.marked || !isMarked(line)):
			s.fields = s.fields[:0]
			return nil
		default:
			s.cut(line)
			s.unpad()
		}
		if s.flaw != "" || !blank(s.fields) {
			return s.checkLoss()
		}
	}
}

// checkLoss fails the file for a bad record that stands for more rows than itself.
func (s *splitter) checkLoss() error {
	switch {
	case (s.flaw != "" || len(s.fields) > len(s.Header)) && strings.Contains(s.raw, "\r"):
		return s.lines.bareCR(s.line)
	case s.lines.unterminated && s.flaw == "" && len(s.fields) < len(s.Header):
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
	if s.Escape == spec.Backslash {
		s.scan(line)
	} else {
		s.readCSV(line)
	}
	if s.feed.err != nil {
		return s.feed.err
	}
	if s.lines.number > s.line {
		s.raw = strings.Join(s.feed.taken, "\n")
	}
	misfit := s.flaw != "" || len(s.fields) != len(s.Header)
	s.runaway = s.feed.unclosed || s.lines.number > s.line && (misfit || s.quotes() && s.linesAreRows())
	switch {
	case !s.runaway:
		return nil
	case !s.quotes():
		return s.lines.errorf(s.line, "the line ends in a backslash, and what follows does not complete its record; "+
			"if backslashes are text, set `escape: none`")
	case s.feed.unclosed:
		return s.lines.errorf(s.line, "a quote opens and is never closed, so the file is cut short or the quote is stray")
	}
	advice := `a quote within a field is written "" and the field is quoted`
	if s.Escape == spec.Backslash {
		advice = `a quote within a quoted field is written \"`
	}
	return s.lines.errorf(s.line, "a quote opens and runs to line %d, taking in the rows between; %s", s.lines.number, advice)
}

func (s *splitter) readCSV(line string) {
	fields, err := s.quoted.Read()
	if errors.Is(err, csv.ErrBareQuote) && s.lines.number == s.line && strings.Contains(s.Separator+line, s.Separator+`="`) {
		s.scan(line)
		return
	}
	if _, misquoted := errors.AsType[*csv.ParseError](err); misquoted {
		s.flaw = s.strayQuote()
	}
	s.fields, s.cutBy = append(s.fields[:0], fields...), byCSV
}

func (s *splitter) scan(line string) {
	s.scanner.scan(line)
	s.fields, s.flaw, s.cutBy = append(s.fields[:0], s.scanner.fields...), s.scanner.flaw, byScanner
}

// field returns one field, also of a line that was skimmed. It is empty if the record has too few.
func (s *splitter) field(i int) (text string) {
	if len(s.fields) > 0 {
		return s.fields[i]
	}
	for rest := s.raw; i >= 0; i-- {
		text, rest, _ = strings.Cut(rest, s.Separator)
		if s.Padded {
			rest = strings.TrimLeft(rest, " ")
		}
	}
	return text
}

func (s *splitter) wasQuoted(field int) bool {
	switch s.cutBy {
	case byCSV:
		first, _ := s.quoted.FieldPos(0)
		line, column := s.quoted.FieldPos(field)
		text := s.feed.taken[line-first]
		return column <= len(text) && text[column-1] == '"'
	case byScanner:
		written := s.scanner.written[field]
		return s.quotes() && (strings.HasPrefix(written, `"`) || written == "" && s.fields[field] != "")
	default:
		return false
	}
}

// spelling returns a short field as the file has it, with its quotes and escapes.
func (s *splitter) spelling(field int) string {
	switch {
	case s.cutBy == byScanner:
		return s.scanner.written[field]
	case s.wasQuoted(field):
		return `"` + s.fields[field] + `"`
	}
	return s.field(field)
}

func (s *splitter) isNull(field int) bool {
	text := s.fields[field]
	return text == "" || (text == hiveNull || len(s.Nulls) > 0) && s.isNullWord(field)
}

func (s *splitter) isNullWord(field int) bool {
	text := s.fields[field]
	if s.cutBy == byScanner {
		written := s.scanner.written[field]
		return written == hiveNull || slices.Contains(s.Nulls, written)
	}
	return text == hiveNull || slices.ContainsFunc(s.Nulls, func(word string) bool {
		return strings.Trim(word, `"`) == text && s.spelling(field) == word
	})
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

// hasEscapes reports whether the line starts a record that may have backslash escapes.
func (l *layout) hasEscapes(line string) bool {
	return l.Escape == spec.Backslash && (l.hasQuotedField(line) || !l.quotes() && strings.Contains(line, `\`))
}

// hasQuotedField takes a quote that does not start a field, as in 5" disk, for text.
func (l *layout) hasQuotedField(line string) bool {
	for from := 0; l.quotes(); from++ {
		i := strings.IndexByte(line[from:], '"')
		if i < 0 {
			return false
		}
		from += i
		before := line[:from]
		if from == 0 || strings.HasSuffix(before, l.Separator) || l.Padded && strings.HasSuffix(strings.TrimRight(before, " "), l.Separator) {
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

// more takes another line into the record.
func (f *feed) more() (line string, ok bool) {
	line, err := f.lines.next()
	f.size += len(line) + 1
	if f.unclosed = errors.Is(err, io.EOF) || f.size > table.MaxRecordBytes; f.unclosed {
		return "", false
	}
	f.err = err
	if err != nil {
		return "", false
	}
	f.taken = append(f.taken, line)
	return line, true
}

func (f *feed) Read(p []byte) (int, error) {
	if !f.inLine {
		if f.rest, f.inLine = f.more(); !f.inLine {
			return 0, cmp.Or(f.err, io.EOF)
		}
	}
	n := copy(p, f.rest)
	f.rest = f.rest[n:]
	if n < len(p) {
		p[n], f.inLine = '\n', false
		n++
	}
	return n, nil
}
