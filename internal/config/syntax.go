package config

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	notUTF8      = "this is not UTF-8 text; save the file as UTF-8"
	colonInValue = `a value that holds ": " needs quotes, and each key needs a line of its own`
)

// parse returns the file's one document, or nil once it has reported why there is none.
func (r *reader) parse(data []byte) *node {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
	if err != nil || strings.ContainsRune(text, 0) {
		r.fail(position{1, 1}, notUTF8)
		return nil
	}
	lines := strings.Split(text, "\n")
	r.checkIndents(lines)
	if len(r.problems) > 0 {
		return nil
	}
	tokens := joinColons(lexer.Tokenize(text))
	r.checkOneDocument(tokens)
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		r.explain(err, lines)
		return nil
	}
	for _, doc := range file.Docs {
		if doc.Body != nil && doc.Body.Type() != ast.DirectiveType {
			return (&builder{r: r, anchors: map[string]*node{}}).build(doc.Body)
		}
	}
	r.fail(position{1, 1}, "the file is empty (`feeder init` writes a starter config)")
	return nil
}

// joinColons undoes a slip of the lexer: in a list inside braces, it splits host:6379 into a key and a value.
func joinColons(tokens token.Tokens) token.Tokens {
	var joined token.Tokens
	var open []token.Type
	for i := 0; i < len(tokens); i++ {
		t := tokens[i]
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			open = append(open, t.Type)
		case token.SequenceEndType, token.MappingEndType:
			open = open[:max(len(open)-1, 0)]
		default:
		}
		inList := len(open) > 0 && open[len(open)-1] == token.SequenceStartType
		if inList && i+2 < len(tokens) && tokens[i+1].Type == token.MappingValueType {
			rest := tokens[i+2]
			if t.Indicator == token.NotIndicator && rest.Indicator == token.NotIndicator && strings.HasPrefix(rest.Origin, rest.Value) {
				t = token.String(t.Value+":"+rest.Value, t.Origin+":"+rest.Origin, t.Position)
				i += 2
			}
		}
		joined.Add(t)
	}
	return joined
}

// checkOneDocument looks at tokens, because the parser drops whatever follows an empty document.
func (r *reader) checkOneDocument(tokens token.Tokens) {
	var started bool
	var end *token.Token
	directiveLine := 0
	for _, t := range tokens {
		switch {
		case t.Type == token.DirectiveType:
			directiveLine = t.Position.Line
		case t.Type == token.CommentType || t.Position.Line == directiveLine:
		case started && (t.Type == token.DocumentHeaderType || t.Type == token.DocumentEndType):
			end = cmp.Or(end, t)
		case end != nil:
			r.fail(positionOf(end), "a second YAML document starts here; a config is one document, so remove this line")
			return
		default:
			started = true
		}
	}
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

	// commonSlips are what people type or paste and YAML cannot read.
	commonSlips = []struct {
		pattern *regexp.Regexp
		message string
	}{
		{regexp.MustCompile(`\b(?:schedule|cron):\s+(\*[\s/]|@)`), `a schedule that starts with * or @ needs quotes, as in "*/10 * * * *"`},
		{regexp.MustCompile(`(?:^|[:-]\s)\s*(?:&\S+\s+)?[{\[].*?(\$\{)`),
			`inside {...} or [...], a value with a variable needs quotes, as in {file: "${DIR}/users.csv"}`},
		{regexp.MustCompile(`^\s*[\w-]+(:[\x{a0}\x{3000}]|\x{ff1a})`),
			"a key is followed by a plain colon and a plain space; this line has a look-alike, such as a no-break space"},
		{regexp.MustCompile("^(```)"), "this is a Markdown code fence; remove the line"},
		{regexp.MustCompile(`(\{\{)`), `{{...}} is not expanded; write a variable as "${NAME}"`},
	}
)

// explain reports a syntax error. The parser's own text quotes the source, and so is never passed on whole.
func (r *reader) explain(err error, lines []string) {
	at, message := position{1, 1}, "not valid YAML"
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		at, message = positionOf(syntax.GetToken()), reword(syntax.GetMessage())
		if deeper, ok := continuation(lines, at.line); ok && message == colonInValue {
			at, message = deeper, "this line is indented more than the key above it, which has a value already"
		}
	}
	explained := false
	for i, line := range lines {
		bare := quotedOrComment.ReplaceAllStringFunc(line, func(s string) string { return strings.Repeat("_", len(s)) })
		for _, mistake := range commonSlips {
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

// continuation returns the next line with content, if its indent makes it part of the value on the given line.
func continuation(lines []string, line int) (position, bool) {
	indent := func(s string) int { return len(s) - len(strings.TrimLeft(s, " ")) }
	for i := max(line, 1); i < len(lines); i++ {
		if content := strings.TrimSpace(lines[i]); content != "" && content[0] != '#' {
			return position{i + 1, indent(lines[i]) + 1}, indent(lines[i]) > indent(lines[max(line, 1)-1])
		}
	}
	return position{}, false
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
		return colonInValue
	case has("not allowed in this context"), has("non-map value"), has("unexpected key name"), has("implicit line break"):
		return "this line does not fit here: check its indent, and that each key is followed by a colon and a space"
	}
	return "not valid YAML: " + message
}
