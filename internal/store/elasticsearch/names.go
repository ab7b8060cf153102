package elasticsearch

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// A site, a name and an id of these lengths make a write alias of the 255 bytes allowed.
const (
	maxNamePart = 90
	maxIDPart   = 60
)

// namePart spells text with what an index name and a URL both allow, and without dots.
func namePart(text string, limit int) string {
	var part []byte
	for _, c := range []byte(text) {
		if 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '-' || c == '_' {
			part = append(part, c)
		} else {
			part = fmt.Appendf(part, "~%02x", c)
		}
	}
	if len(part) <= limit {
		return string(part)
	}
	// No escaped text holds two tildes in a row.
	sum := sha256.Sum256([]byte(text))
	suffix := "~~" + hex.EncodeToString(sum[:16])
	return string(part[:limit-len(suffix)]) + suffix
}
