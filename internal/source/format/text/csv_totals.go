package text

import (
	"regexp"
	"slices"
	"strings"
)

// tailRecords is room for a row of totals, the record above it, and the notes below.
const tailRecords = 8

// TotalWord is a pattern for the word that starts a row of totals.
const TotalWord = `(?i:(?:grand )?totals?|sum|summe|gesamt(?:ergebnis|summe)?|итого|всего|общий итог|合计|总计|合計|総計):?`

// totalLabel has what follows the word in its group, as in "Total (12 users)".
var totalLabel = regexp.MustCompile(`^` + TotalWord + `( .*)?$`)

// A tail holds the latest records of a part.
type tail struct {
	lines [tailRecords]int64
	raws  [tailRecords]string
	count int
	// oldest is the last long record. That is no row of totals and no note, so none before it is needed.
	oldest int
}

func (t *tail) add(line int64, raw string) {
	if len(raw) >= longLine {
		clear(t.raws[:])
		t.oldest = t.count
	}
	t.lines[t.count%tailRecords], t.raws[t.count%tailRecords] = line, raw
	t.count++
}

// totals returns the line of a row of totals that only notes follow, or 0. Keyed says that the first column names the records.
func (t *tail) totals(l layout, keyed bool) int64 {
	for i := t.count - 1; i > max(t.count-tailRecords, t.oldest); i-- {
		row, whole := cutLine(t.raws[i%tailRecords], l.Separator, l.Dialect)
		if !whole {
			break
		}
		if row.named == 1 && !isNumeral(row.Header[0]) {
			continue
		}
		if above, ok := cutLine(t.raws[(i-1)%tailRecords], l.Separator, l.Dialect); ok && row.sumsUp(above, keyed) {
			return t.lines[i%tailRecords]
		}
		break
	}
	return 0
}

// sumsUp asks for more than the word, since Total is also a brand and a term in a vocabulary.
func (c candidate) sumsUp(above candidate, keyed bool) bool {
	label := totalLabel.FindStringSubmatch(c.Header[0])
	switch {
	case label == nil:
		return false
	case isNumeral(above.Header[0]):
		return true
	case !keyed || label[1] != "":
		return false
	}
	capitalised := label[0] != strings.ToLower(label[0]) || label[0] == strings.ToUpper(label[0])
	return c.named < above.named || capitalised && !slices.ContainsFunc(c.Header[1:], func(text string) bool {
		_, byComma := comma.plain(text)
		return text != "" && !byComma && !isNumeral(text)
	})
}
