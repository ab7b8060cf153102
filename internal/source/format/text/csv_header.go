package text

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
	"feeder/internal/spec"
)

const (
	// hiveSeparator and hiveListSeparator are Hive's defaults. Its files have no quoting.
	hiveSeparator, hiveListSeparator = "\x01", "\x02"
	// headerWithin is how many lines are searched for the header.
	headerWithin = 50
)

// separatorLine is how a file tells Excel its separator.
var separatorLine = regexp.MustCompile(`^"?(?i:sep)=([^"\r])"?[ \t,;]*$`)

// layout is how one CSV part is arranged.
type layout struct {
	Separator string `json:"separator"`
	// Padded says that a space follows each separator, and is no part of the value.
	Padded bool     `json:"padded,omitempty"`
	Header []string `json:"header"`
	// Fields holds, for each column of the schema, its index in the header.
	Fields []int `json:"fields"`

	spec.Dialect `json:"-"`
	// quotedHeader says that the header starts and ends with a quote.
	quotedHeader bool
}

// quotes reports whether a field may be quoted.
func (l *layout) quotes() bool { return l.Quoting != spec.NoQuotes && l.Separator != hiveSeparator }

func (l layout) equal(other layout) bool {
	return l.Separator == other.Separator && l.Padded == other.Padded && slices.Equal(l.Header, other.Header)
}

// HeaderlessError means that a file starts with a record.
type HeaderlessError struct {
	error
	Columns int
}

func (e *HeaderlessError) Unwrap() error { return e.error }

// A candidate is a line as one separator cuts it.
type candidate struct {
	layout
	// index counts from the first line that is looked at.
	index int
	// named counts the fields that are not empty, and found those that the pipeline needs.
	named, found int
}

// readHeader passes over the header and all above it. It returns io.EOF for a part with nothing in it.
// Known are the names that the header's take, if they differ only in case and spaces.
func (f *Format) readHeader(l *lines, want source.Want, known []string) (layout, error) {
	separator, err := f.skipPreamble(l)
	if err != nil {
		return layout{}, err
	}
	ahead := l.ahead(headerWithin)
	if strings.Contains(ahead[0], "\r") {
		return layout{}, l.bareCR(l.number + 1)
	}
	separators := f.separators(separator, ahead)
	if names := f.Header.Names; names != nil {
		return f.statedLayout(l, names, separators, ahead[0])
	}
	if f.Header.Line > 0 {
		ahead = ahead[:1]
	}
	required, spelling := table.Required(want), spellings(known)
	best, ok := f.chooseHeader(ahead, separators, required, spelling)
	if !ok {
		return layout{}, l.errorf(l.number+1, "the header has a stray quote, or a name with a line break; "+
			"if this is a title, give the header's line, as in `header: 3`")
	}
	if best.found == 0 && f.Header.Line == 0 && best.looksLikeARecord(required) {
		return layout{}, &HeaderlessError{Columns: len(best.Header), error: fault.Config.Errorf(
			"%s line %d looks like a record, and no line like a header; "+
				"name the %d columns in order, as in `header: [id, age]`, or give the header's line, as in `header: 1`",
			l.name, l.number+int64(best.index)+1, len(best.Header))}
	}
	for i, line := range ahead[:best.index] {
		if above, ok := cutLine(line, best.Separator, f.Dialect); ok && len(above.Header) == len(best.Header) && 2*above.named > best.named {
			return layout{}, fault.Config.Errorf("%s line %d looks like a record, but the header is on line %d; "+
				"to pass over all above that, set `header: %[3]d`",
				l.name, l.number+int64(i)+1, l.number+int64(best.index)+1)
		}
	}
	for range best.index + 1 {
		_, _ = l.next() // it is in the block at hand
	}
	return best.layout, respellHeader(l, best.Header, spelling)
}

// skipPreamble passes over empty lines, a sep= line, and all above a header whose line is stated.
func (f *Format) skipPreamble(l *lines) (separator string, _ error) {
	for {
		if err := l.prime(); errors.Is(err, io.EOF) && l.number > 0 && l.number < f.Header.Line {
			return "", l.errorf(l.number, "the file ends above line %d, which `header:` names", f.Header.Line)
		} else if err != nil {
			return "", err
		}
		line := l.ahead(1)[0]
		if m := separatorLine.FindStringSubmatch(line); m != nil && separator == "" {
			separator = m[1]
		} else if l.number+1 >= f.Header.Line && strings.Trim(line, " \t,;|\""+f.Separator) != "" {
			return cmp.Or(f.Separator, separator), nil
		}
		if _, err := l.next(); err != nil {
			return "", err
		}
	}
}

func (f *Format) separators(stated string, ahead []string) []string {
	switch {
	case stated != "":
		return []string{stated}
	case strings.Contains(ahead[0], hiveSeparator):
		return []string{hiveSeparator}
	case f.Kind == spec.TSV && (strings.Contains(strings.Join(ahead, ""), "\t") || !strings.ContainsAny(ahead[0], ",;|")):
		return []string{"\t"}
	}
	return []string{",", "\t", ";", "|"}
}

// statedLayout takes the separator that gives the first line as many fields as there are names.
func (f *Format) statedLayout(l *lines, names, separators []string, first string) (layout, error) {
	found := layout{Separator: separators[0], Header: names, Dialect: f.Dialect}
	for _, separator := range separators {
		c, ok := cutLine(first, separator, f.Dialect)
		if !ok || len(c.Header) != len(names) {
			continue
		}
		found.Separator, found.Padded = separator, c.Padded
		spelling, written := spellings(names), []string(nil)
		for _, field := range c.Header {
			if known := spelling[fold(field)]; known != nil && !slices.Contains(written, known[0]) {
				written = append(written, known[0])
			}
		}
		switch {
		case slices.EqualFunc(c.Header, names, func(a, b string) bool { return fold(a) == fold(b) }):
			_, _ = l.next() // this part has the header after all
		case len(written) == len(names):
			_, _ = l.next()
			found.Header = written
		case 2*len(written) >= len(names) && !slices.ContainsFunc(c.Header, isNumeral):
			return found, fault.Config.Errorf("%s line %d looks like a header, with other names than `header:` gives; "+
				"remove that setting, and change names with `rename:`", l.name, l.number+1)
		}
		return found, nil
	}
	if _, whole := cutLine(first, found.Separator, f.Dialect); !whole || len(separators) == 1 {
		return found, nil // the record goes on in the next line, or is a bad one
	}
	return found, fault.Config.Errorf("%s line %d: no separator gives it the %d fields that `header:` names; mend that, or set `separator:`",
		l.name, l.number+1, len(names))
}

// chooseHeader takes the line and separator that yield the most required columns. A later line
// wins a tie only over a title.
func (f *Format) chooseHeader(ahead, separators, required []string, spelling map[string][]string) (best candidate, ok bool) {
	for i, line := range ahead {
		var own candidate
		cuts := false
		for _, separator := range separators {
			c, ok := cutLine(line, separator, f.Dialect)
			if !ok {
				continue
			}
			for _, name := range required {
				if slices.ContainsFunc(c.Header, func(field string) bool { return field == name || slices.Contains(spelling[fold(field)], name) }) {
					c.found++
				}
			}
			c.index = i
			if !cuts || c.found > own.found || c.found == own.found && len(c.Header) > len(own.Header) {
				own, cuts = c, true
			}
		}
		tied := own.found == best.found && (own.found > 0 || len(required) == 0)
		if cuts && (!ok || own.found > best.found || tied && best.isTitleOf(own, ahead)) {
			best, ok = own, true
		}
		if i == 0 && !ok {
			break
		}
	}
	return best, ok
}

// isTitleOf reports whether c is far narrower than a later line, or unlike the lines below, which that one is like.
func (c candidate) isTitleOf(later candidate, ahead []string) bool {
	narrow := later.named >= 2*c.named && later.named > c.named
	unlike := later.named > 1 && (later.named > c.named || later.Separator != c.Separator) && !c.fits(ahead[c.index+1:later.index+1])
	if later.found > 0 {
		return narrow || unlike && later.fits(ahead[later.index+1:])
	}
	// With no name to go by, only the lines below can vouch for one, and numbers are names only below a plain title.
	plain := c.named == 1 && (c.Header[0] != "" || len(c.Header) > 2)
	return (plain || !slices.ContainsFunc(later.Header, isNumeral)) && later.fits(ahead[later.index+1:]) &&
		(unlike || narrow && (c.named == 1 || later.Separator == c.Separator || !c.fits(ahead[later.index:])))
}

// looksLikeARecord allows for years and indexes as names, unless they come first or nothing that is wanted is there.
func (c candidate) looksLikeARecord(required []string) bool {
	hive, wanted := c.Separator == hiveSeparator, len(required) > 0
	return isNumeral(c.Header[0]) || slices.Contains(c.Header, hiveNull) || hive && wanted ||
		(hive || wanted) && slices.ContainsFunc(c.Header, isNumeral)
}

// fits reports whether most of the lines have as many fields as c.
func (c candidate) fits(lines []string) bool {
	votes := 0
	for _, line := range lines {
		if other, ok := cutLine(line, c.Separator, c.Dialect); ok && other.named > 0 && len(other.Header) == len(c.Header) {
			votes++
		} else if ok && other.named > 0 {
			votes--
		}
	}
	return votes > 0
}

func cutLine(line, separator string, dialect spec.Dialect) (c candidate, ok bool) {
	c.Separator, c.Dialect = separator, dialect
	c.quotedHeader = strings.HasPrefix(line, `"`) && strings.HasSuffix(line, `"`)
	count := strings.Count(line, separator)
	c.Padded = count > 0 && strings.ContainsAny(separator, ",;|") && strings.Count(line, separator+" ") == count
	c.Header = strings.Split(line, separator)
	if c.hasEscapes(line) {
		s := scanner{layout: c.layout}
		s.scan(line)
		if s.flaw != "" || s.unclosed {
			return c, false
		}
		c.Header = s.fields
	} else if c.hasQuotedField(line) {
		var err error
		if c.Header, err = c.newCSVReader(strings.NewReader(line)).Read(); err != nil {
			return c, false
		}
	}
	for i, name := range c.Header {
		if !dialect.Verbatim {
			name, _ = unwrapFormula(name)
		}
		if c.Header[i] = strings.Clone(strings.TrimSpace(name)); c.Header[i] != "" {
			c.named++
		}
	}
	return c, true
}
