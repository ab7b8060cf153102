package config

import (
	"errors"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const notUTF8 = "this is not UTF-8 text; save the file as UTF-8"

// parse returns the file's one document, or nil once it has reported why there is none.
func (r *reader) parse(data []byte) *node {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
	if err != nil || strings.ContainsRune(text, 0) {
		r.fail(position{1, 1}, notUTF8)
		return nil
	}
	lines := strings.Split(text, "\n")
	if r.checkIndents(lines); len(r.problems) > 0 {
		return nil
	}
	file, err := parser.ParseBytes([]byte(text), 0, parser.AllowDuplicateMapKey())
	if err != nil {
		r.explain(err, lines)
		return nil
	}
	var root *node
	for _, doc := range file.Docs {
		switch {
		case doc.Body == nil || doc.Body.Type() == ast.DirectiveType:
		case root == nil:
			root = (&builder{r: r, anchors: map[string]*node{}}).build(doc.Body)
		default:
			at := positionOf(doc.Body.GetToken())
			if doc.Start != nil {
				at = positionOf(doc.Start)
			}
			r.fail(at, "a second YAML document starts here; a config is one document, so remove the --- and join them")
		}
	}
	if root == nil {
		r.fail(position{1, 1}, "the file is empty (`feeder init` writes a starter config)")
	}
	return root
}

// checkIndents finds the indents that look right and that YAML takes for part of a key.
func (r *reader) checkIndents(lines []string) {
	for i, line := range lines {
		rest := strings.TrimLeft(line, " ")
		if content := strings.TrimSpace(rest); content == "" || content[0] == '#' {
			continue
		}
		at := position{i + 1, len(line) - len(rest) + 1}
		switch {
		case rest[0] == '\t':
			r.fail(at, "this line is indented with a tab; YAML needs spaces")
		case rest != strings.TrimLeft(rest, "\u00a0\u3000"):
			r.fail(at, "this line is indented with a no-break or wide space; YAML needs plain spaces")
		}
	}
}

var (
	quotedOrComment = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'[^']*'|(?:^|\s)#.*`)

	// needQuotes are the values that people leave unquoted and YAML cannot read.
	needQuotes = []struct {
		pattern *regexp.Regexp
		message string
	}{
		{regexp.MustCompile(`\b(?:schedule|cron):\s+(\*[\s/]|@)`), `a schedule that starts with * or @ needs quotes, as in "*/10 * * * *"`},
		{regexp.MustCompile(`(?:^|[^$])[{\[].*?(\$\{)`), `inside {...} or [...], a value with a variable needs quotes, as in {file: "${DIR}/users.csv"}`},
		{regexp.MustCompile(`(\{\{)`), `{{...}} is not expanded; write a variable as "${NAME}"`},
	}
)

// explain reports a syntax error. The parser's own text quotes the source, and so is never passed on whole.
func (r *reader) explain(err error, lines []string) {
	at, message := position{1, 1}, "not valid YAML"
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		at, message = positionOf(syntax.GetToken()), reword(syntax.GetMessage())
	}
	explained := false
	for i, line := range lines {
		bare := quotedOrComment.ReplaceAllStringFunc(line, func(s string) string { return strings.Repeat("_", len(s)) })
		for _, mistake := range needQuotes {
			if match := mistake.pattern.FindStringSubmatchIndex(bare); match != nil {
				r.fail(position{i + 1, match[2] + 1}, mistake.message)
				explained = explained || i+1 <= at.line
				break
			}
		}
	}
	if !explained {
		r.fail(at, message)
	}
}

func reword(message string) string {
	has := func(part string) bool { return strings.Contains(message, part) }
	switch {
	case has("reserved character"), has("alias"), has("anchor"), has("directive"), has("tag"), has("header option"):
		return "a value that starts with punctuation needs quotes"
	case has("escape"):
		return "a backslash in double quotes starts an escape; use single quotes"
	case has("could not find end character"):
		return "this quote is never closed"
	case has("'}'"), has("']'"), has("flow map"):
		return "a { or [ is not closed, a comma is missing, or a value inside needs quotes (" + message + ")"
	case has("mapping value is not allowed"):
		return "a value runs into a key: check the indent of the next line, and put a value that holds \": \" in quotes"
	case has("not allowed in this context"), has("non-map value"), has("unexpected key name"), has("implicit line break"):
		return "this line does not fit here: check its indent, and that each key is followed by a colon and a space"
	}
	return "not valid YAML: " + message
}
