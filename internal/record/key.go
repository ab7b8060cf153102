package record

import "strings"

// MaxKeyBytes bounds a key, all its parts together.
const MaxKeyBytes = 1024

var keyEscaper = strings.NewReplacer(`\`, `\\`, `:`, `\:`)

// JoinKey returns the key for the given parts. A single part is its own key.
// Several are joined by colons, with a backslash before any colon or backslash
// within a part, so that different parts never give the same key.
func JoinKey(parts []string) string {
	if len(parts) == 1 {
		return parts[0]
	}
	var key strings.Builder
	for i, part := range parts {
		if i > 0 {
			key.WriteByte(':')
		}
		key.WriteString(keyEscaper.Replace(part))
	}
	return key.String()
}

// SplitKey undoes JoinKey for a key of so many parts.
func SplitKey(key string, count int) []string {
	if count == 1 {
		return []string{key}
	}
	parts := make([]string, 0, count)
	var part []byte
	for i := 0; i < len(key); i++ {
		if key[i] == ':' {
			parts, part = append(parts, string(part)), part[:0]
			continue
		}
		if key[i] == '\\' && i+1 < len(key) {
			i++
		}
		part = append(part, key[i])
	}
	return append(parts, string(part))
}
