package config_test

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"feeder/internal/config/keys"
	"feeder/internal/spec"
)

// marker stands above each table of keys in docs/reference/config.md, and names the groups in it.
var marker = regexp.MustCompile(`(?m)^<!-- keys: (.*) -->\n\n?(?:\|.*\n)*`)

func code(words ...string) string { return "`" + strings.Join(words, "`, `") + "`" }

// absent says what holds when a key is left out. With no kind, it covers all kinds.
func absent(k *keys.Key, kind spec.Kind) string {
	text := k.Otherwise
	switch value := k.DefaultFor(kind); {
	case k.Required:
		text = "required"
	case value != "":
		text = code(value)
	}
	if kind == "" {
		for _, other := range slices.Sorted(maps.Keys(k.Defaults)) {
			text = fmt.Sprintf("%s; for `%s`, `%s`", cmp.Or(text, "none"), other, k.Defaults[other])
		}
	}
	return text
}

func typeText(k *keys.Key) string {
	text := k.Type
	switch {
	case k.Words != nil:
		text = code(k.Words...)
	case k.Max != "":
		text += fmt.Sprintf(" from %s to %s", k.Min, k.Max)
	case k.Min != "" && k.Min != "0":
		text += " from " + k.Min
	}
	forms := []string{text}
	if k.Keys != nil {
		forms = append(forms, "mapping")
	}
	if k.Short != "" {
		forms = append(forms, "its "+code(k.Short))
	}
	if k.List {
		forms = append(forms, "list")
	}
	if k.Each {
		forms = []string{strings.TrimSuffix("by name: "+joined(forms), ": ")}
	}
	text = joined(forms)
	if k.Or != nil {
		text += "; or " + joined(slices.Clone(k.Or))
	}
	if k.Secret {
		text += ", secret"
	}
	return text
}

func joined(forms []string) string {
	return strings.Join(slices.DeleteFunc(forms, func(form string) bool { return form == "" }), " or ")
}

// owners returns the kinds of pipeline or connection among the places, and nothing if that is all of them.
func owners(some []place) string {
	var names []string
	for _, p := range some {
		if p.owner == "" {
			return ""
		}
		if !slices.Contains(names, p.owner) {
			names = append(names, p.owner)
		}
	}
	switch {
	case len(names) >= len(spec.Kinds()):
		return ""
	case slices.Equal(names, []string{"features", "tags", "vectors", "lists"}):
		return "all but rules"
	}
	return strings.Join(names, ", ")
}

// outlineRow starts the row that says which unset variables stop all use of a pipeline.
var outlineRow = regexp.MustCompile(`(?m)^\| A pipeline's [^|]* \|`)

func outlineKeys() string {
	own := []string{"kind"}
	var inSource []string
	for _, p := range places() {
		switch name := strings.TrimPrefix(p.String(), "pipelines.NAME."); {
		case !p.key().Outline || slices.Contains(own, name):
		case len(p.path) == 3:
			own = append(own, name)
		default:
			inSource = append(inSource, name)
		}
	}
	return code(own...) + "; for `rules`, also " + code(inSource...)
}

// table leaves out a column whose cells are all the same, and so say nothing.
func table(header []string, rows [][]string) string {
	var text strings.Builder
	for _, row := range append([][]string{header, slices.Repeat([]string{"---"}, len(header))}, rows...) {
		for i, cell := range row {
			differs := slices.ContainsFunc(rows, func(other []string) bool { return other[i] != rows[0][i] })
			if differs {
				text.WriteString("| " + cell + " ")
			}
		}
		text.WriteString("|\n")
	}
	return text.String()
}

// generateReference returns docs/reference/config.md with its tables of keys written anew, and the index of keys.
func generateReference(t *testing.T) (page, index []byte) {
	t.Helper()
	placesOf := map[*keys.Key][]place{}
	first := map[string]*keys.Key{}
	for _, p := range places() {
		k := p.key()
		first[p.String()] = cmp.Or(first[p.String()], k)
		if k.Text == sameText {
			k = first[p.String()]
		}
		placesOf[k] = append(placesOf[k], p)
	}
	sections := map[*keys.Key]string{}
	old := outlineRow.ReplaceAllLiteralString(reference(t), "| A pipeline's "+outlineKeys()+" |")
	page = []byte(marker.ReplaceAllStringFunc(old, func(block string) string {
		before, _, _ := strings.Cut(old, block)
		headings := regexp.MustCompile(`(?m)^##+ (.*)`).FindAllStringSubmatch(before, -1)
		var rows [][]string
		var add func(prefix string, described []*keys.Key)
		add = func(prefix string, described []*keys.Key) {
			for _, k := range described {
				if placesOf[k] == nil {
					continue
				}
				sections[k] = headings[len(headings)-1][1]
				rows = append(rows, []string{code(prefix + k.Name), owners(placesOf[k]), typeText(k), absent(k, ""), k.Text})
				if k.Use == nil && k.Each {
					add(prefix+k.Name+"."+anyName+".", k.Keys)
				} else if k.Use == nil {
					add(prefix+k.Name+".", k.Keys)
				}
			}
		}
		groups := marker.FindStringSubmatch(block)[1]
		for name := range strings.FieldsSeq(groups) {
			// In tls.(tls), the group's keys are shown under "tls.".
			prefix, group, _ := strings.Cut(strings.TrimSuffix(name, ")"), "(")
			if group == "" {
				prefix, group = "", name
			}
			add(prefix, keys.Group(group))
		}
		return "<!-- keys: " + groups + " -->\n\n" + table([]string{"Key", "For", "Type", "Default", "Meaning"}, rows)
	}))
	return page, generateIndex(t, sections)
}

const indexHead = `# Config keys

<!-- Written by "make generate" from internal/config/keys. -->

This page lists every key of the config by its full path, with the section of the [reference](config.md) that explains it.
NAME is a name that you choose. Each step under "budget" takes the keys of [Budget](config.md#budget).

"Changes" says what follows when you edit a key of a pipeline. A pipeline that publishes versions makes a new one from the same input
after a change of **data**, **checks** or **pace**. A tags pipeline reads its source again after a change of **data** or **place**,
where a place is what leads to the input.

`

// generateIndex also fails the test for a key that is in no table of the reference.
func generateIndex(t *testing.T, sections map[*keys.Key]string) []byte {
	t.Helper()
	byPath := map[string][]place{}
	for _, p := range places() {
		if len(p.path) <= 4 || p.path[2] != "budget" {
			byPath[p.String()] = append(byPath[p.String()], p)
		}
	}
	var rows [][]string
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		p := byPath[path][0]
		section := sections[p.key()]
		if slices.Contains(keys.Group("steps"), p.key()) {
			section = "Budget"
		}
		if section == "" {
			t.Errorf("docs/reference/config.md has no table with %s: name its group in a marker there", path)
		}
		anchor := strings.NewReplacer(" ", "-", ",", "").Replace(strings.ToLower(section))
		effect := strings.TrimSuffix(string(p.effect()), string(keys.Nothing))
		rows = append(rows, []string{code(path), owners(byPath[path]), effect, fmt.Sprintf("[%s](config.md#%s)", section, anchor)})
	}
	return []byte(indexHead + table([]string{"Key", "For", "Changes", "See"}, rows))
}
