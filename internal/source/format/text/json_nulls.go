package text

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"feeder/internal/record"
)

// guess takes in a value of an inferred column, and keeps aside a string that may mean null.
func (s *jsonSurvey) guess(column int, value gjson.Result) {
	if value.Type != gjson.String || value.Str != "" && !MayMeanNull(value.Str) {
		s.guesses[column].AddJSON(value)
		return
	}
	if !slices.ContainsFunc(s.words[column], func(first sighting) bool { return first.text == value.Str }) {
		place := fmt.Sprintf("%s %s %d", s.lines.name, s.lines.framing.unit(), s.lines.number)
		s.words[column] = append(s.words[column], sighting{strings.Clone(value.Str), place})
	}
}

// settleWords fails if such strings are all that makes one of the columns one of text. Otherwise they are text.
func (s *jsonSurvey) settleWords(columns []string) error {
	allText := s.nulls != nil && len(s.nulls) == 0
	var place, column string
	var words []string
	for _, name := range columns {
		i, found := s.names.index[name]
		if !found || len(s.words[i]) == 0 {
			continue
		}
		if t := s.guesses[i].Type(); allText || t == record.String || t == record.Unknown {
			s.guesses[i].Add("text")
			continue
		}
		for _, word := range s.words[i] {
			place, column, words = cmp.Or(place, word.place), cmp.Or(column, name), append(words, word.text)
		}
	}
	if words == nil {
		return nil
	}
	return NullsError(place, column, words, s.nulls)
}
