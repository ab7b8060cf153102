package text

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"feeder/internal/fault"
)

const (
	// sqlNull is how MySQL's client and many others write null, and snowflakeNull how Snowflake does.
	sqlNull, snowflakeNull = "NULL", `\\N`
)

// MayMeanNull reports whether a tool or a person writes null as this word.
func MayMeanNull(text string) bool {
	switch text {
	case "none", "NONE", "na", "N.A.", "missing", "-", "--", ".", "?":
		return true
	}
	return isToolsNull(text)
}

// isToolsNull reports whether some tool writes null as this word. A spreadsheet writes an error where it has no value.
func isToolsNull(text string) bool {
	switch text {
	case sqlNull, "null", "Null", "(null)", "(NULL)", "<null>", "[NULL]", "__NULL__", "NA", "N/A", "n/a", "#N/A", "<NA>", "None", "NaT",
		"nil", "<nil>", snowflakeNull,
		"undefined", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#ERROR!":
		return true
	}
	return false
}

var plainWord = regexp.MustCompile(`^[A-Za-z_][A-Za-z_/]*$`)

// NullsError says that a column's value probably means null. Words are all those that the source then needs, that one first.
func NullsError(place, column string, words, stated []string) error {
	var scalars []string
	for _, word := range slices.Concat(stated, words) {
		if !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", "''") + "'"
		}
		if !slices.Contains(scalars, word) {
			scalars = append(scalars, word)
		}
	}
	setting := "nulls: [" + strings.Join(scalars, ", ") + "]"
	otherwise := "set `nulls: []`"
	if len(stated) > 0 {
		otherwise = "declare the column as string under `columns:`"
	}
	return &SettingError{Settings: []string{setting}, error: fault.Config.Errorf(
		"%s: %s has %s, which probably means null; set `%s` in the source, or if it is text, %s",
		place, column, cmp.Or(words[0], `""`), setting, otherwise)}
}
