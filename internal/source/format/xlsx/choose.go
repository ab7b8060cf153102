package xlsx

import (
	"fmt"
	"slices"
	"strings"

	"feeder/internal/fault"
	"feeder/internal/source"
)

func (b *book) sheetNamed(name string) (sheet, error) {
	if i := slices.IndexFunc(b.sheets, func(s sheet) bool { return strings.EqualFold(s.name, name) }); i >= 0 {
		return b.sheets[i], nil
	}
	return sheet{}, fault.Config.Errorf("%s has no sheet %q; set `sheet:` to one of %s", b.name, name, names(b.sheets))
}

// chooseSheet returns the sheet that is set, else the only visible one with cells, else the only one of those that has the key.
func (f *Format) chooseSheet(b *book, want source.Want) (sheet, error) {
	if f.Sheet != "" {
		return b.sheetNamed(f.Sheet)
	}
	var filled, keyed []sheet
	for _, s := range b.sheets {
		if s.hidden {
			continue
		}
		top, err := topRows(b, s, 0)
		if err != nil {
			return sheet{}, err
		}
		if len(top) > 0 {
			filled = append(filled, s)
		}
		if slices.ContainsFunc(top, func(r row) bool { return headerOf(r, want.Key).count(want.Key) == len(want.Key) }) {
			keyed = append(keyed, s)
		}
	}
	switch {
	case len(filled) == 1:
		return filled[0], nil
	case len(keyed) == 1:
		return keyed[0], nil
	case len(filled) > 1:
		return sheet{}, fault.Config.Errorf("%s has several sheets; set `sheet:` to one of %s", b.name, names(filled))
	case slices.ContainsFunc(b.sheets, func(s sheet) bool { return s.hidden }):
		return sheet{}, fault.Config.Errorf("%s has no visible sheet with cells; set `sheet:` to one of %s", b.name, names(b.sheets))
	}
	return b.sheets[0], nil
}

func names(sheets []sheet) string {
	quoted := make([]string, len(sheets))
	for i, s := range sheets {
		quoted[i] = fmt.Sprintf("%q", s.name)
	}
	return strings.Join(quoted, ", ")
}
