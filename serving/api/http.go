package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// TimeoutHeader carries the caller's remaining time, as a Go duration.
const TimeoutHeader = "Feeder-Timeout"

// ReadBody reads a body of at most MaxBodyBytes.
func ReadBody(w http.ResponseWriter, r *http.Request) ([]byte, *Problem) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, &Problem{Status: http.StatusRequestEntityTooLarge, Message: fmt.Sprintf("body: is larger than %d bytes", MaxBodyBytes)}
	}
	if problem, refused := errors.AsType[*Problem](err); refused {
		return nil, problem
	}
	if err != nil {
		return nil, Invalid("body: did not arrive whole")
	}
	return body, nil
}

// Timeout returns most, or the time in TimeoutHeader if that is shorter.
func Timeout(r *http.Request, most time.Duration) (time.Duration, *Problem) {
	text := r.Header.Get(TimeoutHeader)
	if text == "" {
		return most, nil
	}
	asked, err := time.ParseDuration(text)
	if err != nil || asked <= 0 {
		return 0, Invalid("%s: %q is not a positive duration, such as 250ms", TimeoutHeader, quotable(text))
	}
	return min(asked, most), nil
}

// Authorized reports whether r bears the token. No request bears an empty one.
func Authorized(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token == "" || !strings.EqualFold(scheme, "Bearer") {
		return false
	}
	// Comparing digests hides the token's length too.
	got, want := sha256.Sum256([]byte(strings.TrimLeft(given, " "))), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}
