package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"feeder/internal/fault"
	"feeder/internal/source/format/table"
)

const (
	blockBytes = 64 << 10
	// longLine is the length from which a line is worth freeing as soon as it has been read.
	longLine = 4 << 20
)

// lines cuts a stream into lines of valid text. They are slices of one string per
// block, so that reading allocates nothing per line or per value.
type lines struct {
	name       string
	src        io.Reader
	framing    framing
	release    func()
	transcoded bool // a decoder has put U+FFFD wherever the bytes were invalid
	seekable   bool // offset is an offset into the file

	number       int64 // of the line last returned
	offset       int64 // of the next line
	unterminated bool  // the line last returned has no line break

	// marked says that the block at hand isMarked, so that its lines may be.
	marked bool

	block   string
	pending []byte
	drained bool
}

// next returns a line without its line break, or io.EOF.
func (l *lines) next() (string, error) {
	if err := l.prime(); err != nil {
		return "", err
	}
	line, size := l.block, len(l.block)
	i := strings.IndexByte(line, '\n')
	if i >= 0 {
		line, size = line[:i], i+1
	}
	l.block, l.unterminated = l.block[size:], i < 0
	l.number++
	l.offset += int64(size)
	if len(line) > table.MaxRecordBytes {
		return "", l.tooLong(l.number)
	}
	for line != "" && line[len(line)-1] == '\r' {
		line = line[:len(line)-1]
	}
	return line, nil
}

// prime makes sure that a line is at hand, or returns io.EOF.
func (l *lines) prime() error {
	if l.block != "" {
		return nil
	}
	return l.fill()
}

// ahead returns up to n of the lines that are at hand, and leaves them to be read.
func (l *lines) ahead(n int) (found []string) {
	for line := range strings.Lines(l.block) {
		if found = append(found, strings.TrimRight(line, "\r\n")); len(found) == n {
			break
		}
	}
	return found
}

func (l *lines) fill() error {
	end := 0
	for end == 0 && !l.drained {
		if len(l.pending) > table.MaxRecordBytes {
			return l.tooLong(l.number + 1)
		}
		start := len(l.pending)
		if err := l.readBlock(); err != nil {
			return err
		}
		if i := bytes.LastIndexByte(l.pending[start:], '\n'); i >= 0 {
			end = start + i + 1
		}
	}
	if l.drained {
		end = len(l.pending)
	}
	if end == 0 {
		return io.EOF
	}
	if end >= longLine {
		runtime.GC() // or the copies of earlier lines would pile up until the heap had doubled
	}
	l.block = string(l.pending[:end])
	l.pending = l.pending[:copy(l.pending, l.pending[end:])]
	l.marked = isMarked(l.block)
	return l.checkBlock()
}

// readBlock avoids io.ReadFull, whose error for a short stream is also a decompressor's for a truncated one.
func (l *lines) readBlock() error {
	if cap(l.pending)-len(l.pending) < blockBytes {
		// Doubling copies a long line less often than append would.
		l.pending = slices.Grow(l.pending, max(blockBytes, min(len(l.pending), table.MaxRecordBytes-len(l.pending))))
	}
	for limit := len(l.pending) + blockBytes; len(l.pending) < limit; {
		n, err := l.src.Read(l.pending[len(l.pending):limit])
		l.pending = l.pending[:len(l.pending)+n]
		if errors.Is(err, io.EOF) {
			l.drained = true
			break
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *lines) checkBlock() error {
	if l.valid(l.block) {
		return nil
	}
	number, bad := l.number+1, ""
	for bad = range strings.Lines(l.block) {
		if !l.valid(bad) {
			break
		}
		number++
	}
	flaw := "is not valid UTF-8"
	switch {
	case strings.Contains(bad, "\x00"):
		flaw = "has a NUL byte"
	case l.transcoded:
		flaw = "is not valid in its encoding"
	}
	return l.errorf(number, "the text %s; unless the file is damaged or binary, name its encoding with `encoding:`, "+
		"such as windows-1252 or utf-16le", flaw)
}

// valid refuses NUL, which comes from UTF-16 without a mark or from a hole where rows were.
func (l *lines) valid(text string) bool {
	return utf8.ValidString(text) && strings.IndexByte(text, 0) < 0 &&
		(!l.transcoded || !strings.Contains(text, string(utf8.RuneError)))
}

func (l *lines) tooLong(number int64) error {
	return l.errorf(number, "the %s is longer than %d MiB, which is the limit of a record", l.framing.unit(), table.MaxRecordBytes>>20)
}

func (l *lines) bareCR(number int64) error {
	return l.errorf(number, "some lines end in LF and some in a bare CR; save the file with one kind of line ending")
}

func (l *lines) errorf(number int64, format string, args ...any) error {
	return fault.BadInput.Errorf("%s %s %d: %s", l.name, l.framing.unit(), number, fmt.Sprintf(format, args...))
}

func (l *lines) close() {
	if l.release != nil {
		l.release()
	}
}
