package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"feeder/internal/config/keys"
)

// closest returns the option that word is probably a slip for, or "".
func closest(word string, options []string) string {
	word = strings.ToLower(word)
	best, least := "", max(1, min(3, (len(word)+1)/3))+1
	for _, option := range options {
		if d := levenshtein.ComputeDistance(word, strings.ToLower(option)); d < least {
			best, least = option, d
		}
	}
	if best != "" {
		return best
	}
	// Swapped letters count as two edits, which is too many for a short word.
	letters := slices.Sorted(slices.Values([]byte(word)))
	for _, option := range options {
		if slices.Equal(letters, slices.Sorted(slices.Values([]byte(option)))) {
			return option
		}
	}
	return ""
}

func didYouMean(option string) string { return fmt.Sprintf("did you mean %q?", option) }

// suggest names the closest option, or else all of them.
func suggest(word string, options []string) string {
	if best := closest(word, options); best != "" {
		return didYouMean(best)
	}
	return "use one of " + strings.Join(options, ", ")
}

// series joins words as in "a, b and c".
func series[T ~string](words []T, conjunction string) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	last := len(texts) - 1
	if last == 0 {
		return texts[0]
	}
	return strings.Join(texts[:last], ", ") + " " + conjunction + " " + texts[last]
}

// unknownKey returns a hint for a key of v that is not among the known ones, and the name that it stands in for, if any.
func (v value) unknownKey(child value, known []*keys.Key) (hint, meant string) {
	for _, k := range known {
		if slices.Contains(k.Aka, child.key) {
			return didYouMean(k.Name), k.Name
		}
	}
	parents := v.parentsOf(child.key, known)
	similar, outdent := closest(child.key, namesOf(known)), v.outdent(child.key)
	indent := fmt.Sprintf(`it belongs under "%s": indent it there`, strings.Join(parents, `" or "`))
	switch {
	case len(parents) == 1 && outdent == "" && similar != child.key+"s":
		return indent, parents[0]
	case similar != "":
		return didYouMean(similar), similar
	case outdent != "":
		return outdent, ""
	case len(parents) == 2 || len(parents) == 3:
		return indent, parents[0]
	case child.n.index("kind") >= 0 && child.n.index("source") >= 0:
		return `a pipeline belongs directly under "pipelines": check its indent`, ""
	}
	return suggest(child.key, namesOf(known)), ""
}

// parentsOf returns those known keys that have key under them, or else those that can say why it is refused.
func (v value) parentsOf(key string, known []*keys.Key) []string {
	var taking, refusing []*keys.Key
	for _, k := range known {
		if keys.Find(k.Keys, key, v.kind) != nil {
			taking = append(taking, k)
		} else if slices.Contains(namesOf(k.Keys), key) {
			refusing = append(refusing, k)
		}
	}
	if taking == nil {
		return namesOf(refusing)
	}
	return namesOf(taking)
}

// outdent returns a hint if key belongs to a mapping that encloses v.
func (v value) outdent(key string) string {
	for _, s := range v.outer {
		switch {
		case keys.Find(s.keys, key, "") == nil:
		case s.path == "":
			return "it belongs at the top level: remove its indent"
		default:
			return "it belongs directly under " + s.path + ": indent it less"
		}
	}
	return ""
}
