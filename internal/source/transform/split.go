package transform

import (
	"fmt"
	"regexp"
	"slices"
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
	keepGaps := strings.TrimSpace(separator) != "" && inner != "" && to.Elem() != record.String
	pieces, flaw := cutEnclosed(inner, separator, keepGaps)
	if flaw != "" {
		return v, fmt.Errorf("%.80q %s", text, flaw)
	}
	return record.ParseElements(pieces, to.Elem(), zone)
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

// cutEnclosed reads a list as Spark, Java and DuckDB print one, with few of its elements in quotes or none.
// A null is an empty piece. So is a gap, which is left out unless keepGaps is set.
func cutEnclosed(rest, separator string, keepGaps bool) (pieces []string, flaw string) {
	for more := true; more; {
		rest = strings.TrimLeft(rest, " ")
		text, after, quoted := record.CutQuoted(rest)
		if quoted && (strings.TrimSpace(after) == "" || strings.HasPrefix(after, separator)) {
			if text != "" || keepGaps {
				pieces = append(pieces, text)
			}
			rest, more = strings.CutPrefix(after, separator)
			continue
		}
		text, rest, more = strings.Cut(rest, separator)
		switch text = strings.TrimSpace(text); {
		case text == "null" || text == "NULL" || text == "None":
			pieces = append(pieces, "")
		case text == "..." || text == "…" || strings.HasPrefix(text, "... ") && strings.HasSuffix(text, " more fields"):
			return nil, "was cut short when it was printed; export the whole list"
		case strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{") || quoted:
			return nil, "has a list or a stray quote within a list; write it as JSON, with one flat list"
		case text != "" || keepGaps:
			pieces = append(pieces, text)
		}
	}
	return pieces, ""
}
