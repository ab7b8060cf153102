package elasticsearch

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode"
)

// A site, a name and an id of these lengths make a write alias of the 255 bytes allowed.
const (
	maxNamePart = 90
	maxIDPart   = 60
)

// namePart spells text with what an index name and a URL both allow, and without dots.
func namePart(text string, limit int) string {
	var part []byte
	for _, c := range []byte(text) {
		if 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '-' || c == '_' {
			part = append(part, c)
		} else {
			part = fmt.Appendf(part, "~%02x", c)
		}
	}
	if len(part) <= limit {
		return string(part)
	}
	// No escaped text holds two tildes in a row.
	sum := sha256.Sum256([]byte(text))
	suffix := "~~" + hex.EncodeToString(sum[:16])
	return string(part[:limit-len(suffix)]) + suffix
}

// unnamedField is free for the column without a name, since any other's leading underscore is escaped.
const unnamedField = "_unnamed"

// fieldName percent-escapes what Elasticsearch would take for a path, a pattern, a field of its own or no name.
func fieldName(column string) string {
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

// columnName undoes fieldName.
func columnName(field string) string {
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
