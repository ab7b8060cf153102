package peers

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"feeder/serving/api"
	"feeder/serving/memory"
)

const (
	// MaxReply bounds the body of a Reply.
	MaxReply = memory.MaxReply

	// A tenth of the time left, up to maxMargin, is kept for the way back.
	maxMargin = 100 * time.Millisecond

	idleConnections = 1024
	// idleTimeout is under the servers' own, so that it is the client that closes.
	idleTimeout    = 90 * time.Second
	connectTimeout = 5 * time.Second
)

// ErrTooLarge is the error of a reply that is over its limit.
var ErrTooLarge = errors.New("the reply is over its limit")

var errExcused = errors.New("not held against the replica")

// Client returns a client that keeps its connections, takes no proxy from the environment and follows no redirect.
func Client(secure *tls.Config) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSClientConfig:     secure,
			TLSHandshakeTimeout: connectTimeout,
			MaxIdleConnsPerHost: idleConnections,
			IdleConnTimeout:     idleTimeout,
			DisableCompression:  true,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// attempt outlives a caller who has stopped waiting. Only by hearing it out can the breaker
// tell a frozen replica from one that lost a hedge narrowly, or that was given no time.
func (g *Group) attempt(r replica, call Call, deadline time.Time) (o outcome) {
	left := time.Until(deadline)
	ctx, cancel := context.WithTimeout(g.life, max(left, g.minTimeout))
	defer cancel()
	o.err = r.guard.Do(ctx, 1, func(ctx context.Context) (err error) {
		o.reply, err = g.send(ctx, r.url, call, max(left-min(left/10, maxMargin), time.Microsecond))
		switch {
		case call.Lenient && errors.Is(err, ErrTooLarge):
			return fmt.Errorf("%w (%w)", err, errExcused)
		case err != nil || o.reply.Status < http.StatusInternalServerError:
			return err
		case call.Lenient || left < g.minTimeout:
			return fmt.Errorf("%s answered %d (%w)", Host(r.url), o.reply.Status, errExcused)
		default:
			return fmt.Errorf("%s answered %d", Host(r.url), o.reply.Status)
		}
	})
	return o
}

func (g *Group) send(ctx context.Context, base string, call Call, timeout time.Duration) (Reply, error) {
	request, err := http.NewRequestWithContext(ctx, call.Method, base+call.Path, bytes.NewReader(call.Body))
	if err != nil {
		return Reply{}, err
	}
	request.Header = call.Header.Clone()
	// In milliseconds, as a Duration's own text may hold a µ, which is no ASCII.
	request.Header.Set(api.TimeoutHeader, fmt.Sprintf("%.3fms", timeout.Seconds()*1000))
	response, err := g.client.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	body, err := Read(response, MaxReply)
	if err != nil {
		return Reply{}, fmt.Errorf("%s: %w", Host(base), err)
	}
	return Reply{Status: response.StatusCode, Header: response.Header, Body: body}, nil
}

// Read returns a response's body, unless it is over limit bytes.
func Read(response *http.Response, limit int64) ([]byte, error) {
	tooLarge := func() error { return fmt.Errorf("%w of %d bytes", ErrTooLarge, limit) }
	if response.ContentLength > limit {
		return nil, tooLarge()
	}
	var body bytes.Buffer
	if response.ContentLength > 0 {
		body.Grow(int(min(response.ContentLength, MaxReply)) + bytes.MinRead)
	}
	n, err := body.ReadFrom(io.LimitReader(response.Body, limit+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("read the reply: %w", err)
	case n > limit:
		return nil, tooLarge()
	}
	return body.Bytes(), nil
}
