package memory

import (
	"io"
	"net/http"

	"feeder/serving/api"
)

// freeBody is how much of a body is not counted. It is less than a connection takes anyway, and it
// lets ordinary recommendations be answered whatever else is in hand.
const freeBody = 16 << 10

// A Weight is the memory that a byte of a body takes, with what it is decoded to.
type Weight int64

// The weights. In JSON, two bytes can make a key.
const (
	JSON   Weight = 16
	Binary Weight = 3
)

// ErrBusyBody is the error of reading a body for which there is no room.
var ErrBusyBody = &api.Problem{
	Status:  http.StatusServiceUnavailable,
	Message: "body: other requests hold the memory that this one needs; try again, or send a smaller one",
}

// Bodies counts each request's body until next has answered.
// It counts the bytes as they arrive, so that a client holds only what it has sent.
func (b *Budget) Bodies(weight Weight, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength >= 0 && r.ContentLength <= freeBody {
			next.ServeHTTP(w, r)
			return
		}
		claim := b.Claim()
		defer claim.Release()
		counted := *r
		counted.Body = &body{ReadCloser: r.Body, claim: claim, weight: int64(weight)}
		next.ServeHTTP(w, &counted)
	})
}

type body struct {
	io.ReadCloser
	claim        *Claim
	weight, read int64
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.read += int64(n)
	if b.claim.Take(max(0, b.read-freeBody)*b.weight-b.claim.held) != nil {
		return 0, ErrBusyBody
	}
	return n, err
}
