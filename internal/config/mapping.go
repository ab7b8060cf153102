package config

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"feeder/internal/config/keys"
	"feeder/internal/spec"
)

// Mappings with fixed keys are read here, as package keys describes them.

// readers has, by key, the code for the values that do not just go into their fields.
type readers map[string]func(value)

// refusals says, for keys that belong to another type of source, why they are wrong here.
type refusals map[string]string

// fields reads a mapping into the struct that target points to, or the single value that is short for it.
// It returns nil if v is no mapping.
func (v value) fields(target any, own readers) found {
	if v.n.shape == mapping || v.desc.Short == "" {
		return v.mapping(target, own, nil)
	}
	fill(target, v.desc.Keys, v.kind)
	v.as(v.desc.Short).readKey(target, own)
	found{v.desc.Short: v}.checkKeys(v, v.desc.Keys)
	return nil
}

// mapping is fields without the short form. It reads in file order. Refused keys are neither read, found nor suggested.
func (v value) mapping(target any, own readers, refused refusals) found {
	for name := range own {
		if keys.Find(v.desc.Keys, name, "") == nil {
			panic(fmt.Sprintf("config key %s is read under %s, and not described", name, v.desc.Name))
		}
	}
	fill(target, v.desc.Keys, v.kind)
	known := slices.DeleteFunc(slices.Clone(v.desc.Keys), func(k *keys.Key) bool { return !k.For(v.kind) || refused[k.Name] != "" })
	children := v.entries("a mapping with keys such as " + strings.Join(namesOf(known), ", "))
	if v.n.shape != mapping && v.n.shape != nothing {
		return nil
	}
	f := found{}
	for _, child := range children {
		switch why := cmp.Or(v.refusal(child.key), refused[child.key]); {
		case why != "":
			child.fail("%s", why)
		case keys.Find(known, child.key, v.kind) == nil:
			hint, meant := v.unknownKey(child, known)
			v.failAt(child.at, "unknown key %s (%s)", quote(child.key), hint)
			f["?"+meant] = child
		default:
			child = child.as(child.key)
			child.outer = append([]scope{{v.path, known}}, v.outer...)
			f[child.key] = child
			child.got.unset = v.r.unsetIn(func() { child.readKey(target, own) })
		}
	}
	f.checkKeys(v, known)
	v.got.keys = f
	return f
}

func (v value) readKey(owner any, own readers) {
	if read := own[v.desc.Name]; read != nil {
		read(v)
	} else if v.desc.HasField() {
		v.into(fieldOf(owner, v.desc))
	}
}

func fieldOf(owner any, k *keys.Key) any {
	return k.In(reflect.ValueOf(owner).Elem()).Addr().Interface()
}

// fill gives a struct the defaults of its keys. A mapping with a required key gets its own only once it is read.
func fill(target any, described []*keys.Key, kind spec.Kind) {
	required := func(k *keys.Key) bool { return k.Required }
	for _, k := range described {
		switch text := k.DefaultFor(kind); {
		case !k.HasField() || !k.For(kind) && !k.Always:
		case text != "":
			v := value{r: &reader{}, n: single(text), desc: k, kind: kind, got: &outcome{}}
			v.into(fieldOf(target, k))
			if v.r.problems != nil {
				panic(fmt.Sprintf("the default of config key %s is wrong: %v", k.Name, v.r.problems))
			}
		case k.Keys != nil && !k.Each && k.Format == "" && !slices.ContainsFunc(k.Keys, required):
			fill(fieldOf(target, k), k.Keys, kind)
		}
	}
}

// refusal says why a key that is described under v is not for its kind of pipeline, or else is empty.
func (v value) refusal(name string) string {
	var owners []spec.Kind
	var why string
	for _, k := range v.desc.Keys {
		switch {
		case k.Name != name:
		case k.For(v.kind) || k.Unlisted:
			return ""
		default:
			owners, why = append(owners, k.Kinds...), k.Refusal
		}
	}
	if why != "" || owners == nil {
		return why
	}
	return onlyFor(v.kind, owners...)
}

func onlyFor(kind spec.Kind, owners ...spec.Kind) string {
	if len(owners) == 1 {
		return fmt.Sprintf("applies only to kind %s, not to %s", owners[0], kind)
	}
	inOrder := slices.DeleteFunc(spec.Kinds(), func(k spec.Kind) bool { return !slices.Contains(owners, k) })
	return fmt.Sprintf("applies only to kinds %s, not to %s", series(inOrder, "and"), kind)
}

func namesOf(described []*keys.Key) (names []string) {
	for _, k := range described {
		names = append(names, k.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// found holds the keys that a mapping had. An unknown key is filed under "?" and the key that it resembles.
type found map[string]value

func (f found) has(key string) bool {
	_, ok := f[key]
	return ok
}

func (f found) misspelt(key string) bool { return f.has("?" + key) }

// mentions reports whether key is there, or misspelt.
func (f found) mentions(key string) bool { return f.has(key) || f.misspelt(key) }

// hides reports whether key is there, or misspelt, and yet its value is not known.
func (f found) hides(key string, known bool) bool { return !known && f.mentions(key) }

// among returns those of the keys that the mapping had.
func (f found) among(names ...string) []string {
	return slices.DeleteFunc(names, func(key string) bool { return !f.has(key) })
}

// under returns the keys of the mapping under key, or nil.
func (f found) under(key string) found {
	if !f.has(key) {
		return nil
	}
	return f[key].got.keys
}

// columns returns the names in the mappings under those keys.
func (f found) columns(names ...string) (all []mention) {
	for _, key := range f.among(names...) {
		all = append(all, f[key].got.columns...)
	}
	return all
}

// unsetIn returns the unset variables in the keys that are marked, at any depth.
func (f found) unsetIn(marked func(*keys.Key) bool) (unset Problems) {
	for _, v := range f {
		if marked(v.desc) {
			unset = append(unset, v.got.unset...)
		} else {
			unset = append(unset, v.got.keys.unsetIn(marked)...)
		}
	}
	return unset
}

// require reports a key that is missing, unless its misspelling has been reported.
func (f found) require(in value, key, example string) {
	if f != nil && !f.mentions(key) {
		in.fail("%q is missing, as in `%s: %s`", key, key, example)
	}
}

// checkKeys reports the keys that are required or needed and missing, and those that are given under two names.
func (f found) checkKeys(in value, known []*keys.Key) {
	for _, k := range known {
		switch {
		case k.Required:
			f.require(in, k.Name, cmp.Or(k.Example, string(in.kind)))
		case !f.has(k.Name):
		case k.Needs != "":
			f.require(in, k.Needs, in.as(k.Needs).desc.Example)
		case k.Same != "" && f.has(k.Same):
			f[k.Name].fail("is the same setting as %s: keep one of them", k.Same)
		}
	}
}
