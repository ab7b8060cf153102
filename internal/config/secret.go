package config

import (
	"strconv"
	"strings"
)

const redacted = "[redacted]"

// Secret is text that only Reveal gives away. The zero Secret is empty.
type Secret struct {
	// fmt calls no method on an unexported field that holds a Secret, but it does stop at a pointer.
	text *string
}

// NewSecret wraps text.
func NewSecret(text string) Secret {
	if text == "" {
		return Secret{}
	}
	return Secret{&text}
}

// Reveal returns the text, to be handed to the client that needs it.
func (s Secret) Reveal() string {
	if s.text == nil {
		return ""
	}
	return *s.text
}

// IsZero reports whether the secret is empty.
func (s Secret) IsZero() bool { return s.text == nil }

func (s Secret) String() string {
	if s.IsZero() {
		return ""
	}
	return redacted
}

// MarshalText keeps the text out of JSON and structured logs.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// quote quotes text for a message, unless it looks like a URL or a DSN, which may hold a password.
func quote(text string) string {
	if scheme, _, ok := strings.Cut(text, "://"); ok && validName(scheme) {
		return strconv.Quote(scheme + "://...")
	}
	if strings.LastIndex(text, "@") > 0 || strings.Contains(text, "://") || strings.Contains(strings.ToLower(text), "password=") {
		return redacted
	}
	return strconv.Quote(text)
}
