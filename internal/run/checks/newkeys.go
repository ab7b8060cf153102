package checks

import (
	"fmt"
	"slices"

	"feeder/internal/record"
)

const (
	// MaxNewKeys is how many keys a caller need keep, of the new ones and of the live ones.
	MaxNewKeys = 1000
	// maxOddKeys bounds the keys whose other spellings are looked up.
	maxOddKeys = 100
	// floatSuffix is what an integer gains when it passes through a float.
	floatSuffix = ".0"
)

// NewKeys judges keys that are to be added to a target which has no versions.
// A key that is only spelt another way would be stored there beside its old spelling.
type NewKeys struct {
	// count is how many keys were looked at.
	count int
	odd   []oddKey
	// alike has the keys whose value the index may hold in another wrapping, as it may hold 7 as 007.
	alike []oddKey
}

// An oddKey is written in another form than the live keys.
type oddKey struct {
	key       string
	spellings []string
	// float says that it ends in floatSuffix, as no live key does. That is a fault even if its row is new.
	float bool
}

// CompareKeys compares new keys with a sample of the live ones. Each key has so many parts.
func CompareKeys(added, live []string, parts int) NewKeys {
	var keys NewKeys
	if len(live) == 0 {
		return keys
	}
	forms := make([]form, parts)
	for _, key := range live {
		// The live keys may be from other key columns.
		if split := record.SplitKey(key, parts); len(split) == parts {
			for i, part := range split {
				forms[i].add(part)
			}
		}
	}
	styles := stylesOf(live, parts)
	for _, key := range added {
		if others := synonyms(key, parts, styles); len(others) > 0 {
			keys.alike = append(keys.alike, oddKey{key: key, spellings: others})
		}
	}
	for _, key := range added {
		keys.count++
		if odd := compareKey(key, forms); len(odd.spellings) > 0 {
			keys.odd = append(keys.odd, odd)
		}
		if len(keys.odd) == maxOddKeys {
			break
		}
	}
	return keys
}

// compareKey gives no spellings for a key whose parts all have their live forms.
func compareKey(key string, forms []form) oddKey {
	odd := oddKey{key: key}
	parts := record.SplitKey(key, len(forms))
	if len(parts) != len(forms) {
		return odd
	}
	likeliest := slices.Clone(parts)
	for i, part := range parts {
		spellings := forms[i].spellings(part)
		if len(spellings) == 0 {
			continue
		}
		odd.float = odd.float || isFloat(part) && forms[i].traits["character ."] == 0
		for _, spelling := range spellings {
			respelt := slices.Clone(likeliest)
			respelt[i] = spelling
			odd.spellings = append(odd.spellings, record.JoinKey(respelt))
		}
		likeliest[i] = spellings[0]
	}
	return odd
}

// Keys returns those that Judge needs to know about.
func (k NewKeys) Keys() []string {
	var keys []string
	for _, odd := range slices.Concat(k.odd, k.alike) {
		keys = append(keys, odd.key)
		keys = append(keys, odd.spellings...)
	}
	return keys
}

// Judge returns a failed finding if one new key is a live one in another wrapping,
// or if most of them, or many, are live ones in another spelling of any sort.
func (k NewKeys) Judge(isLive map[string]bool) Findings {
	for _, alike := range k.alike {
		if found := alike.doubles(isLive); found != "" {
			return otherForm(found)
		}
	}
	var examples []string
	for _, odd := range k.odd {
		switch found := odd.doubles(isLive); {
		case isLive[odd.key]:
		case found != "":
			examples = append(examples, found)
		case odd.float:
			examples = append(examples, fmt.Sprintf("keys such as %.60q, where live ones have no %q", odd.key, floatSuffix))
		}
	}
	if len(examples) < fewRows && 2*len(examples) <= k.count {
		return nil
	}
	return otherForm(examples[0])
}

func otherForm(found string) Findings {
	return Findings{{Check: "id_form", Expected: "keys in the live form, or a --rebuild that is approved", Found: found, Failed: true}}
}

// doubles describes the live key beside which this one would be stored, or returns "".
func (odd oddKey) doubles(isLive map[string]bool) string {
	at := slices.IndexFunc(odd.spellings, func(key string) bool { return isLive[key] })
	if at < 0 || isLive[odd.key] {
		return ""
	}
	return fmt.Sprintf("keys such as %.60q, where the live one is %.60q", odd.key, odd.spellings[at])
}
