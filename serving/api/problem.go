package api

import (
	"fmt"
	"net/http"
	"strings"
)

// Problem is why a request is refused. Its Message starts with the name of the field at fault.
type Problem struct { //nolint:errname // It is an answer first.
	Status  int
	Message string
}

func (p *Problem) Error() string { return p.Message }

// Invalid returns a 400.
func Invalid(format string, args ...any) *Problem {
	return &Problem{Status: http.StatusBadRequest, Message: fmt.Sprintf(format, args...)}
}

// quotable returns a caller's text cut to a length that suits a message.
func quotable(text string) string {
	const limit = 60
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.ToValidUTF8(text, "?")
}

// Busy reports whether the same request may succeed later.
func (p *Problem) Busy() bool { return p.Status == http.StatusServiceUnavailable }
