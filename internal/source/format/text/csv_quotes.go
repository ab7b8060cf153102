package text

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"feeder/internal/source/format/table"
)

// Reasons are what some writers quote a field for, though it could do without.
type reasons uint8

const (
	hasSpace reasons = 1 << iota
	hasPunctuation
	hasNonASCII
	isLong
	allReasons = isLong<<1 - 1
)

// longField is the length beyond which Jackson quotes any field.
const longField = 24

// wordReasons returns false for a field that is not plain words, which a writer may have its own cause to quote or not.
func wordReasons(field string) (found reasons, plain bool) {
	first, _ := utf8.DecodeRuneInString(field)
	if !unicode.IsLetter(first) || strings.HasSuffix(field, " ") || MayMeanNull(field) || strings.EqualFold(field, "nan") {
		return 0, false
	}
	for _, r := range field {
		switch {
		case r == ' ':
			found |= hasSpace
		case strings.ContainsRune(".!?-", r):
			found |= hasPunctuation
		case !unicode.IsLetter(r) && !unicode.IsDigit(r):
			return 0, false
		case r >= utf8.RuneSelf:
			found |= hasNonASCII
		}
	}
	if len(field) > longField {
		found |= isLong
	}
	return found, true
}

// wordColumn is what one column of a part shows of when its writer quotes. A writer treats like fields
// alike, so in "Heroes" beside Changes the quotes are probably part of the text.
type wordColumn struct {
	// bare is set by unquoted words, and unquoted has the reasons that they had.
	bare     bool
	unquoted reasons
	// quoted has the first quoted words for each set of reasons.
	quoted map[reasons]sighting
}

// watchesQuotes reports whether the part may have been written without quoting, and nothing so far says otherwise.
func (s *csvSurvey) watchesQuotes() bool {
	return s.current.Quoting == "" && !s.current.commaLike() && !s.current.quotedHeader && !s.signs.neededQuotes
}

// noteWords takes in all quoted fields, and the unquoted ones of a part's first records.
func (s *csvSurvey) noteWords() {
	early := s.tail.count <= closeLook
	for i, field := range s.current.Fields {
		if field == table.Absent {
			continue
		}
		quoted := s.splitter.wasQuoted(field)
		if !quoted && !early {
			continue
		}
		text, column := s.splitter.fields[field], &s.wordColumns[i]
		switch found, plain := wordReasons(text); {
		case !plain:
		case !quoted:
			column.bare, column.unquoted = true, column.unquoted|found
		case column.quoted[found].text == "":
			if column.quoted == nil {
				column.quoted = map[reasons]sighting{}
			}
			var first sighting
			first.see(`"`+text+`"`, s.splitter)
			column.quoted[found] = first
		}
	}
}

// needlessQuotes returns a field of the part whose quotes its writer would not have added, if there is one.
func (s *csvSurvey) needlessQuotes() sighting {
	for _, column := range s.wordColumns {
		for found := range allReasons + 1 {
			if at, ok := column.quoted[found]; ok && column.bare && found&^column.unquoted == 0 {
				return at
			}
		}
	}
	return sighting{}
}
