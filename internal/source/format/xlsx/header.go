package xlsx

import (
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

// headerWithin is how many rows with cells are searched for the header.
const headerWithin = 50

// header has the name of each of a sheet's columns from A on, or "".
type header struct {
	// row is the last one that is no record.
	row   int64
	names []string
}

// readHeader returns io.EOF for a sheet with no cells.
func (f *Format) readHeader(b *book, s sheet, want source.Want) (header, error) {
	top, err := topRows(b, s, f.Header.Line)
	if err != nil {
		return header{}, err
	}
	known := slices.Concat(table.Required(want), want.Select, f.Header.Names, slices.Sorted(maps.Keys(want.Held)))
	switch {
	case f.Header.Line > 0 && (len(top) == 0 || top[0].number != f.Header.Line):
		return header{}, fault.Config.Errorf("%s row %d is empty, but `header:` names it", b.name, f.Header.Line)
	case len(top) == 0:
		return header{}, io.EOF
	case f.Header.Line > 0:
		return headerOf(top[0], known), nil
	case f.Header.Names != nil:
		if own := headerOf(top[0], known); own.count(f.Header.Names) == len(f.Header.Names) {
			return own, nil
		}
		return header{names: f.Header.Names}, nil
	}
	best := chooseHeader(top, table.Required(want), known)
	for _, above := range top[:best] {
		if len(above.cells) > 1 && len(above.cells) >= len(top[best].cells) {
			return header{}, fault.Config.Errorf("%s row %d looks like a record, but the header is in row %d; "+
				"to pass over all above that, set `header: %[3]d`",
				b.name, above.number, top[best].number)
		}
	}
	return headerOf(top[best], known), nil
}

func topRows(b *book, s sheet, from int64) (top []row, _ error) {
	rows, err := b.rows(s)
	for err == nil && len(top) < headerWithin {
		var r row
		if r, err = rows.next(); err == nil && r.number >= from {
			top = append(top, r)
		}
	}
	if errors.Is(err, io.EOF) {
		return top, nil
	}
	return top, err
}

// chooseHeader takes the first row with the most required names, unless it is far narrower than a later one, as a title is.
func chooseHeader(top []row, required, known []string) int {
	best, most := 0, headerOf(top[0], known).count(required)
	for i, r := range top {
		found := headerOf(r, known).count(required)
		belowTitle := len(r.cells) >= 2*len(top[best].cells) && !r.hasNumber()
		if found > most || found == most && belowTitle {
			best, most = i, found
		}
	}
	return best
}

// headerOf gives a name such as User ID the known spelling user_id, unless another column has that.
func headerOf(r row, known []string) header {
	h := header{row: r.number, names: make([]string, r.cells[len(r.cells)-1].column+1)}
	for _, c := range r.cells {
		h.names[c.column] = c.text()
	}
	spelling := map[string]string{}
	for _, name := range slices.Backward(known) {
		if !slices.Contains(h.names, name) {
			spelling[fold(name)] = name
		}
	}
	for i, name := range h.names {
		if spelt, ok := spelling[fold(name)]; ok && !slices.Contains(known, name) {
			h.names[i] = spelt
		}
	}
	return h
}

func fold(name string) string { return strings.ReplaceAll(strings.ToLower(name), " ", "_") }

func (h header) count(names []string) (found int) {
	for _, name := range names {
		if slices.Contains(h.names, name) {
			found++
		}
	}
	return found
}
