package text

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"feeder/internal/fault"
	"feeder/internal/spec"
)

// A framing is how a file ends its records, if not by LF. Its reader turns each
// such end into an LF in place, so that offsets stay the file's and it still splits into shards.
type framing string

const (
	bareCR    framing = "cr"
	jsonArray framing = "array"
)

const jsonSpace = " \t\r\n"

func framingOf(kind spec.Format, head []byte) framing {
	if rest, ok := bytes.CutPrefix(bytes.TrimLeft(head, jsonSpace), []byte("[")); ok && kind == spec.JSONL {
		if rest = bytes.TrimLeft(rest, jsonSpace); len(rest) > 0 && (rest[0] == '{' || rest[0] == ']') {
			return jsonArray
		}
	}
	if i := bytes.IndexAny(head, "\r\n"); i >= 0 && head[i] == '\r' && !bytes.HasPrefix(bytes.TrimLeft(head[i:], "\r"), []byte("\n")) {
		return bareCR
	}
	return ""
}

func (f framing) unit() string {
	if f == jsonArray {
		return "record"
	}
	return "line"
}

// reader takes a piece of a file that starts and ends where records do.
func (f framing) reader(name string, src io.Reader, fromStart, toEnd bool) io.Reader {
	switch f {
	case bareCR:
		return crReader{bufio.NewReaderSize(src, blockBytes)}
	case jsonArray:
		return &arrayReader{name: name, src: src, toEnd: toEnd, opened: !fromStart}
	}
	return src
}

type crReader struct{ src *bufio.Reader }

func (r crReader) Read(p []byte) (int, error) {
	n, err := r.src.Read(p)
	for i, b := range p[:n] {
		if b != '\r' {
			continue
		}
		next := p[i+1 : n]
		if len(next) == 0 && err == nil {
			next, err = r.src.Peek(1)
		}
		if len(next) == 0 || next[0] != '\n' {
			p[i] = '\n'
		}
	}
	return n, err
}

// arrayReader puts each element of a JSON array on a line. It checks only what could hide a record.
type arrayReader struct {
	name  string
	src   io.Reader
	toEnd bool

	opened, closed    bool
	depth             int
	inString, escaped bool
	// ended says that an element has ended, and its comma has yet to come.
	ended bool
	count int64
}

func (r *arrayReader) Read(p []byte) (int, error) {
	n, err := r.src.Read(p)
	for i, b := range p[:n] {
		var flaw string
		if p[i], flaw = r.step(b); flaw != "" {
			return 0, fault.BadInput.Errorf("%s record %d: %s", r.name, r.count+1, flaw)
		}
	}
	if errors.Is(err, io.EOF) && r.toEnd && !r.closed {
		return 0, fault.BadInput.Errorf("%s record %d: the array is never closed, so the file was cut short", r.name, r.count+1)
	}
	return n, err
}

func (r *arrayReader) step(b byte) (out byte, flaw string) {
	switch {
	case r.inString && b == '\n':
		return b, "a string is not closed on its line"
	case r.inString:
		r.inString, r.escaped = r.escaped || b != '"', !r.escaped && b == '\\'
	case b == ' ' || b == '\t' || b == '\r' || b == '\n':
		return ' ', ""
	case r.closed:
		return b, "text follows the array"
	case !r.opened:
		r.opened = true
		return ' ', ""
	case r.depth == 0 && b == ',':
		r.ended = false
		r.count++
		return '\n', ""
	case r.depth == 0 && b == ']':
		r.closed = true
		return ' ', ""
	case r.ended:
		return b, "no comma follows it"
	case b == '"':
		r.inString = true
	case b == '{' || b == '[':
		r.depth++
	case b == '}' || b == ']':
		r.depth--
		r.ended = r.depth <= 0
	}
	return b, ""
}
