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
	"feeder/test/docgen"
)

// marker stands above each table of keys in docs/reference/config.md, and names the groups in it.
var marker = regexp.MustCompile(`(?m)^<!-- keys: (.*) -->\n\n?(?:These keys go .*\n\n)?(?:\|.*\n)*`)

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

// table leaves out a column whose cells are all the same, and so say nothing. Changes says something even then, unless it is empty.
func table(header []string, rows [][]string) string {
	var text strings.Builder
	for _, row := range append([][]string{header, slices.Repeat([]string{"---"}, len(header))}, rows...) {
		for i, cell := range row {
			differs := slices.ContainsFunc(rows, func(other []string) bool { return other[i] != rows[0][i] })
			if differs || header[i] == "Changes" && rows[0][i] != "" {
				text.WriteString("| " + cell + " ")
			}
		}
		text.WriteString("|\n")
	}
	return text.String()
}

// effects says what a change of a key does at its places.
func effects(some []place) string {
	found := map[string]bool{}
	for _, p := range some {
		found[strings.TrimSuffix(string(p.effect()), string(keys.Nothing))] = true
	}
	return joined(slices.Sorted(maps.Keys(found)))
}

// placesByKey has the places at which each key of the reference can stand.
func placesByKey() map[*keys.Key][]place {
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
	return placesOf
}

// A keyTable is what stands under one marker.
type keyTable struct {
	placesOf map[*keys.Key][]place
	// shown is shared by all the tables.
	shown map[*keys.Key]bool

	rows    [][]string
	parents map[string]bool
}

func (k *keyTable) add(prefix string, described []*keys.Key) {
	for _, key := range described {
		some := k.placesOf[key]
		if some == nil {
			continue
		}
		k.shown[key] = true
		if k.rows == nil {
			k.noteParents(prefix+key.Name, some)
		}
		k.rows = append(k.rows, []string{code(prefix + key.Name), owners(some), typeText(key), absent(key, ""), effects(some), key.Text})
		if key.Use == nil && key.Each {
			k.add(prefix+key.Name+"."+anyName+".", key.Keys)
		} else if key.Use == nil {
			k.add(prefix+key.Name+".", key.Keys)
		}
	}
}

var budgetStep = regexp.MustCompile(`\.budget\.\w+\.`)

// noteParents goes by the table's first key. A later one, such as tls, may also be in other tables.
func (k *keyTable) noteParents(name string, some []place) {
	for _, p := range some {
		path := budgetStep.ReplaceAllString(p.String(), ".budget.STEP.")
		if parent, ok := strings.CutSuffix(path, "."+name); ok {
			k.parents[parent] = true
		}
	}
}

func (k *keyTable) String() string {
	where := "at the top level"
	if len(k.parents) > 0 {
		where = "under `" + strings.Join(slices.Sorted(maps.Keys(k.parents)), "` or `") + "`"
	}
	return "These keys go " + where + ".\n\n" + table([]string{"Key", "For", "Type", "Default", "Changes", "Meaning"}, k.rows)
}

func TestReferenceIsCurrent(t *testing.T) {
	placesOf, shown := placesByKey(), map[*keys.Key]bool{}
	page := outlineRow.ReplaceAllLiteralString(reference(t), "| A pipeline's "+outlineKeys()+" |")
	page = marker.ReplaceAllStringFunc(page, func(block string) string {
		section := &keyTable{placesOf: placesOf, shown: shown, parents: map[string]bool{}}
		groups := marker.FindStringSubmatch(block)[1]
		for name := range strings.FieldsSeq(groups) {
			// In tls.(tls), the group's keys are shown under "tls.".
			prefix, group, _ := strings.Cut(strings.TrimSuffix(name, ")"), "(")
			if group == "" {
				prefix, group = "", name
			}
			section.add(prefix, keys.Group(group))
		}
		return "<!-- keys: " + groups + " -->\n\n" + section.String()
	})
	docgen.File(t, "../../docs/reference/config.md", page)

	for key, some := range placesOf {
		// The steps are in the tables of default budgets.
		if !shown[key] && !slices.Contains(keys.Group("steps"), key) {
			t.Errorf("docs/reference/config.md has no table with %s: name its group in a marker there", some[0])
		}
	}
}
