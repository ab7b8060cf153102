package text

import (
	"cmp"
	"slices"
	"strings"

	"feeder/internal/record"
	"feeder/internal/source/format/table"
)

// nullWords gathers the cells of a column that may mean null, though no setting says so.
type nullWords struct {
	// seen has the first cell of each spelling.
	seen []sighting
	// figures is set by another cell that is a number or a date, and letters by one that is not.
	figures, letters bool
	// quoted and bare are set by other cells with quotes and without, below a quoted header.
	quoted, bare bool
}

func (w *nullWords) see(s *splitter, field int) {
	written := s.spelling(field)
	if !slices.ContainsFunc(w.seen, func(first sighting) bool { return first.text == written }) {
		w.seen = append(w.seen, sighting{})
		w.seen[len(w.seen)-1].see(written, s)
	}
}

// seeOther takes in a cell that is no such word. Typed says that no cell so far, this one included, can only be text.
func (w *nullWords) seeOther(text string, typed bool) {
	if typed || !w.letters && isFigure(text) {
		w.figures = true
	} else {
		w.letters = true
	}
}

// isFigure knows a number under any mark, a code of digits and a date, but no label such as 18-24 or 5mg.
func isFigure(text string) bool {
	digits := strings.TrimLeft(text, "+-")
	lead := digitRun(digits)
	switch {
	case lead == 0:
		return false
	case !strings.ContainsFunc(digits[lead:], func(r rune) bool { return (r < '0' || r > '9') && !strings.ContainsRune(groupers, r) }):
		return true
	case strings.IndexByte("-/.", digits[lead]) >= 0 && strings.Count(digits, digits[lead:lead+1]) >= 2:
		return true
	}
	_, byComma := comma.plain(text)
	return byComma || isNumeral(text)
}

// noteSQLNulls looks in every column, whatever its type, for the two words that are hardly ever text.
func (s *csvSurvey) noteSQLNulls() {
	for i, field := range s.current.Fields {
		if field == table.Absent {
			continue
		}
		text := s.splitter.fields[field]
		sql := text == sqlNull && !s.splitter.wasQuoted(field)
		snowflake := text == snowflakeNull || text == hiveNull && s.splitter.spelling(field) == snowflakeNull
		if (sql || snowflake) && !s.splitter.isNull(field) {
			s.words[i].see(s.splitter, field)
		}
	}
}

// noteBareNulls looks for words that stand out in a file whose text is all quoted, as R's NA does.
func (s *csvSurvey) noteBareNulls() {
	for i, field := range s.current.Fields {
		switch w := &s.words[i]; {
		case field == table.Absent || w.bare || s.splitter.isNull(field):
		case s.splitter.wasQuoted(field):
			w.quoted = true
		case MayMeanNull(s.splitter.fields[field]):
			w.see(s.splitter, field)
		default:
			w.bare = true
		}
	}
}

// doubtNulls fails if a word probably means null.
func (s *csvSurvey) doubtNulls() error {
	stated := s.format.Nulls
	if stated != nil && len(stated) == 0 {
		return nil
	}
	var first sighting
	var column string
	var words []string
	for i, w := range s.words {
		for _, word := range w.seen {
			if s.spoilsType(i, word.text) || stated == nil && s.hardlyText(i, word.text) {
				first, column, words = cmp.Or(first, word), cmp.Or(column, s.columns.Names[i]), append(words, word.text)
			}
		}
	}
	if words == nil {
		return nil
	}
	return NullsError(first.place, column, words, stated)
}

// spoilsType reports whether the word is all that makes an inferred column one of text.
func (s *csvSurvey) spoilsType(column int, word string) bool {
	w := &s.words[column]
	switch t := s.numerals[column].underPoint.Type(); {
	case s.settled[column] != record.Unknown:
		return false
	case t == record.Unknown:
		return word == sqlNull
	case t == record.String:
		return w.figures && !w.letters
	}
	return true
}

// hardlyText reports whether the file shows the word to be null even in a column of text, or in a key.
func (s *csvSurvey) hardlyText(column int, word string) bool {
	switch {
	case word == snowflakeNull:
		return !s.signs.hiveNull
	case s.isTyped(column):
		return false // the row is set aside
	case s.keys.of(column) != nil && s.keys.of(column).numbered():
		return isToolsNull(word) // a person may well give a row a key such as none
	case s.words[column].quoted && !s.words[column].bare && MayMeanNull(word):
		return true
	case word != sqlNull:
		return false
	}
	for i, w := range s.words {
		if s.isTyped(i) && slices.ContainsFunc(w.seen, func(other sighting) bool { return other.text == word }) {
			return true
		}
	}
	return !s.signs.hiveNull
}

func (s *csvSurvey) isTyped(column int) bool {
	return s.settled[column] != record.Unknown && s.settled[column].Elem() != record.String
}
