package text

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"feeder/internal/fault"
	"feeder/internal/record"
)

// A mark is what stands before a number's fraction.
type mark string

const (
	point mark = "."
	comma mark = ","
)

// groupers may stand between thousands, unless one is the mark.
const groupers = ".,' \u00a0\u2009\u202f\u2019"

// plain returns a numeral such as 1.234,5 as programs write it, if it is one under this mark.
func (m mark) plain(text string) (numeral string, ok bool) {
	whole, fraction, marked := strings.Cut(strings.TrimSpace(text), string(m))
	digits := strings.TrimPrefix(whole, "-")
	lead := digitRun(digits)
	if n := digitRun(fraction); marked && (n == 0 || n < len(fraction) && fraction[n]|0x20 != 'e') || !marked && lead == 0 {
		return text, false
	}
	if lead < len(digits) {
		grouper, size := utf8.DecodeRuneInString(digits[lead:])
		if lead == 0 || lead > 3 || digits[0] == '0' || !strings.ContainsRune(groupers, grouper) {
			return text, false
		}
		for rest := digits[lead:]; rest != ""; rest = rest[size+3:] {
			if !strings.HasPrefix(rest, digits[lead:lead+size]) || digitRun(rest[size:]) != 3 {
				return text, false
			}
		}
		whole = strings.ReplaceAll(whole, string(grouper), "")
	} else if !marked || m == point {
		return text, true
	}
	if marked {
		return whole + "." + fraction, true
	}
	return whole, true
}

func digitRun(text string) (n int) {
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return n
}

func isNumeral(text string) bool {
	_, ok := point.plain(text)
	return ok
}

// isBare reports whether text has no grouper but a point.
func isBare(text string) bool {
	for i := range len(text) {
		if b := text[i]; b == ',' || b == ' ' || b == '\'' || b >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// parse reads a cell of a column of numbers.
func (m mark) parse(text string, to record.Type) (record.Value, error) {
	numeral, ok := m.plain(text)
	if !ok && m == comma && strings.Contains(text, ".") {
		return record.Value{}, fmt.Errorf("%.80q is not a number with a decimal comma (see: `decimal:`)", text)
	}
	v, err := record.Parse(numeral, to, nil)
	if _, other := comma.plain(text); err != nil && !ok && other {
		err = fmt.Errorf("%.80q is a number only with a decimal comma (see: `decimal:`)", text)
	}
	return v, err
}

// A sighting is the first cell of its kind.
type sighting struct{ text, place string }

func (first *sighting) see(text string, s *splitter) {
	if first.text == "" {
		*first = sighting{strings.Clone(text), fmt.Sprintf("%s line %d", s.lines.name, s.line)}
	}
}

// numerals gathers what a column shows about its type and its mark.
type numerals struct {
	// underPoint and underComma are the types that the column has under each mark. They are kept only where it is inferred.
	underPoint, underComma record.Guess
	// points and commas count the cells that are numbers under that mark alone.
	points, commas int64
	// either is a cell such as 1,045, which is another number under each mark.
	either, firstComma sighting
	// dotted is a cell such as 1.045, and round one such as 1.200, which no program writes beside whole numbers.
	dotted, round sighting
	// integers is set by a cell of digits alone, and amounts by one that no phone number or address looks like.
	integers, amounts bool
	// words says that an inferred column is not one of numbers under any mark.
	words bool
}

// add takes in a cell. Where the mark is sure to be a point, most cells need no closer look.
func (n *numerals) add(text string, inferred, pointed bool, s *splitter) {
	if n.words || pointed && isBare(text) {
		n.addBare(text, inferred, s)
		return
	}
	asPoint, byPoint := point.plain(text)
	asComma, byComma := comma.plain(text)
	switch {
	case byPoint && byComma && asPoint != asComma:
		n.either.see(text, s)
		if strings.Contains(text, ".") {
			n.addDotted(text, s)
		}
		n.amounts = true
	case byPoint && byComma:
		n.integers = n.integers || asPoint == text
		n.amounts = n.amounts || asPoint == text
	case byPoint:
		n.points++
		n.amounts = n.amounts || strings.Contains(text, ".")
	case byComma:
		n.commas++
		n.firstComma.see(text, s)
		n.amounts = n.amounts || strings.Contains(text, ",")
	}
	if !inferred {
		return
	}
	n.underPoint.Add(asPoint)
	if !byComma && strings.Contains(text, ".") {
		asComma = "text"
	}
	n.underComma.Add(asComma)
	n.words = !byPoint && !byComma && n.underPoint.HasText() && n.underComma.HasText()
}

// addWord makes an inferred column one of text.
func (n *numerals) addWord() {
	n.underPoint.Add("text")
	n.words = true
}

func (n *numerals) addDotted(text string, s *splitter) {
	n.dotted.see(text, s)
	if strings.HasSuffix(text, "0") {
		n.round.see(text, s)
	}
}

func (n *numerals) addBare(text string, inferred bool, s *splitter) {
	if inferred {
		n.underPoint.Add(text)
	}
	digits := strings.TrimPrefix(text, "-")
	switch lead := digitRun(digits); {
	case n.words:
	case lead == len(digits):
		n.integers, n.amounts = true, true
	case digits[lead] == '.' && lead+1+digitRun(digits[lead+1:]) == len(digits):
		if lead > 0 && lead <= 3 && len(digits) == lead+4 && digits[0] != '0' {
			n.addDotted(text, s)
		} else {
			n.points++
		}
	case inferred:
		n.underComma.Add(text)
		n.words = n.underComma.HasText()
	}
}

// typeUnder returns an inferred column's type.
func (n *numerals) typeUnder(m mark) record.Type {
	t := n.underPoint.Type()
	if m == comma && !n.words && (t.IsNumber() || t == record.String) {
		t = n.underComma.Type()
	}
	if t == record.Int64 && !n.amounts {
		return record.String
	}
	return t
}

// couldBeNumbers reports whether the mark matters to a column of that settled type.
func (n *numerals) couldBeNumbers(settled record.Type) bool {
	return settled.IsNumber() ||
		settled == record.Unknown && !n.words && (n.typeUnder(point).IsNumber() || n.commas > 0 && n.typeUnder(comma).IsNumber())
}

// shown returns the mark that most of the telling cells have, if any.
func (n *numerals) shown() mark {
	switch {
	case n.commas > n.points:
		return comma
	case n.points > 0:
		return point
	}
	return ""
}

// settle returns a column's mark, by its own cells or else by the one that the other columns agree on.
// The separator is empty if the parts differ in it.
func (n *numerals) settle(c record.Column, separator string, others mark) (mark, error) {
	inferred := c.Type == record.Unknown
	own := n.shown()
	doubt := cmp.Or(n.either, n.dotted)
	grouped := strings.Contains(n.either.text, ",")
	switch {
	case own == comma && inferred && separator != ";":
		return "", fault.Config.Errorf("%s: %s %q may be a number with a decimal comma, or text; "+
			"set `decimal: \",\"` for numbers, or `decimal: \".\"` to keep it as text", n.firstComma.place, c.Name, n.firstComma.text)
	case n.either.text != "" && n.commas > 0 && (n.points > 0 || separator == ","):
		// It has both marks, so nothing settles the cell.
	case doubt.text != "" && (separator == "" || separator == "," && cmp.Or(own, others) == comma):
		// Other cells or other parts are written another way.
	case own == "" && n.round.text != "" && n.integers && others != comma && (others == "" || separator == ";"):
		doubt = n.round
	case separator == ",":
		// Spreadsheets that write decimal commas separate by semicolons.
		if !grouped || !inferred || own == point || n.integers || others == point {
			return point, nil
		}
	case own != "":
		return own, nil
	case n.either.text == "":
		return point, nil
	case others != "":
		return others, nil
	case !grouped && separator != ";" && (c.Type == record.Float || inferred && !n.integers):
		return point, nil // three places throughout are only a fixed precision
	}
	return "", fault.Config.Errorf("%s: %s %q may have a decimal mark or a thousands separator; set `decimal: \".\"` or `decimal: \",\"`",
		doubt.place, c.Name, doubt.text)
}
