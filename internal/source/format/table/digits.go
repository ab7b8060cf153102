package table

import (
	"math/big"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// fullWidthLead is how the full-width digits and signs start in UTF-8.
const fullWidthLead = "\xef\xbc"

// Narrow returns a number or a date that was typed in full width, such as １２３, in ASCII.
func Narrow(text string) string {
	if text == "" || text[0]|text[len(text)-1] < utf8.RuneSelf {
		return text
	}
	return narrow(text)
}

func narrow(text string) string {
	const size = len("１")
	if len(text) < size || !strings.HasPrefix(text, fullWidthLead) && !strings.HasPrefix(text[len(text)-size:], fullWidthLead) {
		return text
	}
	return width.Fold.String(text)
}

// DecimalText drops trailing zeros, so that the id 7.00 is "7".
func DecimalText(unscaled *big.Int, scale int) string {
	digits, negative := strings.CutPrefix(unscaled.String(), "-")
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	point := len(digits) - scale
	text := strings.TrimSuffix(digits[:point]+"."+strings.TrimRight(digits[point:], "0"), ".")
	if negative {
		return "-" + text
	}
	return text
}
