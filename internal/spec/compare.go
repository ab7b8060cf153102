package spec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Difference is a setting that two pipelines do not share. Its values are JSON, or empty where the setting is left out.
type Difference struct{ Setting, Ours, Theirs string }

// Differences are sorted by their settings.
type Differences []Difference

// Compare returns the settings in which two pipelines differ. It leaves out their servers, and
// the folders of their configs, which matter only through the paths that they have become part of.
func Compare(ours, theirs Pipeline) Differences {
	a, b := ours.settings(), theirs.settings()
	all := maps.Clone(a)
	maps.Copy(all, b)
	var found Differences
	for _, setting := range slices.Sorted(maps.Keys(all)) {
		if a[setting] != b[setting] {
			found = append(found, Difference{setting, a[setting], b[setting]})
		}
	}
	return found
}

// settings maps the path of each setting, such as validate.min_rows, to its value.
func (p Pipeline) settings() map[string]string {
	p.Servers, p.Source.Root, p.Realtime.Source.Root = nil, "", ""
	p.Followers = slices.Clone(p.Followers)
	for i := range p.Followers {
		p.Followers[i].Given = nil
	}
	document, _ := json.Marshal(p) // a pipeline is plain data
	flat := map[string]string{}
	flatten(flat, "", document)
	return flat
}

func flatten(into map[string]string, path string, value json.RawMessage) {
	var fields map[string]json.RawMessage
	if !bytes.HasPrefix(value, []byte("{")) || json.Unmarshal(value, &fields) != nil {
		into[path] = string(value)
		return
	}
	for name, field := range fields {
		flatten(into, strings.TrimPrefix(path+"."+name, "."), field)
	}
}

// Under returns the differences in the given top-level settings.
func (ds Differences) Under(settings ...string) Differences {
	return slices.DeleteFunc(slices.Clone(ds), func(d Difference) bool {
		top, _, _ := strings.Cut(d.Setting, ".")
		return !slices.Contains(settings, top)
	})
}

// Describe names the first few, as in: keep.versions is 3 here and 2 on the worker.
func (ds Differences) Describe(ours, theirs string) string {
	const shown, absent = 4, "not set"
	var parts []string
	for _, d := range ds[:min(len(ds), shown)] {
		here, there := cmp.Or(d.Ours, absent), cmp.Or(d.Theirs, absent)
		parts = append(parts, fmt.Sprintf("%s is %.200s %s and %.200s %s", d.Setting, here, ours, there, theirs))
	}
	if len(ds) > shown {
		parts = append(parts, fmt.Sprintf("%d more settings differ", len(ds)-shown))
	}
	return strings.Join(parts, "; ")
}
