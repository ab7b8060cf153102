package text

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

// maxExactKey is where neighbouring integers start to share a float.
const maxExactKey = 1 << 53

var (
	// printedObject is how Python prints bytes and the scalars of numpy and PyTorch, and mongoexport an id.
	printedObject = regexp.MustCompile(`^(?:b'(.*)'|b"(.*)"|np\.str_\('(.*)'\)|(?:np\.u?int\d+|tensor)\((-?\d+)\)|` +
		`ObjectId\("?([0-9a-f]{24})"?\))$`)
	// exponentForm has a number's whole part, fraction, letter with its sign, and exponent.
	exponentForm = regexp.MustCompile(`^-?(\d)(?:[.,](\d+))?([eE]\+?)(\d{1,3})$`)
)

// keyForms counts how the values of a key column are written. A form that is also found in real ids,
// such as 7.0 or '71, counts as a tool's work only in a column where most keys are numbers or have such a form.
type keyForms struct {
	digits, floats, marked, others int64
	// fractions is set by a key such as 1.1 or 1.0.2, beside which 1.0 is a version.
	fractions bool
	widths    keyWidths
}

func (k *keyForms) add(text string) {
	k.widths.add(text)
	switch digits := strings.TrimPrefix(text, "-"); {
	case digitRun(digits) == len(digits):
		k.digits++
	case text[0] == '\'' || isSpacedNumber(text) || isFullWidth(text):
		k.marked++
	case digits[0]-'0' > 9:
		k.others++
	case isWholeFloat(text) || isExponent(text, true):
		k.floats++
	default:
		k.others++
		k.fractions = k.fractions || digits[digitRun(digits)] == '.'
	}
}

// numbered reports whether most of the keys are whole numbers.
func (k *keyForms) numbered() bool { return k.digits+k.floats > k.others }

// regular reports whether the doubtful forms are to be undone, and decorated whether there are any to undo.
func (k *keyForms) regular() bool   { return k.digits+k.floats+k.marked > k.others && !k.fractions }
func (k *keyForms) decorated() bool { return k.floats+k.marked > 0 && k.regular() }

// keyWidths knows a column of char(n): its keys have one width, and spaces fill them up at the end.
// Anywhere else a space belongs to its key, as in a tokenizer's " the" beside "the".
type keyWidths struct {
	// width is that of most keys, if any is, and lead is by how many they outnumber the others.
	width      int
	lead, keys int64
	// spaces counts those at the ends of the keys, up to the two that are no accident.
	spaces int
}

func (w *keyWidths) add(text string) {
	w.keys++
	switch {
	case text[0] == ' ' && strings.TrimLeft(text, " ") != "":
		w.lead = max(w.lead-1, 0)
	case w.lead == 0:
		w.width, w.lead = utf8.RuneCountInString(text), 1
	case hasWidth(text, w.width):
		w.lead++
	default:
		w.lead--
	}
	if w.spaces < 2 && text[len(text)-1] == ' ' {
		w.spaces += len(text) - len(strings.TrimRight(text, " "))
	}
}

// padding returns the width to which the keys are padded, or 0. A few stray keys do not change how the others are read.
func (w *keyWidths) padding() int {
	if w.spaces < 2 || 10*w.lead < 9*w.keys {
		return 0
	}
	return w.width
}

// hasWidth allows for databases that pad to a number of bytes.
func hasWidth(text string, width int) bool {
	return len(text) == width || utf8.RuneCountInString(text) == width
}

// isSpacedNumber knows a whole number with spaces around it.
func isSpacedNumber(text string) bool {
	if text[0] != ' ' && text[len(text)-1] != ' ' {
		return false
	}
	digits := strings.TrimPrefix(strings.Trim(text, " "), "-")
	return digits != "" && (digitRun(digits) == len(digits) || isWholeFloat(digits))
}

// isFullWidth knows a whole number such as １２３.
func isFullWidth(text string) bool {
	narrow := table.Narrow(text)
	return len(narrow) < len(text) && digitRun(narrow) == len(narrow)
}

// keyColumns are those that hold keys: the pipeline's own, and those that name the records of others.
type keyColumns []keyColumn

type keyColumn struct {
	column int
	keyForms
}

// watch adds a column if it holds keys.
func (keys *keyColumns) watch(want source.Want, name string, column int) {
	if slices.Contains(want.Key, name) || slices.Contains(want.ForeignKeys, name) {
		*keys = append(*keys, keyColumn{column: column})
	}
}

// of returns nil for a column that holds no keys.
func (keys *keyColumns) of(column int) *keyForms {
	for i := range *keys {
		if key := &(*keys)[i]; key.column == column {
			return &key.keyForms
		}
	}
	return nil
}

// addKey notes how a column of keys is to be read.
func (d *detail) addKey(column int, forms *keyForms) {
	if column >= d.Keys {
		d.ForeignKeys = append(d.ForeignKeys, column)
	}
	if forms.decorated() {
		d.DecoratedKeys = append(d.DecoratedKeys, column)
	}
	if width := forms.widths.padding(); width > 0 {
		if d.PaddedKeys == nil {
			d.PaddedKeys = map[int]int{}
		}
		d.PaddedKeys[column] = width
	}
}

// A keyStyle is what a tool has done to a column of keys.
type keyStyle struct {
	// decorated says that the doubtful forms are to be undone.
	decorated bool
	// padding is the width up to which spaces fill the keys, or 0.
	padding int
}

// realKey undoes what a tool has made of a key that is not empty. It undoes the doubtful forms only in a decorated column.
func realKey(text string, style keyStyle) (string, error) {
	if style.padding > 0 && hasWidth(text, style.padding) {
		text = strings.TrimRight(text, " ")
	}
	// A byte-order mark is left where files were joined, or read in the wrong encoding.
	if text = strings.TrimPrefix(text, utf8BOM); text == "" {
		return "", nil
	}
	decorated := style.decorated
	if decorated && isSpacedNumber(text) {
		text = strings.Trim(text, " ")
	}
	switch last := text[len(text)-1]; {
	case decorated && isFullWidth(text):
		return table.Narrow(text), nil
	case last == '\'' || last == '"' || last == ')':
		if m := printedObject.FindStringSubmatch(text); m != nil {
			return printedKey(text, strings.Join(m[1:], ""))
		}
		if inner, ok := unwrapFormula(text); ok {
			return inner, nil
		}
	case isExponent(text, decorated):
		return writeOut(text)
	case decorated && isWholeFloat(text):
		whole, _, _ := strings.Cut(text, ".")
		// More than one zero is a decimal's scale, and a decimal is exact.
		if n, _ := strconv.ParseFloat(strings.TrimPrefix(whole, "-"), 64); n >= maxExactKey && len(text) == len(whole)+len(".0") {
			return "", roundedError(text)
		}
		return whole, nil
	}
	if inner, marked := strings.CutPrefix(text, "'"); marked && decorated {
		return strings.TrimSuffix(inner, "'"), nil
	}
	return text, nil
}

func printedKey(text, inner string) (string, error) {
	if strings.Contains(inner, `\`) {
		return "", fmt.Errorf("%.80s is as Python prints it, with escapes; "+
			"decode the column before the export, or keep it so with `verbatim: true`", text)
	}
	return inner, nil
}

// unwrapFormula reads ="007", with which exports keep a spreadsheet from making a number of text.
func unwrapFormula(text string) (inner string, ok bool) {
	if len(text) < len(`=""`) || text[0] != '=' || text[1] != '"' || text[len(text)-1] != '"' {
		return text, false
	}
	if inner = text[2 : len(text)-1]; strings.Contains(inner, `"`) {
		return text, false
	}
	return inner, true
}

// isWholeFloat knows 7.0, as pandas writes every integer of a column that has a blank.
func isWholeFloat(text string) bool {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	zeros := fraction != "" && strings.Trim(fraction, "0") == ""
	return zeros && whole != "" && digitRun(whole) == len(whole) && (whole[0] != '0' || whole == "0")
}

// isExponent knows 1e+05, and if unsigned is set also Java's 1.0E7. It leaves out 1e5, which may be a hash.
func isExponent(text string, unsigned bool) bool {
	signed := len(text) > 3 && (text[len(text)-3] == '+' || text[len(text)-2] == '+')
	return (signed || unsigned && strings.Contains(text, "E") && strings.Contains(text, ".")) && exponentForm.MatchString(text)
}

// writeOut gives all the digits of a number that isExponent knows, unless its writer may have dropped digits.
func writeOut(text string) (string, error) {
	m := exponentForm.FindStringSubmatch(text)
	fraction, letter := m[2], m[3]
	exponent, _ := strconv.Atoi(m[4])
	number, _ := strconv.ParseFloat(m[1]+"."+fraction+"e"+m[4], 64)
	zeros := exponent - len(fraction)
	switch {
	case zeros > 0 && letter == "E+" && len(m[4]) > 1:
		return "", fmt.Errorf("%q is an id that a spreadsheet has rounded; export the column as text", text)
	// R, which drops no digit, takes this form only where it is the shorter. C's %g keeps six digits.
	case number >= maxExactKey,
		zeros > 0 && letter == "e+" && (len(fraction) >= 5 || exponent >= 15 || len(strings.TrimPrefix(text, "-")) > exponent):
		return "", roundedError(text)
	}
	if text[0] == '-' {
		number = -number
	}
	return strconv.FormatFloat(number, 'f', -1, 64), nil
}

func roundedError(text string) error {
	return fmt.Errorf("%q went through a float, and may have lost digits; export the column as integers or as text", text)
}
