package text

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

// fold gives "User ID" and "user_id" one form.
func fold(name string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(cases.Fold().String(norm.NFC.String(name)), "_", " ")), " ")
}

func spellings(names []string) map[string][]string {
	byFold := map[string][]string{}
	for _, name := range names {
		if folded := fold(name); !slices.Contains(byFold[folded], name) {
			byFold[folded] = append(byFold[folded], name)
		}
	}
	return byFold
}

// knownNames lists the spellings that a header's names may take, the pipeline's own first.
func knownNames(want source.Want, earlier []string) []string {
	return slices.Concat(table.Required(want), want.Select, slices.Sorted(maps.Keys(want.Held)), earlier)
}

// respellHeader gives each name its known spelling, unless the header has that spelling too.
func respellHeader(l *lines, header []string, spelling map[string][]string) error {
	written := slices.Clone(header)
	for i, name := range written {
		known := spelling[fold(name)]
		if name == "" || len(known) == 0 || slices.Contains(written, known[0]) {
			continue
		}
		if twin := slices.Index(header, known[0]); twin >= 0 {
			return fault.Config.Errorf("%s line %d: the header has %q and %q, and either could be %q; spell it as the file does",
				l.name, l.number, written[twin], name, known[0])
		}
		header[i] = known[0]
	}
	return nil
}

// repeatsHeader spots the seam of files that were joined end to end.
func (l layout) repeatsHeader(fields []string) bool {
	last := len(fields) - 1
	if len(fields[last]) < len(l.Header[last]) {
		return false
	}
	for i, field := range fields {
		field, name := strings.Trim(field, utf8BOM+` "`), l.Header[i]
		if field != name && (len(fields) == 1 || len(field) != len(name) || fold(field) != fold(name)) {
			return false
		}
	}
	return true
}
