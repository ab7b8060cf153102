package text

import (
	"fmt"
	"strings"
)

// mayGroupByPoint reports whether the file could be from a spreadsheet that writes 1045 as 1.045.
// Those never separate fields by commas.
func (l layout) mayGroupByPoint() bool { return l.Separator == ";" || l.Separator == "\t" }

func groupedByPoint(text string) bool {
	text = strings.TrimPrefix(strings.TrimSpace(text), "-")
	point := len(text) - len(".000")
	return point >= 1 && point <= 3 && text[point] == '.' && text[0] != '0'
}

// points gathers what a column shows about the meaning of its points.
type points struct {
	// decimal is set by one value, such as 0.5, whose point cannot group thousands.
	decimal bool
	// suspect is set by semicolons, or by whole numbers among those with points.
	// Without either, three places throughout are only a fixed precision.
	suspect        bool
	example, place string
}

func (p *points) add(text string, s *splitter) {
	switch {
	case !strings.Contains(text, "."):
		p.suspect = p.suspect || text[len(text)-1]-'0' <= 9
	case !groupedByPoint(text):
		p.decimal = true
	case p.example == "":
		p.example, p.place = text, fmt.Sprintf("%s line %d", s.lines.name, s.line)
		p.suspect = p.suspect || s.separator == ";"
	}
}

func (p *points) ambiguous() bool { return p.example != "" && p.suspect && !p.decimal }
