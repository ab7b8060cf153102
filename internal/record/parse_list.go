package record

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const blanks = " \t\r\n"

var (
	// constructor matches what numpy, PyTorch and Spark print before a list, and arguments what may follow it.
	constructor = regexp.MustCompile(`^(?:(?:np\.)?array|tensor|DenseVector|WrappedArray|ArraySeq)\(`)
	arguments   = regexp.MustCompile(`^(?:,\s*\w+=[^\[\]]*)?\)$`)

	errNested       = errors.New("has a list within a list, or is a sparse vector; write one flat list with every element")
	errCutShort     = errors.New(`was cut short with "..." when it was printed; export it with tolist(), or as Parquet`)
	errDecimalComma = errors.New("may have decimal commas or thousands separators; write it as [0.1, 0.2]")
	errMixed        = errors.New("mixes separators, as with decimal commas; write it as [0.1, 0.2]")
	errNotAList     = errors.New(`is not a list; write ["a","b"] or a|b`)
)

// parseList reads a list as JSON, PostgreSQL, Python and its libraries print one, or as bare values.
func parseList(text string, to Type, zone *time.Location) (Value, error) {
	if text[0] == '[' && gjson.Valid(text) {
		return ParseJSON(gjson.Parse(text), to, zone)
	}
	return parseItems(text, to.Elem(), to.Elem(), zone)
}

// SplitTimes takes apart a list of times as Parse does, but leaves each element as text.
func SplitTimes(text string) (Value, error) {
	if text = trim(text); text == "" || isNaN(text) || text[0] == '[' && gjson.Valid(text) {
		return Parse(text, ListOf(String), nil)
	}
	return parseItems(text, Timestamp, String, nil)
}

// parseItems takes apart a list that is not JSON, by the rules for elements of the type written, and reads each as elem.
func parseItems(text string, written, elem Type, zone *time.Location) (Value, error) {
	items, err := splitList(text, written)
	if err != nil {
		return Value{}, misfit(text, err.Error())
	}
	elems := make([]Value, len(items))
	for i, item := range items {
		if item.null {
			continue
		}
		if elems[i], err = Parse(item.text, elem, zone); err != nil {
			return Value{}, elementError(i, err)
		}
	}
	return ListValue(elem, elems), nil
}

type listItem struct {
	text string
	null bool
}

func splitList(text string, elem Type) ([]listItem, error) {
	s := listScanner{elem: elem}
	if err := s.unwrap(strings.Trim(text, blanks)); err != nil {
		return nil, err
	}
	var items []listItem
	if s.bracket == 0 && !elem.IsNumber() {
		// Commas, spaces and parentheses are ordinary in text, so only bars divide it.
		for item := range strings.SplitSeq(text, "|") {
			items = append(items, listItem{text: item})
		}
		return items, nil
	}
	items = make([]listItem, 0, min(len(text)/8+1, 1024))
	for more := s.rest != "" || s.bracket == 0; more; {
		item, err := s.item()
		if err != nil {
			return nil, err
		}
		items = append(items, item)
		if more, err = s.separate(); err != nil {
			return nil, err
		}
	}
	if s.bracket == 0 && s.mayBeOneNumber(items) {
		return nil, errDecimalComma
	}
	return items, nil
}

// listScanner takes items and separators off the front of a list's content in turn.
type listScanner struct {
	rest string
	elem Type
	// bracket opened the list. It is zero for bare values.
	bracket byte
	// separator is the same throughout a list. A space stands for any run of blanks.
	separator byte
	// tight and loose are set by a separator with no blank after it, and by one with.
	tight, loose bool
}

// unwrap sets rest to what is inside the list's brackets.
func (s *listScanner) unwrap(text string) error {
	if strings.HasPrefix(text, "SparseVector(") && s.elem.IsNumber() {
		return errNested
	}
	if name := constructor.FindString(text); name != "" {
		text = text[len(name)-1:]
		if end := strings.LastIndexByte(text, ']') + 1; strings.HasPrefix(text, "([") && arguments.MatchString(text[end:]) {
			text = text[1:end]
		}
	}
	s.rest = text
	kind := strings.IndexAny("[{(", text[:min(1, len(text))])
	switch {
	case kind < 0 || text[0] == '(' && !s.elem.IsNumber():
		return nil
	case text[len(text)-1] != "]})"[kind]:
		return errNotAList
	}
	s.bracket, s.rest = text[0], strings.Trim(text[1:len(text)-1], blanks)
	if s.bracket == '(' && len(s.rest) > 1 && strings.IndexByte(s.rest, ',') == len(s.rest)-1 {
		s.rest = s.rest[:len(s.rest)-1] // a tuple of one
	}
	return nil
}

func (s *listScanner) item() (item listItem, err error) {
	// numpy 2 prints each element of a Python list as np.float32(0.1), and PyTorch as tensor(0.1).
	name, inner, wrapped := "", "", false
	if strings.HasPrefix(s.rest, "np.") || strings.HasPrefix(s.rest, "tensor(") {
		name, inner, wrapped = strings.Cut(s.rest, "(")
	}
	if wrapped = wrapped && !strings.ContainsAny(name, blanks+",;|"); wrapped {
		s.rest = inner
	}
	if s.rest != "" && (s.rest[0] == '"' || s.rest[0] == '\'') {
		var closed bool
		if item.text, s.rest, closed = CutQuoted(s.rest); !closed {
			return item, errNotAList
		}
	} else {
		item, err = s.word(wrapped)
	}
	if err == nil && wrapped {
		if s.rest, wrapped = strings.CutPrefix(s.rest, ")"); !wrapped {
			err = errNotAList
		}
	}
	return item, err
}

// CutQuoted takes a string in quotes of either kind, with Python's escapes, off the front of rest.
func CutQuoted(rest string) (text, after string, ok bool) {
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

func (s *listScanner) word(wrapped bool) (listItem, error) {
	end := strings.IndexFunc(s.rest, func(r rune) bool {
		return r <= ' ' || r == ',' || wrapped && r == ')' || (r == ';' || r == '|') && s.elem != String
	})
	if end < 0 {
		end = len(s.rest)
	}
	word := s.rest[:end]
	s.rest = s.rest[end:]
	// Only PostgreSQL leaves strings unquoted. In [a b], there is no telling one string from two.
	postgresText := s.elem == String && s.bracket == '{'
	switch {
	case word == "" && s.bracket != 0:
		return listItem{}, errors.New("has a separator with no element beside it")
	case word == "":
		return listItem{null: true}, nil
	case postgresText && word[0] != '{' && !strings.Contains(word, "}|"):
		return listItem{text: word, null: word == "NULL"}, nil
	case word[0] == '[' || word[0] == '{' || word[0] == '(' || strings.HasPrefix(word, "array("):
		return listItem{}, errNested
	case word == "..." || word == "…":
		return listItem{}, errCutShort
	case s.bracket == '{' && s.elem.IsNumber() && strings.Contains(word, ":"):
		return listItem{}, errNested
	case s.bracket != 0 && (word == "None" || word == "NULL" || word == "null" || isNaN(word)):
		return listItem{null: true}, nil
	case s.elem == String && !new(number).scan(word):
		return listItem{}, errNotAList
	}
	return listItem{text: word}, nil
}

// separate passes the separator after an item, and reports whether there was one.
func (s *listScanner) separate() (bool, error) {
	rest := strings.TrimLeft(s.rest, blanks)
	separator := byte(' ')
	switch {
	case rest == "":
		return false, nil
	case rest[0] == ',' || s.elem != String && (rest[0] == ';' || rest[0] == '|'):
		separator = rest[0]
		after := strings.TrimLeft(rest[1:], blanks)
		s.tight, s.loose = s.tight || len(after) == len(rest)-1, s.loose || len(after) < len(rest)-1
		rest = after
	case len(rest) == len(s.rest) || s.bracket == '{':
		return false, errNotAList
	}
	if s.separator != 0 && s.separator != separator {
		if !s.elem.IsNumber() {
			return false, errNotAList
		}
		return false, errMixed
	}
	s.rest, s.separator = rest, separator
	return true, nil
}

// mayBeOneNumber reports whether neighbouring bare items could be the pieces of a number: 0,5 or 1 000 or 0,1, 0,2.
func (s *listScanner) mayBeOneNumber(items []listItem) bool {
	if s.separator != ' ' && (s.separator != ',' || !s.tight) {
		return false
	}
	whole := true
	for _, item := range items[1:] {
		if len(item.text) > 1 && item.text[0] == '0' && item.text[1]-'0' <= 9 {
			return true
		}
		whole = whole && !strings.Contains(item.text, ".")
	}
	whole = whole && !strings.Contains(items[0].text, ".")
	return whole && s.separator == ',' && (s.loose || s.elem == Float && len(items) == 2)
}

// ListSpelledAsID reports whether SpelledAsID holds for any element of a list of numbers, however the list is written.
func ListSpelledAsID(text string) bool {
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(blanks+`|,;"'[{(`, r) }) {
		if spelledAsID(item) {
			return true
		}
	}
	return false
}

func parseArray(array gjson.Result, elem Type, zone *time.Location) (Value, error) {
	elems := make([]Value, 0, 16)
	for _, item := range array.ForEach {
		if elem != String && item.IsArray() {
			return Value{}, fmt.Errorf("%s %w", shorten(array.Raw), errNested)
		}
		v, err := ParseJSON(item, elem, zone)
		if err != nil {
			return Value{}, elementError(len(elems), err)
		}
		elems = append(elems, v)
	}
	return ListValue(elem, elems), nil
}
