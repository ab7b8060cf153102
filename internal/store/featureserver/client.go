package featureserver

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"feeder/internal/fault"
)

// callTimeout ends a call that a silent server would hold for ever.
const callTimeout = 2 * time.Minute

var errTooLarge = fault.Refused.Errorf("a write is over the %d MiB that a feature server takes at once", maxRequestBytes>>20)

// on makes the call. It never tries again: that is up to the step that needs it.
func (c call[In, Out]) on(ctx context.Context, s *Store, in In) (out Out, err error) {
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(in); err != nil {
		return out, fault.BadInput.Errorf("encode the call %s: %w", c, err)
	}
	if body.Len() > maxRequestBytes {
		return out, errTooLarge
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := s.post(ctx, string(c), &body)
	if err != nil {
		return out, err
	}
	if err := gob.NewDecoder(bytes.NewReader(reply)).Decode(&out); err != nil {
		return out, fmt.Errorf("feature server %s: the reply to %s is damaged: %w", s.url, c, err)
	}
	return out, nil
}

// do makes a call that has no result.
func do[In any](ctx context.Context, s *Store, c call[In, none], in In) error {
	_, err := c.on(ctx, s, in)
	return err
}

func (s *Store) post(ctx context.Context, name string, body io.Reader) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+Path+name+"?"+s.query, body)
	if err != nil {
		return nil, fault.Config.Errorf("feature server: %w", err)
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	request.Header.Set("Content-Type", contentType)
	// As every call may be repeated, net/http may send it again if a pooled connection turns out to be closed.
	request.Header["Idempotency-Key"] = nil
	response, err := s.client.Do(request)
	if err != nil {
		return nil, s.unreached(err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return nil, s.unreached(err)
	}
	ours := response.Header.Get(callHeader) == name
	if ours && response.StatusCode == http.StatusOK {
		return reply, nil
	}
	var f failure
	if !ours || json.Unmarshal(reply, &f) != nil || f.Message == "" {
		return nil, s.foreign(response.StatusCode)
	}
	if response.StatusCode == http.StatusConflict && f.Kind != fault.Corrupt {
		return nil, f.err() // it reads as it would from a store at hand
	}
	return nil, fmt.Errorf("feature server %s: %w", s.url, f.err())
}

func (s *Store) unreached(err error) error {
	err = fault.WithoutURL(err)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
		return fault.Config.Errorf("feature server %s: %w; check the connection's url and tls", s.url, err)
	}
	return fmt.Errorf("feature server %s: %w", s.url, err)
}

// foreign explains a reply that no Handler made. Its body is left out, as a proxy's page may repeat the token.
func (s *Store) foreign(status int) error {
	said := fmt.Sprintf("feature server %s: it answered %d %s", s.url, status, http.StatusText(status))
	switch {
	case status < http.StatusMultipleChoices:
		return errors.New(said + ", but not as feeder-serve does; check the connection's url")
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout, status == http.StatusTooManyRequests:
		return errors.New(said)
	case status == http.StatusNotFound:
		return fault.Config.Errorf("%s, so it takes no publishes; set serving.publish_token in its config, or check the connection's url", said)
	}
	return fault.Config.Errorf("%s; check the connection's url, and any proxy in between", said)
}
