// Package keys describes each key of feeder.yaml once, in the YAML files beside this one.
// The loader, its hints, the JSON Schema, the reference and the hashes of settings all follow from that description.
package keys

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"feeder/internal/spec"
)

// Key describes one key. The files list keys in named groups, in which a.b stands under the last a above it.
type Key struct {
	Name string `yaml:"key"`
	// Text explains the key in the reference and in editors.
	Text string

	// Type is text, word, integer, number, boolean, duration, share, size, rate, path, zone or url.
	// It is mapping for one whose names are free, and empty for one with fixed keys.
	Type string
	// Format names a reader in the loader that takes the place of the type's own.
	Format string
	// Words are those that a word may be, and Foreign maps other tools' words to them.
	Words   []string
	Foreign map[string]string
	// Min and Max bound an integer. Min also bounds a duration, and a Min of 0 a number.
	Min, Max string
	// List allows a list of such values, and Each makes the key a mapping to them from names that the user chooses.
	List, Each bool
	// Or has the other forms that the key's own reader takes: a type, "list" or "off".
	Or []string

	// Keys are those under this one, which include the groups that Use names.
	Keys []*Key `yaml:"-"`
	Use  []string
	// Short names the one among them that a single value stands for.
	Short string

	// Default is read as if the user had written it, unless Defaults has one for the kind of pipeline.
	Default  string
	Defaults map[spec.Kind]string
	// Always records the default also for the kinds that lack the key.
	Always bool
	// Otherwise says in words what it means to leave out a key that has no Default.
	Otherwise string
	// Required keys must be there, and so must the neighbour that a key Needs. The message then shows its Example.
	Required       bool
	Needs, Example string

	// Kinds are the kinds of pipeline that have the key. Empty is all of them.
	Kinds []spec.Kind
	// Refusal tells the other kinds why they lack it. A key without Kinds is then refused for all.
	Refusal string
	// Unlisted makes it an unknown key for the other kinds.
	Unlisted bool
	// Same makes it another name for a neighbour. Aka has other tools' names for it, which only earn a hint.
	Same string
	Aka  []string

	// Secret keeps the value, or a URL's user, password and query, out of the pipeline that a run records.
	Secret bool
	// Outline says that even those who do not read a pipeline's source need the variables in this key.
	Outline bool
	// Changes is that of the key above, where it is left out.
	Changes Effect
	// Field is the path of the Go field that takes the value, if it is not named like the key.
	// "." is the struct of the key above, and "-" leaves the value to the code that reads the key above.
	Field string
}

//go:embed *.yaml
var files embed.FS

// Group returns the keys of a group. The caller must not change them.
func Group(name string) []*Key { return groups()[name] }

// Find returns the first of the keys that has the name and applies to the kind, or nil. Any key applies to an empty kind.
func Find(among []*Key, name string, kind spec.Kind) *Key {
	for _, k := range among {
		if k.Name == name && k.For(kind) {
			return k
		}
	}
	return nil
}

// For reports whether a kind of pipeline has the key.
func (k *Key) For(kind spec.Kind) bool {
	if k.Kinds == nil {
		return k.Refusal == ""
	}
	return kind == "" || slices.Contains(k.Kinds, kind)
}

// DefaultFor returns the text of the key's default in a kind of pipeline, or "".
func (k *Key) DefaultFor(kind spec.Kind) string { return cmp.Or(k.Defaults[kind], k.Default) }

// HasField reports whether the value goes into a field, which In returns.
func (k *Key) HasField() bool { return k.Field != "-" && k.For("") }

// In returns the key's field in the struct of the key above it.
func (k *Key) In(owner reflect.Value) reflect.Value {
	if k.Field == "." {
		return owner
	}
	for name := range strings.SplitSeq(cmp.Or(k.Field, strings.ReplaceAll(k.Name, "_", "")), ".") {
		owner = owner.FieldByNameFunc(func(field string) bool { return strings.EqualFold(field, name) })
		if !owner.IsValid() {
			panic(fmt.Sprintf("config key %s has no field %s", k.Name, name))
		}
	}
	return owner
}

var groups = sync.OnceValue(func() map[string][]*Key {
	listed := map[string][]*Key{"steps": steps()}
	entries, _ := files.ReadDir(".") // they are in the binary
	for _, entry := range entries {
		var some map[string][]*Key
		text, _ := files.ReadFile(entry.Name())
		// Every process pays for this at its start, and the loader's own parser would take several times as long.
		decoder := yaml.NewDecoder(bytes.NewReader(text))
		decoder.KnownFields(true)
		if err := decoder.Decode(&some); err != nil {
			panic(fmt.Sprintf("%s: %v", entry.Name(), err))
		}
		maps.Copy(listed, some)
	}
	nested := map[string][]*Key{}
	for name, group := range listed {
		nested[name] = nest(group)
	}
	for _, t := range spec.SourceTypes() {
		nested["each_source"] = append(nested["each_source"], nested[string(t)]...)
	}
	for _, group := range listed {
		for _, k := range group {
			for _, name := range k.Use {
				k.Keys = append(k.Keys, nested[name]...)
			}
		}
	}
	return nested
})

// nest puts each key with a dotted name under its parent, and gives another name for a key that key's description.
func nest(group []*Key) []*Key {
	top := &Key{}
	byPath := map[string]*Key{"": top}
	for _, k := range group {
		byPath[k.Name] = k
		dot := strings.LastIndexByte(k.Name, '.')
		parent := byPath[k.Name[:max(dot, 0)]]
		k.Name = k.Name[dot+1:]
		if k.Same != "" {
			same := Find(parent.Keys, k.Same, "")
			k.Type, k.Format, k.Min, k.Max = same.Type, same.Format, same.Min, same.Max
			k.Field = cmp.Or(same.Field, strings.ReplaceAll(same.Name, "_", ""))
			k.Text = "Another name for `" + k.Same + "`."
		}
		parent.Keys = append(parent.Keys, k)
	}
	return top.Keys
}

// steps returns the keys under budget, which are the steps of each kind's workflow.
func steps() (all []*Key) {
	for _, kind := range spec.Kinds() {
		for _, step := range kind.Steps() {
			k := Find(all, string(step), "")
			if k == nil {
				k = &Key{Name: string(step), Use: []string{"budget"}, Field: "-", Text: "The bounds of this step."}
				all = append(all, k)
			}
			k.Kinds = append(k.Kinds, kind)
		}
	}
	return all
}
