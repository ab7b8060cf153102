package text

import (
	"strings"

	"feeder/internal/spec"
)

// escapeLetters are those that PostgreSQL and MySQL write after a backslash, and escapedBytes what each stands for.
const escapeLetters, escapedBytes = "bfnrtv0", "\b\f\n\r\t\v\x00"

const (
	tryNoQuoting      = ", and a file without quoted fields needs `quoting: none`"
	strayQuote        = `a quote is out of place; a quote within a field is written "" and the field is quoted`
	strayEscapedQuote = "a quote is out of place; under `escape: backslash` a quote within a quoted field is written \\\"" + tryNoQuoting
	strayBackslash    = "a backslash starts no known escape; under `escape: backslash` a backslash is written twice"
)

// A scanner cuts the records that encoding/csv cannot: those with backslash escapes, or with ="007" beside a quoted field.
type scanner struct {
	layout
	// more returns the next line, for a field that goes on there. It may be nil.
	more func() (string, bool)

	// The record last scanned. Written has each field as it is spelt, if that is on one line.
	fields, written []string
	flaw            string
	unclosed        bool

	rest    string
	spanned bool
	text    []byte
}

func (s *scanner) scan(line string) {
	s.fields, s.written, s.flaw, s.unclosed = s.fields[:0], s.written[:0], "", false
	s.rest = line
	for {
		written := s.rest
		s.spanned = false
		s.fields = append(s.fields, s.field())
		if s.spanned {
			written = s.rest
		}
		s.written = append(s.written, written[:len(written)-len(s.rest)])
		if s.rest == "" {
			return
		}
		var separated bool
		if s.rest, separated = strings.CutPrefix(s.rest, s.Separator); !separated {
			s.flaw = s.strayQuote()
			return
		}
		if s.Padded {
			s.rest = strings.TrimLeft(s.rest, " ")
		}
	}
}

func (l *layout) strayQuote() string {
	switch {
	case l.Escape == spec.Backslash:
		return strayEscapedQuote
	case l.commaLike():
		return strayQuote
	}
	return strayQuote + tryNoQuoting
}

// field leaves rest at the separator.
func (s *scanner) field() string {
	if s.quotes() && strings.HasPrefix(s.rest, `"`) {
		return s.quotedField()
	}
	text, _, _ := strings.Cut(s.rest, s.Separator)
	if s.quotes() || !strings.Contains(text, `\`) {
		s.rest = s.rest[len(text):]
		return text
	}
	s.text = s.text[:0]
	for s.rest != "" && !strings.HasPrefix(s.rest, s.Separator) {
		s.take()
	}
	return string(s.text)
}

func (s *scanner) quotedField() string {
	s.text, s.rest = s.text[:0], s.rest[1:]
	for !s.unclosed {
		switch {
		case s.rest == "":
			s.takeLineBreak()
		case s.rest[0] != '"':
			s.take()
		case s.Escape != spec.Backslash && strings.HasPrefix(s.rest, `""`):
			s.text, s.rest = append(s.text, '"'), s.rest[2:]
		default:
			s.rest = s.rest[1:]
			return string(s.text)
		}
	}
	return string(s.text)
}

// take moves one byte, or one escape, from rest to text.
func (s *scanner) take() {
	b := s.rest[0]
	s.rest = s.rest[1:]
	if b != '\\' || s.Escape != spec.Backslash {
		s.text = append(s.text, b)
		return
	}
	if s.rest == "" {
		s.takeLineBreak()
		return
	}
	b, s.rest = s.rest[0], s.rest[1:]
	if i := strings.IndexByte(escapeLetters, b); i >= 0 {
		b = escapedBytes[i]
	} else if b == 'N' {
		s.text = append(s.text, '\\') // it means null only as a whole field
	} else if !strings.ContainsRune("\\\"'\r", rune(b)) && b != s.Separator[0] {
		s.flaw = strayBackslash
	}
	s.text = append(s.text, b)
}

func (s *scanner) takeLineBreak() {
	s.text, s.spanned = append(s.text, '\n'), true
	found := false
	if s.more != nil {
		s.rest, found = s.more()
	}
	s.unclosed = !found
}
