package checks

import (
	"slices"
	"strings"
	"unicode"
)

// traits returns what makes up the form of an id, as against its value.
func traits(id string) []string {
	var found []string
	add := func(trait string) {
		if !slices.Contains(found, trait) {
			found = append(found, trait)
		}
	}
	for _, r := range id {
		switch {
		case unicode.IsUpper(r):
			add("upper case")
		case unicode.IsLetter(r):
			add("lower case")
		case !unicode.IsDigit(r):
			add("character " + string(r))
		}
	}
	digits := strings.IndexFunc(id, unicode.IsDigit)
	if digits < 0 {
		return found
	}
	add("digits")
	prefix, number := id[:digits], id[digits:]
	if isDigits(number) {
		add("a number after " + prefix)
		if len(number) > 1 && number[0] == '0' {
			add("leading zeros")
		}
	}
	return found
}

// A form describes some ids by how many of them have each trait, and by one of them.
type form struct {
	ids     int
	traits  map[string]int
	example string
}

func formOf(ids []string) (f form) {
	for _, id := range ids {
		f.add(id)
	}
	return f
}

func (f *form) add(id string) {
	if f.ids == 0 {
		f.traits, f.example = map[string]int{}, id
	}
	f.ids++
	for _, trait := range traits(id) {
		f.traits[trait]++
	}
}

// fits reports whether id has every trait that all of the ids have, and no trait that none has.
func (f *form) fits(id string) bool {
	own := traits(id)
	for trait, count := range f.traits {
		if count == f.ids && !slices.Contains(own, trait) {
			return false
		}
	}
	return !slices.ContainsFunc(own, func(trait string) bool { return f.traits[trait] == 0 })
}

// spellings returns the ways in which an id that does not fit might have been written in this form, the likeliest first.
func (f *form) spellings(id string) []string {
	if f.ids == 0 || f.fits(id) {
		return nil
	}
	bare := strings.TrimSuffix(strings.TrimSpace(id), floatSuffix)
	prefix, rest := cutPrefix(bare)
	livePrefix, liveRest := cutPrefix(f.example)
	unpadded := strings.TrimLeft(rest, "0")
	padding := strings.Repeat("0", max(len(liveRest)-len(unpadded), 0))
	// One prefix in place of another is no respelling, as "tv:7" is not "movie:7".
	candidates := []string{
		bare, bare + floatSuffix, strings.ToLower(bare), strings.ToUpper(bare), strings.ReplaceAll(bare, "-", ""),
		rest, unpadded, prefix + unpadded, prefix + padding + unpadded, livePrefix + bare, livePrefix + padding + bare,
	}
	var spellings []string
	for _, candidate := range candidates {
		if candidate != "" && f.fits(candidate) && !slices.Contains(spellings, candidate) {
			spellings = append(spellings, candidate)
		}
	}
	return spellings
}

// cutPrefix cuts an id after its first colon, or else before its first digit.
func cutPrefix(id string) (prefix, rest string) {
	at := strings.IndexByte(id, ':') + 1
	if at == 0 {
		at = max(strings.IndexFunc(id, unicode.IsDigit), 0)
	}
	return id[:at], id[at:]
}

func isFloat(id string) bool {
	number, found := strings.CutSuffix(id, floatSuffix)
	return found && strings.Trim(number, "-0123456789") == ""
}
