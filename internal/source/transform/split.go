package transform

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"feeder/internal/record"
)

// listName is what numpy, PyTorch and Scala print before a list.
var listName = regexp.MustCompile(`^(?:(?:np\.)?array|tensor|DenseVector|WrappedArray|ArraySeq|ArrayBuffer|List|Vector)\(`)

// split cuts text into a list. It takes a list as it is, and text in brackets without them.
func split(v record.Value, separator string, to record.Type, zone *time.Location) (record.Value, error) {
	if !v.Type().IsList() {
		var err error
		if v, err = record.Convert(v, record.String, zone); err != nil {
			return v, err
		}
	}
	if v.Type() != record.String || strings.HasPrefix(v.Text(), "[") && gjson.Valid(v.Text()) {
		return record.Convert(v, to, zone)
	}
	text := strings.TrimSpace(v.Text())
	inner, enclosed := unwrap(text, to.Elem())
	if !enclosed {
		return record.ParseElements(dropGaps(trimmed(strings.Split(v.Text(), separator)), separator, to), to.Elem(), zone)
	}
	// Python's quotes and PostgreSQL's braces say where the elements end, whatever the separator is.
	python := text[0] != '(' && strings.HasPrefix(inner, "'") || listName.MatchString(text) && strings.HasPrefix(inner, "[")
	if python || text[0] == '{' && strings.TrimSpace(separator) == "," {
		if list, err := record.Convert(v, to, zone); err == nil {
			return list, nil
		}
	}
	pieces, flaw := cutEnclosed(inner, separator)
	if flaw != "" {
		return v, fmt.Errorf("%.80q %s", text, flaw)
	}
	if strings.TrimSpace(separator) != "" && inner != "" && to.Elem() != record.String {
		return parsePieces(pieces, to, zone)
	}
	return parsePieces(slices.DeleteFunc(pieces, func(p piece) bool { return p == piece{} }), to, zone)
}

func trimmed(texts []string) []string {
	for i, text := range texts {
		texts[i] = strings.TrimSpace(text)
	}
	return texts
}

// dropGaps keeps a gap among numbers in its place, or the others would move.
func dropGaps(texts []string, separator string, to record.Type) []string {
	if to.Elem() == record.String || strings.TrimSpace(separator) == "" || len(texts) == 1 {
		return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
	}
	return texts
}

// unwrap returns what is within a pair of brackets that encloses all of text. Parentheses
// around plain words are ordinary text, as in "(no genres listed)".
func unwrap(text string, elem record.Type) (inner string, enclosed bool) {
	if len(text) < 2 {
		return "", false
	}
	name := ""
	if text[len(text)-1] == ')' {
		name = strings.TrimSuffix(listName.FindString(text), "(")
	}
	text = text[len(name):]
	kind := strings.IndexByte("[{(", text[0])
	if kind < 0 || text[len(text)-1] != "]})"[kind] {
		return "", false
	}
	inner = strings.TrimSpace(text[1 : len(text)-1])
	if strings.HasPrefix(inner, "'") || strings.HasPrefix(inner, `"`) {
		return inner, true
	}
	if text[0] == '(' && name == "" && inner != "" && !elem.IsNumber() {
		return "", false
	}
	// In "[a], [b]" the first bracket closes early.
	closing := strings.IndexByte(inner, text[len(text)-1])
	return inner, closing < 0 || strings.ContainsAny(inner[:closing], text[:1]+`'"`)
}

// A piece is one element of a list in brackets.
type piece struct {
	text string
	null bool
}

// cutEnclosed reads a list as Spark, Java and DuckDB print one, with few of its elements in quotes or none.
func cutEnclosed(rest, separator string) (pieces []piece, flaw string) {
	for more := true; more; {
		rest = strings.TrimLeft(rest, " ")
		text, after, quoted := cutQuoted(rest)
		if quoted && (strings.TrimSpace(after) == "" || strings.HasPrefix(after, separator)) {
			pieces = append(pieces, piece{text: text})
			rest, more = strings.CutPrefix(after, separator)
			continue
		}
		text, rest, more = strings.Cut(rest, separator)
		switch text = strings.TrimSpace(text); {
		case text == "null" || text == "NULL" || text == "None":
			pieces = append(pieces, piece{null: true})
		case text == "..." || text == "…" || strings.HasPrefix(text, "... ") && strings.HasSuffix(text, " more fields"):
			return nil, "was cut short when it was printed; export the whole list"
		case strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{") || quoted:
			return nil, "has a list or a stray quote within a list; write it as JSON, with one flat list"
		default:
			pieces = append(pieces, piece{text: text})
		}
	}
	return pieces, ""
}

// cutQuoted takes a string in quotes of either kind off the front of rest.
func cutQuoted(rest string) (text, after string, ok bool) {
	if rest == "" || rest[0] != '\'' && rest[0] != '"' {
		return "", rest, false
	}
	var out strings.Builder
	quote, after := rest[0], rest[1:]
	for after == "" || after[0] != quote {
		r, _, tail, err := strconv.UnquoteChar(after, quote)
		if err != nil {
			return "", rest, false
		}
		out.WriteRune(r)
		after = tail
	}
	return out.String(), after[1:], true
}

func parsePieces(pieces []piece, to record.Type, zone *time.Location) (record.Value, error) {
	texts := make([]string, len(pieces))
	for i, p := range pieces {
		texts[i] = p.text
	}
	return record.ParseElements(texts, to.Elem(), zone)
}
