package text

import (
	"slices"
	"strings"

	"feeder/internal/source"
	"feeder/internal/source/file/table"
	"feeder/internal/spec"
)

// layout is how one CSV part is arranged.
type layout struct {
	Separator string   `json:"separator"`
	Header    []string `json:"header"`
	// Fields holds, for each column of the schema, its index in the header.
	Fields []int `json:"fields"`
	// FloatKeys are the key columns that are written as 7.0 throughout the input.
	FloatKeys []int `json:"float_keys,omitempty"`
}

func (l layout) equal(other layout) bool {
	return l.Separator == other.Separator && slices.Equal(l.Header, other.Header)
}

// readHeader takes the first line that is not empty. It returns io.EOF if there is none.
func (f *Format) readHeader(l *lines, want source.Want) (layout, error) {
	for {
		line, err := l.next()
		if err != nil {
			return layout{}, err
		}
		if strings.Trim(line, " \t,;|\""+f.Separator) == "" {
			continue
		}
		if strings.Contains(line, "\r") {
			return layout{}, l.bareCR()
		}
		best, ok := f.bestLayout(line, table.Required(want))
		if !ok {
			return layout{}, l.errorf(l.number, "the header has a stray quote, or a name with a line break")
		}
		return best, nil
	}
}

// bestLayout takes the separator that yields the most wanted columns, and then the most columns.
func (f *Format) bestLayout(line string, required []string) (best layout, ok bool) {
	separators := []string{",", "\t", ";", "|"}
	switch {
	case f.Separator != "":
		separators = []string{f.Separator}
	case f.Kind == spec.TSV && (strings.Contains(line, "\t") || !strings.ContainsAny(line, ",;|")):
		separators = []string{"\t"}
	}
	bestFound := -1
	for _, separator := range separators {
		header, err := splitHeader(line, separator)
		if err != nil {
			continue
		}
		found := 0
		for _, name := range required {
			if slices.Contains(header, name) {
				found++
			}
		}
		if found > bestFound || found == bestFound && len(header) > len(best.Header) {
			best, bestFound = layout{Separator: separator, Header: header}, found
		}
	}
	return best, bestFound >= 0
}

func splitHeader(line, separator string) ([]string, error) {
	header := strings.Split(line, separator)
	if hasQuotedField(line, separator) {
		var err error
		if header, err = newCSVReader(strings.NewReader(line), separator).Read(); err != nil {
			return nil, err
		}
	}
	for i, name := range header {
		header[i] = strings.Clone(strings.TrimSpace(name))
	}
	return header, nil
}

// repeatsHeader spots the seam of files that were joined end to end.
func (l layout) repeatsHeader(fields []string) bool {
	last := len(fields) - 1
	if len(fields[last]) < len(l.Header[last]) {
		return false
	}
	for i, field := range fields {
		if strings.Trim(field, utf8BOM+` "`) != l.Header[i] {
			return false
		}
	}
	return true
}
