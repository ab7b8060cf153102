package text

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"feeder/internal/fault"
	"feeder/internal/spec"
)

const noQuoting, backslashEscapes = "quoting: none", "escape: backslash"

// signs gathers what the quotes and backslashes of an input show of how it was written.
// They never change the reading. They only stop one that is probably wrong.
type signs struct {
	records, quotedRecords int64
	// escapedQuote is a record that needs \" to be a quote, and doubled a quoted field with \\ in it.
	escapedQuote, doubled sighting
	// escape is an unquoted field with one such as \n, and broken a record that an escaped separator or line break cuts wrongly.
	escape, broken sighting
	// path is an unquoted field that may have escapes, but looks more like a Windows path.
	path sighting
	// open is the record before this one, if it fits and ends in a backslash.
	open sighting
	// quoted is a field in quotes, and stray a record that is sound only if its quotes are text.
	quoted, stray sighting
	// needless is a field in quotes, in a column that has such fields without them too.
	needless sighting
	// literal and literalInQuotes are set by a backslash that no writer of escapes would have left alone.
	literal, literalInQuotes bool
	// bareQuote is set by a quote in an unquoted field, doubledQuote by "" in a quoted one,
	// and neededQuotes by a field that could not do without.
	bareQuote, doubledQuote, neededQuotes bool
	hiveNull, snowflakeNull               bool
}

// add takes in a record that may have a quote or a backslash.
func (g *signs) add(s *splitter) {
	fits := s.flaw == "" && len(s.fields) == len(s.Header)
	if !fits {
		g.broken = cmp.Or(g.broken, g.open)
	}
	g.open = sighting{}
	if s.Separator == hiveSeparator || !strings.Contains(s.raw, `\`) && !strings.Contains(s.raw, `"`) {
		return
	}
	if (!fits || s.lines.number > s.line) && s.needsEscapedQuotes() {
		g.escapedQuote.see(s.raw, s)
		return
	}
	if !fits && s.cutBy != inPlace && s.quotesMayBeText() {
		g.stray.see(s.raw, s)
		for field := range strings.SplitSeq(s.raw, s.Separator) {
			g.addUnquoted(field, true, s)
		}
		return
	}
	if s.flaw != "" {
		return
	}
	quoted := false
	for i, field := range s.fields {
		if s.wasQuoted(i) {
			g.addQuoted(field, s)
			quoted = true
		} else {
			g.addUnquoted(s.spelling(i), fits, s)
		}
	}
	if quoted {
		g.quotedRecords++
	}
}

func (g *signs) addQuoted(field string, s *splitter) {
	if g.quoted.text == "" {
		g.quoted.see(`"`+field+`"`, s)
	}
	g.doubledQuote = g.doubledQuote || strings.Contains(field, `"`)
	g.neededQuotes = g.neededQuotes || g.doubledQuote || strings.Contains(field, "\n") || strings.Contains(field, s.Separator)
	switch backslashes := strings.Count(field, `\`); {
	case backslashes == 0:
	case backslashes == 2*strings.Count(field, `\\`):
		g.doubled.see(field, s)
	default:
		g.literalInQuotes = true
	}
}

func (g *signs) addUnquoted(field string, fits bool, s *splitter) {
	switch field {
	case hiveNull:
		g.hiveNull = true
		return
	case snowflakeNull:
		g.snowflakeNull = true
		return
	}
	if _, formula := unwrapFormula(field); !formula && strings.Contains(field, `"`) {
		g.bareQuote = true
	}
	for i := 0; i < len(field); i++ {
		if field[i] != '\\' {
			continue
		}
		i++
		switch {
		case i == len(field) && !fits:
			g.broken.see(s.raw, s)
		case i == len(field) && strings.HasSuffix(s.raw, field):
			g.open.see(s.raw, s) // a folder's name or an escaped line break: the next record tells
		case i == len(field):
			g.literal = true
		case field[i] == '\\':
			g.addEscape(field, s)
		case strings.IndexByte(escapeLetters, field[i]) < 0:
			g.literal = true
		case endsInDrive(field[:i-1]):
			return // C:\temp shows nothing either way
		default:
			g.addEscape(field, s)
		}
	}
}

// windowsPath is that of a share, or a relative one that ends in a file's extension.
var windowsPath = regexp.MustCompile(`^\\\\[\w.-]+(\\[^\\]+)+\\?$|^[\w.-]*(\\[\w.-]+)+\.\w{2,7}$`)

func (g *signs) addEscape(field string, s *splitter) {
	switch {
	case g.escape.text != "" || g.literal: // nothing more can be learnt
	case windowsPath.MatchString(field):
		g.path.see(field, s)
	default:
		g.escape.see(field, s)
	}
}

func endsInDrive(text string) bool {
	n := len(text)
	return n >= 2 && text[n-1] == ':' && unicode.IsLetter(rune(text[n-2])) && (n == 2 || text[n-3] == ' ')
}

// needsEscapedQuotes reports whether the first line of a record that went wrong is sound as Spark writes one.
func (s *splitter) needsEscapedQuotes() bool {
	line, _, _ := strings.Cut(s.raw, "\n")
	if s.Escape != "" || !s.quotes() || !strings.Contains(line, `\"`) || !s.hasQuotedField(line) {
		return false
	}
	trial := scanner{layout: s.layout}
	trial.Escape = spec.Backslash
	trial.scan(line)
	if trial.unclosed {
		return trial.flaw == "" && s.flaw != ""
	}
	return trial.flaw == "" && len(trial.fields) == len(s.Header)
}

// quotesMayBeText reports whether the record's first line fits the header without quoting, in a file of a kind that often has none.
func (s *splitter) quotesMayBeText() bool {
	line, _, _ := strings.Cut(s.raw, "\n")
	return s.Quoting == "" && !s.commaLike() && strings.Count(line, s.Separator) == len(s.Header)-1
}

// commaLike reports whether the separator is so common in text that writers can hardly do without quotes.
func (l *layout) commaLike() bool { return l.Separator == "," || l.Separator == ";" }

// explainRunaway names the setting, if there is one, under which a quote would not take in other rows.
func (s *splitter) explainRunaway(err error) error {
	switch {
	case s.needsEscapedQuotes():
		var at sighting
		at.see(s.raw, s)
		return escapedQuoteError(at)
	case s.quotesMayBeText():
		return &SettingError{Settings: []string{noQuoting}, error: fmt.Errorf("%w; if the file's quotes are ordinary text, "+
			"set `%s` in the source", err, noQuoting)}
	}
	return err
}

// doubt fails if the input was probably written in another way than it is read.
func (g *signs) doubt(l layout) error {
	plainEscapes := l.Escape == "" || l.Escape == spec.Backslash && l.Quoting == ""
	escape := cmp.Or(g.broken, g.escape)
	if g.hiveNull || g.snowflakeNull {
		escape = cmp.Or(escape, g.path)
	}
	escaped := plainEscapes && escape.text != "" && !g.literal && (l.Quoting == spec.NoQuotes || l.Quoting == "" && !g.neededQuotes) &&
		(!l.commaLike() || l.Quoting == spec.NoQuotes || g.broken.text != "" || g.hiveNull || g.snowflakeNull)
	unquoted := l.Quoting == "" && !l.commaLike() && !g.neededQuotes && (g.bareQuote || g.hiveNull && 2*g.quotedRecords <= g.records)
	switch {
	case g.escapedQuote.text != "" && !g.doubledQuote:
		return escapedQuoteError(g.escapedQuote)
	case escaped:
		settings := []string{noQuoting, backslashEscapes}
		plain := "escape: none"
		if l.Escape != "" {
			plain = "quoting: double"
		}
		return misread(escape, "backslash escapes, as PostgreSQL, MySQL and Snowflake write them", settings, "its backslashes are text", plain)
	case cmp.Or(g.stray, g.needless).text != "" && !g.neededQuotes, unquoted && g.quoted.text != "":
		at := cmp.Or(g.stray, g.needless, g.quoted)
		return misread(at, "quotes that are part of the text", []string{noQuoting}, "the file's fields are quoted", "quoting: double")
	case l.Escape == "" && g.doubled.text != "" && !g.literalInQuotes && !g.doubledQuote:
		return misread(g.doubled, "doubled backslashes, as Spark writes them", []string{backslashEscapes}, "both are meant", "escape: none")
	}
	return nil
}

func escapedQuoteError(at sighting) error {
	return misread(at, `\" for a quote, as Spark writes it`, []string{backslashEscapes}, "its backslashes are text", "escape: none")
}

func misread(at sighting, has string, settings []string, otherwise, plain string) error {
	line, _, _ := strings.Cut(at.text, "\n")
	return &SettingError{Settings: settings, error: fault.Config.Errorf(
		"%s: %.80s probably has %s; set %s in the source, or if %s, `%s`", at.place, printable(line), has, listed(settings), otherwise, plain)}
}

// printable keeps control characters from the terminal, and unlike %q leaves backslashes as they are.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// isMarked reports whether text has anything that could show how it was written.
func isMarked(text string) bool {
	return strings.Contains(text, `"`) || strings.Contains(text, `\`) || strings.Contains(text, sqlNull)
}

// SettingError means that a file is probably misread, and that some settings of its source would read it rightly.
type SettingError struct {
	error
	// Settings are YAML, such as "quoting: none".
	Settings []string
}

func (e *SettingError) Unwrap() error { return e.error }

// listed writes settings for a message.
func listed(settings []string) string {
	return "`" + strings.Join(settings, "` and `") + "`"
}
