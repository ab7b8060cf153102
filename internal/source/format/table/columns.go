package table

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
)

// Required returns the columns that an input must have.
func Required(want source.Want) []string {
	if want.Loose {
		want.Select = nil
	}
	return distinct(want.Key, want.Select, want.Also, slices.Sorted(maps.Keys(want.Declared)))
}

// Choose returns the columns to read, keys first, out of those that a place has.
func Choose(want source.Want, place string, have []string) ([]string, error) {
	if len(have) > MaxColumns && len(want.Select) == 0 {
		return nil, TooManyColumns(place)
	}
	if err := require(want, place, have); err != nil {
		return nil, err
	}
	if len(want.Select) > 0 {
		return slices.DeleteFunc(distinct(want.Key, want.Select), func(name string) bool { return !slices.Contains(have, name) }), nil
	}
	return distinct(want.Key, have), nil
}

func require(want source.Want, place string, have []string) error {
	err := Lacking(place, have, Required(want))
	if err == nil {
		return nil
	}
	// A column that has been published before was dropped upstream, not mistyped.
	if _, held := want.Held[err.Names[0]]; held {
		return fault.BadInput.Errorf("%w", err)
	}
	return fault.Config.Errorf("%w", err)
}

// MissingError says which required columns a place lacks.
type MissingError struct {
	Names []string

	place string
	have  []string
}

func (e *MissingError) Error() string {
	return fmt.Sprintf("%s has no column %q%s", e.place, e.Names[0], hint(e.Names[0], e.have))
}

// Lacking returns nil if a place has all that is required.
func Lacking(place string, have, required []string) *MissingError {
	missing := slices.DeleteFunc(slices.Clone(required), func(name string) bool { return slices.Contains(have, name) })
	if len(missing) == 0 {
		return nil
	}
	return &MissingError{Names: missing, place: place, have: have}
}

// TooManyColumns is the error for a place that passes MaxColumns.
func TooManyColumns(place string) error {
	return fault.BadInput.Errorf("%s has more than %d columns; name those to publish under `select:`", place, MaxColumns)
}

// Stated returns the type that the pipeline itself gives a column, if it gives one.
func Stated(want source.Want, name string) (record.Type, bool) {
	if slices.Contains(want.Key, name) {
		return record.String, true
	}
	declared, ok := want.Declared[name]
	return declared, ok
}

// Settled returns the type of a column whose file has no types, or Unknown if it must be inferred.
func Settled(want source.Want, name string) record.Type {
	if stated, ok := Stated(want, name); ok {
		return stated
	}
	if held := want.Held[name]; held.Elem() != record.Unknown {
		return held
	}
	return record.Unknown
}

// EmptySchema is the schema of an input that names no columns and has no rows.
func EmptySchema(want source.Want) record.Schema {
	names := distinct(want.Key, want.Select)
	if len(want.Select) == 0 {
		names = distinct(Required(want), slices.Sorted(maps.Keys(want.Held)))
	}
	schema := make(record.Schema, len(names))
	for i, name := range names {
		schema[i] = record.Column{Name: name, Type: Settled(want, name)}
	}
	return schema
}

// Whole returns a JSON number without its fraction, if that is all zeros.
func Whole(number string) string {
	if whole, fraction, _ := strings.Cut(number, "."); strings.Trim(fraction, "0") == "" {
		return whole
	}
	return number
}

func distinct(lists ...[]string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Concat(lists...), func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
}

// maxName is how much of a column's name a message shows.
const maxName = 60

// Nearest returns the column of which name may be a misspelling, or "".
func Nearest(name string, have []string) string {
	nearest, least := "", len(name)/3+2
	for _, other := range have {
		if len(other) > len(name)+maxName {
			continue
		}
		if distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(other)); distance < least {
			nearest, least = other, distance
		}
	}
	return nearest
}

func hint(name string, have []string) string {
	const maxListed = 40
	if len(have) == 0 {
		return "; it has no columns"
	}
	var listed []string
	for _, other := range have[:min(len(have), maxListed)] {
		listed = append(listed, fmt.Sprintf("%.*q", maxName, other))
	}
	if more := len(have) - len(listed); more > 0 {
		listed = append(listed, fmt.Sprintf("and %d more", more))
	}
	suggestion := ""
	if nearest := Nearest(name, have); nearest != "" {
		suggestion = fmt.Sprintf(" (did you mean %q?)", nearest)
	}
	return suggestion + "; its columns are " + strings.Join(listed, ", ")
}
