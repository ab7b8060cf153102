package database

import (
	"regexp"
	"strings"

	"feeder/internal/fault"
)

// alias names the table or subquery in every statement.
const alias = "src"

// syntax is how the two servers' SQL differs.
type syntax struct {
	quoteMark string
	// isNull follows an expression, and is true of NULL alone.
	isNull string
	// nullsLast says where an ascending index keeps NULL.
	nullsLast bool
	// token matches a comment as its first group, a placeholder as its second,
	// the start of a dollar-quoted string as its third, or else any other token.
	token *regexp.Regexp
}

var postgresSyntax = syntax{
	quoteMark: `"`, isNull: " IS NULL", nullsLast: true,
	token: regexp.MustCompile(`(?s)(--[^\n]*|/\*.*?\*/)|(\$\d+)|(\$\w*\$)|[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|\w[\w$]*|\S`),
}

// MySQL's IS NULL is also true of a zero date, in some columns.
var mysqlSyntax = syntax{
	quoteMark: "`", isNull: " <=> NULL",
	token: regexp.MustCompile(`(?s)(--(?:[ \t\r][^\n]*|\n|$)|#[^\n]*|/\*[^!].*?\*/)|(\?)|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|` +
		"`[^`]*`" + `|\S`),
}

func (s syntax) quote(name string) string {
	return s.quoteMark + strings.ReplaceAll(name, s.quoteMark, s.quoteMark+s.quoteMark) + s.quoteMark
}

func (s syntax) column(name string) string { return alias + "." + s.quote(name) }

var namePart = regexp.MustCompile("\"([^\"]+)\"|`([^`]+)`|([^.]+)")

// table quotes each part of a dotted name. A part that has a dot of its own comes in quotes.
func (s syntax) table(name string) string {
	var parts []string
	for _, m := range namePart.FindAllStringSubmatch(name, -1) {
		parts = append(parts, s.quote(m[1]+m[2]+m[3]))
	}
	return strings.Join(parts, ".")
}

// subquery brackets a query, less the semicolons and comments at its end.
func (s syntax) subquery(query string) (string, error) {
	end := 0
	for at := 0; ; {
		rest := query[at:]
		m := s.token.FindStringSubmatchIndex(rest)
		if m == nil {
			return "(" + query[:end] + "\n)", nil
		}
		matched := func(group int) bool { return 2*group < len(m) && m[2*group] >= 0 }
		token := rest[m[0]:m[1]]
		at += m[1]
		switch {
		case matched(1) || token == ";":
			continue
		case matched(2):
			return "", fault.Config.Errorf("the query has the placeholder %s, but takes no arguments: Feeder adds the cursor's bounds itself", token)
		case matched(3):
			if n := strings.Index(query[at:], token); n >= 0 {
				at += n + len(token)
			}
		}
		end = at
	}
}
