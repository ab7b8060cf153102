package checks

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"feeder/internal/record"
)

// maxStyles bounds the lookups for one key.
const maxStyles = 8

var (
	// decoration is what exports and programs put around an id, as in ="007", '007, b'x' and np.int64(7).
	decoration  = regexp.MustCompile(`^([\s\x{feff}]*(?:="|b?'|np\.u?int\d+\(|tensor\(|ObjectId\()?)(.*?)(["')]?\s*)$`)
	wholeNumber = regexp.MustCompile(`^(0*)(\d+)(\.0+)?$`)
	roundNumber = regexp.MustCompile(`^[1-9]0{5,9}$`)
)

// A wrapping is all of an id's spelling that is not its value.
type wrapping struct {
	before, after string
	// width is that to which zeros pad a number.
	width int
}

func unwrap(id string) (value string, w wrapping) {
	m := decoration.FindStringSubmatch(id)
	if m == nil {
		return id, w
	}
	value, w = m[2], wrapping{before: m[1], after: m[3]}
	if w.before == "" && strings.TrimSpace(w.after) != "" {
		return id, wrapping{} // the quote or bracket closes nothing of ours
	}
	if number := wholeNumber.FindStringSubmatch(value); number != nil {
		if number[1] != "" {
			w.width = len(number[1]) + len(number[2])
		}
		value, w.after = number[2], number[3]+w.after
	}
	return value, w
}

func (w wrapping) wrap(value string) string {
	if isDigits(value) {
		value = strings.Repeat("0", max(w.width-len(value), 0)) + value
	}
	return w.before + value + w.after
}

func isDigits(text string) bool { return strings.Trim(text, "0123456789") == "" }

// A style has a wrapping for each part of a key.
type style []wrapping

func unwrapKey(key string, parts int) (values []string, s style) {
	for _, part := range record.SplitKey(key, parts) {
		value, w := unwrap(part)
		values, s = append(values, value), append(s, w)
	}
	return values, s
}

func (s style) wrap(values []string) string {
	parts := make([]string, len(values))
	for i, value := range values {
		parts[i] = s[i].wrap(value)
	}
	return record.JoinKey(parts)
}

// stylesOf returns the styles in which the index may hold a key, by a sample of its keys. It returns none
// if the sample has one value in two styles, or zeros that are no padding, since the spelling then tells keys apart.
func stylesOf(live []string, parts int) []style {
	if zerosAreMeant(live, parts) {
		return nil
	}
	styles, widths := []style{make(style, parts)}, make(style, parts)
	seen := map[string]bool{}
	for _, key := range live {
		values, s := unwrapKey(key, parts)
		if len(values) != parts {
			continue
		}
		// Numbers of one width may be the upper end of padded ones.
		for i, value := range values {
			if width := max(s[i].width, len(value)); len(seen) == 0 || widths[i].width == width {
				widths[i].width = width
			} else {
				widths[i].width = 0
			}
		}
		plain := record.JoinKey(values)
		if seen[plain] {
			return nil
		}
		seen[plain] = true
		if len(styles) < maxStyles && !slices.ContainsFunc(styles, func(other style) bool { return slices.Equal(s, other) }) {
			styles = append(styles, s)
		}
	}
	return append(styles, widths)
}

// zerosAreMeant reports whether a number with leading zeros is longer than another in its part of the key, as in 007 and 42.
func zerosAreMeant(live []string, parts int) bool {
	padded, shortest := make([]int, parts), slices.Repeat([]int{math.MaxInt}, parts)
	for _, key := range live {
		values, s := unwrapKey(key, parts)
		for i, value := range values[:min(parts, len(values))] {
			if value == "" || !isDigits(value) || s[i].before+s[i].after != "" {
				continue
			}
			padded[i], shortest[i] = max(padded[i], s[i].width), min(shortest[i], max(s[i].width, len(value)))
			if shortest[i] < padded[i] {
				return true
			}
		}
	}
	return false
}

// synonyms returns the other keys that have this one's value.
func synonyms(key string, parts int, styles []style) []string {
	values, _ := unwrapKey(key, parts)
	if len(values) != parts || len(styles) == 0 {
		return nil
	}
	var others []string
	for _, s := range styles {
		if other := s.wrap(values); other != key && other != "" && !slices.Contains(others, other) {
			others = append(others, other)
		}
	}
	// R writes only such numbers with an exponent, so a sample seldom has one.
	if roundNumber.MatchString(key) {
		others = append(others, key[:1]+"e+0"+string(rune('0'+len(key)-1)))
	}
	return others
}
