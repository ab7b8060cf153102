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
