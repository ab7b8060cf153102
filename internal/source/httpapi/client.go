package httpapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"feeder/internal/fault"
	"feeder/internal/spec"
)

const (
	defaultTimeout = 20 * time.Second
	maxRedirects   = 10
	// maxBodyBytes bounds a response after decompression.
	maxBodyBytes  = 64 << 20
	maxErrorBytes = 64 << 10
)

// client makes requests to one origin.
type client struct {
	http    http.Client
	header  http.Header
	secrets secrets
	timeout time.Duration
	pace    pace
}

// reply is a response that was read to its end.
type reply struct {
	status int
	header http.Header
	// url is where it came from, after redirects.
	url  *url.URL
	body string
}

func newClient(s spec.HTTP, a address, header http.Header, hide secrets) *client {
	c := &client{
		header:  http.Header{"Accept": {"application/json"}, "User-Agent": {"feeder"}},
		secrets: hide, timeout: cmp.Or(s.Timeout, defaultTimeout), pace: pace{interval: s.Interval},
	}
	maps.Copy(c.header, header)
	c.http.CheckRedirect = func(req *http.Request, via []*http.Request) error {
		// Following without the credentials is no way out: the answer could be a public part of the data.
		if other := originOf(req.URL); other != a.origin {
			return fault.Config.Errorf("redirected to another origin, %s; if the API is there, set source.http to it", hide.scrub(other))
		}
		if len(via) >= maxRedirects {
			return fault.Config.Errorf("redirected %d times; check the address and the credentials", maxRedirects)
		}
		return nil
	}
	return c
}

func requestHeader(configured map[string]string, user *url.Userinfo) (http.Header, error) {
	req := http.Request{Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	for name, value := range configured {
		if !httpguts.ValidHeaderFieldName(name) {
			return nil, fault.Config.Errorf("a name under `headers:` is not a valid header name")
		}
		if value = strings.TrimSpace(value); !httpguts.ValidHeaderFieldValue(value) {
			return nil, fault.Config.Errorf("the header %s holds a line break or a control character", name)
		}
		req.Header.Set(name, value)
	}
	// The transport decompresses only what it has asked for itself.
	req.Header.Del("Accept-Encoding")
	return req.Header, nil
}

// once makes one request, under a timeout that covers the body.
func (c *client) once(ctx context.Context, address string) (reply, error) {
	limited, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	r, err := c.exchange(limited, address)
	err = fault.WithoutURL(err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case err == nil || fault.KindOf(err) != "":
		return r, err
	case ctx.Err() != nil:
		return reply{}, ctx.Err()
	case limited.Err() != nil:
		return reply{}, fmt.Errorf("timeout: no complete answer within %s", c.timeout)
	case untrusted:
		return reply{}, fault.Config.Errorf("%s", c.secrets.scrub(err.Error()))
	}
	// The cause is not wrapped: it may quote a link, or be an io.EOF, which callers take for success.
	return reply{}, errors.New(c.secrets.scrub(err.Error()))
}

func (c *client) exchange(ctx context.Context, address string) (reply, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return reply{}, fault.BadInput.Errorf("the page's address is not a valid URL")
	}
	req.Header = c.header.Clone()
	req.Host = cmp.Or(c.header.Get("Host"), req.Host)
	resp, err := c.http.Do(req)
	if err != nil {
		return reply{}, err
	}
	defer resp.Body.Close()
	r := reply{status: resp.StatusCode, header: resp.Header, url: resp.Request.URL}
	var body strings.Builder
	if resp.StatusCode >= http.StatusMultipleChoices {
		// The status says enough if its explanation cannot be read.
		_, _ = io.Copy(&body, io.LimitReader(resp.Body, maxErrorBytes))
	} else if _, err := io.Copy(&body, io.LimitReader(resp.Body, maxBodyBytes+1)); err != nil {
		return reply{}, fmt.Errorf("the answer was cut short: %w", err)
	}
	if r.body = body.String(); len(r.body) > maxBodyBytes {
		return reply{}, fault.BadInput.Errorf("the answer is larger than %d MiB; ask for smaller pages with paging.limit and paging.size",
			maxBodyBytes>>20)
	}
	return r, nil
}

// checkStatus returns nil for a reply that should hold a page.
func (f *Feed) checkStatus(r reply, at place) error {
	if r.status == http.StatusOK || r.status == http.StatusPartialContent && f.spec.Paging.Offset != "" {
		return nil
	}
	status := statusText(r.status) + f.explanation(r.body)
	switch {
	case r.status >= http.StatusInternalServerError, r.status == http.StatusRequestTimeout,
		r.status == http.StatusTooEarly, r.status == http.StatusTooManyRequests:
		return errors.New(status)
	case r.status == http.StatusUnauthorized, r.status == http.StatusForbidden, r.status == http.StatusProxyAuthRequired:
		return fault.Config.Errorf("%s; check the credentials under `headers:` or in the address", status)
	case r.status < http.StatusBadRequest:
		return fault.BadInput.Errorf("%s, where a page was expected", status)
	case at.Pages > 0:
		return fault.BadInput.Errorf("%s; the source rejected the token, link or offset of this page, which may have expired", status)
	}
	return fault.Config.Errorf("%s; check the address, `since:` and `paging:`", status)
}

func statusText(status int) string {
	return strings.TrimSpace(fmt.Sprintf("status %d %s", status, http.StatusText(status)))
}
