package record

import (
	"fmt"
	"strings"

	"github.com/google/uuid"
)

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

// KeyOf returns the key of a row whose first values are its parts, which it puts in parts.
// If the row has no usable key, problem says why, of the value at index column.
func KeyOf(values []Value, parts []string) (key string, column int, problem string) {
	for i := range parts {
		if parts[i] = values[i].Text(); parts[i] == "" {
			return "", i, "is empty"
		}
	}
	if key = JoinKey(parts); len(key) > MaxKeyBytes {
		return "", 0, fmt.Sprintf("has %d bytes, and the limit is %d", len(key), MaxKeyBytes)
	}
	return key, 0, ""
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

// IsUUID goes by the variant and the version, which no ASCII text and few hashes have.
func IsUUID[Bytes string | []byte](data Bytes) bool {
	id, err := uuid.FromBytes([]byte(data))
	return err == nil && (id == uuid.Nil || id.Variant() == uuid.RFC4122 && id.Version() >= 1 && id.Version() <= 8)
}
