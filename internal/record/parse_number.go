package record

import "strings"

const (
	// From these magnitudes on, neighbouring integers share a float.
	maxExactFloat   = 1 << 53
	maxExactFloat32 = 1 << 24

	// Any integer of this many digits fits the type.
	safeIntDigits   = 18
	safeFloatDigits = 15
)

var powersOfTen = [safeFloatDigits + 1]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// number is a decimal numeral taken apart. Unlike strconv, it knows no hex, underscores or words.
type number struct {
	whole, fraction string
	digits          uint64 // whole and fraction as one integer; it wraps if they are long
	valid           bool
	negative        bool
	point, exponent bool
}

// scan fills in a zero number, in place because copying one costs as much as the scan.
func (n *number) scan(text string) (valid bool) {
	i := 0
	if text != "" && (text[0] == '-' || text[0] == '+') {
		n.negative = text[0] == '-'
		i++
	}
	start := i
	i, n.digits = scanDigits(text, i, 0)
	n.whole = text[start:i]
	if i < len(text) && text[i] == '.' {
		start = i + 1
		i, n.digits = scanDigits(text, start, n.digits)
		n.point, n.fraction = true, text[start:i]
	}
	if i+1 < len(text) && (text[i] == 'e' || text[i] == 'E') {
		n.exponent = true
		i++
		if i+1 < len(text) && (text[i] == '-' || text[i] == '+') {
			i++
		}
		i, _ = scanDigits(text, i, 0)
	}
	n.valid = i == len(text) && len(n.whole)+len(n.fraction) > 0
	return n.valid
}

func scanDigits(text string, i int, sum uint64) (int, uint64) {
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		sum = sum*10 + uint64(text[i]-'0')
	}
	return i, sum
}

// signed returns the whole part, which must have at most safeIntDigits.
func (n *number) signed() int64 {
	whole := n.digits
	if n.point {
		_, whole = scanDigits(n.whole, 0, 0)
	}
	if n.negative {
		return -int64(whole)
	}
	return int64(whole)
}

// shortFloat divides two exact floats, which rounds correctly and spares a second scan.
func (n *number) shortFloat() (float64, bool) {
	if !n.valid || n.exponent || len(n.whole)+len(n.fraction) > safeFloatDigits {
		return 0, false
	}
	f := float64(n.digits) / powersOfTen[len(n.fraction)]
	if n.negative {
		f = -f
	}
	return f, true
}

func isInfinity(text string) bool {
	text = strings.TrimPrefix(strings.TrimPrefix(text, "+"), "-")
	return strings.EqualFold(text, "inf") || strings.EqualFold(text, "infinity")
}

// SpelledAsID reports whether text starts as only an id would, such as 007 or +1555,
// so that reading it as a number would lose something.
func SpelledAsID(text string) bool { return spelledAsID(trim(text)) }

func spelledAsID(text string) bool {
	if text != "" && text[0] == '-' {
		text = text[1:]
	}
	return len(text) > 1 && (text[0] == '0' || text[0] == '+') && text[1]-'0' <= 9
}
