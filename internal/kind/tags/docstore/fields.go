package docstore

import (
	"encoding/hex"
	"fmt"
	"strings"
	"unicode"
)

// unnamedField is free for the column without a name, since any other's leading underscore is escaped.
const unnamedField = "_unnamed"

// FieldName percent-escapes what a store could take for a path, a pattern, a field of its own or no name.
// Stored hashes depend on it.
func FieldName(column string) string {
	if column == "" {
		return unnamedField
	}
	blank := !strings.ContainsFunc(column, func(r rune) bool { return r > ' ' && !unicode.IsSpace(r) })
	if !blank && column[0] != '_' && !strings.ContainsAny(column, ".*%") {
		return column
	}
	var field []byte
	for i, c := range []byte(column) {
		if blank || c == '.' || c == '*' || c == '_' && i == 0 || startsWithEscape(column[i:]) {
			field = fmt.Appendf(field, "%%%02X", c)
		} else {
			field = append(field, c)
		}
	}
	return string(field)
}

// ColumnName undoes FieldName.
func ColumnName(field string) string {
	if field == unnamedField {
		return ""
	}
	var column []byte
	for field != "" {
		if startsWithEscape(field) {
			column, _ = hex.AppendDecode(column, []byte(field[1:3]))
			field = field[3:]
		} else {
			column, field = append(column, field[0]), field[1:]
		}
	}
	return string(column)
}

func startsWithEscape(text string) bool {
	return len(text) >= 3 && text[0] == '%' && strings.Trim(text[1:3], "0123456789ABCDEF") == ""
}
