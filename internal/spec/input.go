package spec

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// DecodeInput fills a struct from a JSON object that a person may have typed. If the object has a field
// that the struct lacks, or an empty partition, the struct is still filled, and mistake is a sentence that names the field.
func DecodeInput[T any](data []byte, into *T) (mistake string, _ error) {
	var typed map[string]json.RawMessage
	if err := json.Unmarshal(data, &typed); err != nil {
		return "", fmt.Errorf("the input must be a JSON object: %w", err)
	}
	if err := json.Unmarshal(data, into); err != nil {
		return "", err
	}
	known := fieldNames(reflect.TypeFor[T]())
	for _, name := range slices.Sorted(maps.Keys(typed)) {
		// The decoder ignores case.
		field := strings.ToLower(name)
		// A template that gave nothing must not stand for the newest partition.
		if field == "partition" && string(typed[name]) == `""` {
			return `the input's "partition" is empty, so nothing was done (name one such as 2026-03-01, or leave the field out)`, nil
		}
		if slices.Contains(known, field) {
			continue
		}
		hint := "see: docs/reference/temporal.md"
		if i := slices.IndexFunc(known, func(k string) bool { return letters(k) == letters(name) }); i >= 0 {
			hint = fmt.Sprintf("did you mean %q?", known[i])
		}
		return fmt.Sprintf("the input has an unknown field %.100q, so nothing was done (%s)", name, hint), nil
	}
	return "", nil
}

func fieldNames(t reflect.Type) (names []string) {
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names = append(names, name)
		}
	}
	return names
}

func letters(name string) string {
	return strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.ToLower(name))
}
