package table

import (
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"feeder/internal/source"
)

// Paths are the wanted columns that may lie in nested objects, such as user.id.
type Paths []string

// PathsOf has none for a loose want, whose caller finds its own way into objects.
func PathsOf(want source.Want) Paths {
	if want.Loose {
		return nil
	}
	return slices.DeleteFunc(Required(want), func(name string) bool { return !strings.Contains(name, ".") })
}

// Fields yields an object's own fields, and then each path that is not one of them but leads somewhere.
func (p Paths) Fields(object gjson.Result) iter.Seq2[string, gjson.Result] {
	return func(yield func(string, gjson.Result) bool) {
		left := p
		for key, value := range object.ForEach {
			if i := slices.Index(left, key.Str); i >= 0 {
				left = slices.Concat(left[:i], left[i+1:])
			}
			if !yield(key.Str, value) {
				return
			}
		}
		for _, path := range left {
			if value := descend(object, path); value.Exists() && !yield(path, value) {
				return
			}
		}
	}
}

// descend compares names as text: gjson's own paths have wildcards and modifiers.
func descend(object gjson.Result, path string) (found gjson.Result) {
	for key, value := range object.ForEach {
		rest, leads := strings.CutPrefix(path, key.Str)
		if leads && rest == "" {
			return value
		}
		if leads && rest[0] == '.' && value.IsObject() && !found.Exists() {
			found = descend(value, rest[1:])
		}
	}
	return found
}
