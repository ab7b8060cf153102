package page

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"slices"
)

// A token is the format's number, a Shown and a signature, in URL-safe base64. Every format
// is signed in the same way, so that a newer token can be told from a damaged one.
const (
	format         = 1
	signatureBytes = 16
	purpose        = "feeder page token"
)

var encoding = base64.RawURLEncoding.Strict()

var (
	errMalformed = errors.New("is not a page token; send next_page unchanged, or leave it out to start again")
	errSignature = errors.New("is damaged, is for another user or scene, or was signed with a key that this server lacks; " +
		"leave it out to start again")
	errFormat = errors.New("is from another version of Feeder; leave it out to start again")
)

// Signer opens and seals tokens. It is safe for concurrent use.
type Signer struct {
	keys [][]byte
}

// NewSigner returns a Signer that seals with the first key and opens with any.
// With no keys it makes a random one, so that only this Signer opens its tokens.
func NewSigner(keys []string) *Signer {
	if len(keys) == 0 {
		keys = []string{rand.Text()}
	}
	s := &Signer{}
	for _, key := range keys {
		s.keys = append(s.keys, []byte(key))
	}
	return s
}

// Open returns what a token's feed has shown. An empty token starts a feed.
// The error is for the client, and follows the name of the field.
func (s *Signer) Open(token, user, scene string) (*Shown, error) {
	if token == "" {
		var salt [8]byte
		_, _ = rand.Read(salt[:]) // It never fails.
		return &Shown{salt: binary.BigEndian.Uint64(salt[:])}, nil
	}
	data, err := encoding.DecodeString(token)
	if err != nil || len(data) <= signatureBytes {
		return nil, errMalformed
	}
	body, signature := data[:len(data)-signatureBytes], data[len(data)-signatureBytes:]
	if !slices.ContainsFunc(s.keys, func(key []byte) bool { return hmac.Equal(signature, sign(key, body, user, scene)) }) {
		return nil, errSignature
	}
	if body[0] != format {
		return nil, errFormat
	}
	shown, ok := readShown(body[1:])
	if !ok {
		return nil, errMalformed
	}
	return shown, nil
}

// Seal returns the token of the next page, which opens only for this user and scene.
// It is empty once the filter is full, which ends the feed.
func (s *Signer) Seal(shown *Shown, user, scene string) string {
	if shown.Len() >= Capacity {
		return ""
	}
	body := make([]byte, 0, 1+headerBytes+min(shown.Len(), maxPrints)*printBytes+signatureBytes)
	body = shown.appendTo(append(body, format))
	return encoding.EncodeToString(append(body, sign(s.keys[0], body, user, scene)...))
}

func sign(key, body []byte, user, scene string) []byte {
	owner := append(make([]byte, 0, 128), purpose...)
	for _, name := range []string{user, scene} {
		owner = append(binary.AppendUvarint(owner, uint64(len(name))), name...)
	}
	mac := hmac.New(sha256.New, key)
	mac.Write(owner)
	mac.Write(body)
	return mac.Sum(nil)[:signatureBytes]
}
