package table

import (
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
