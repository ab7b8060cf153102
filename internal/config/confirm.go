package config

import (
	"cmp"
	"crypto/tls"
	"net/url"
	"strings"

	"feeder/internal/fault"
	"feeder/internal/spec"
)

// confirm is what a pipeline's spec does not record of its `confirm:` section.
type confirm struct {
	// url is as written, with its user, password and query.
	url   Secret
	tls   *TLS
	unset Problems
}

// Deployed is how to reach the service at a pipeline's confirm.url. Its URL is empty if there is none.
type Deployed struct {
	URL   string
	Token Secret
	TLS   *tls.Config
}

// Deployed returns p.Confirm.URL with the credentials and TLS settings that this config has for the pipeline, and fails if a
// variable in them is not set. A run recorded under another URL gets only its own back: credentials never go to another host.
func (c *Config) Deployed(p spec.Pipeline) (Deployed, error) {
	if own := c.named(p.Name); own != nil && own.spec.Confirm.URL == p.Confirm.URL {
		return c.deployed(own.confirm)
	}
	return Deployed{URL: p.Confirm.URL}, nil
}

func (c *Config) deployed(own confirm) (d Deployed, err error) {
	if err := own.unset.err(); err != nil || own.url.IsZero() {
		return d, err
	}
	d.URL = own.url.Reveal()
	address, err := url.Parse(d.URL)
	if err != nil {
		return Deployed{}, fault.WithoutURL(err)
	}
	// A user and a token go in the same header.
	if address.User == nil {
		d.Token = c.serving.Token
	}
	if address.Scheme == "https" {
		d.TLS, err = cmp.Or(own.tls, c.serving.Peers.TLS).Config()
	}
	return d, err
}

func (d *draft) readConfirm(v value) {
	d.confirm.unset = v.r.unsetIn(func() {
		v.fields(nil, readers{"url": d.readConfirmURL, "tls": into(&d.confirm.tls)})
	})
}

func (d *draft) readConfirmURL(v value) {
	// An unset password leaves the rest of the URL known, which is all that Outline needs.
	text, complete := v.text()
	u, ok := parseURL(text, "http", "https")
	if !ok {
		if complete {
			v.fail("expected a URL such as http://host:8080%s", escapeHint)
		}
		return
	}
	public := withoutSecrets(u)
	if !strings.Contains(public, unsetMark) {
		d.spec.Confirm.URL = public
	}
	if complete {
		d.confirm.url = NewSecret(text)
	}
}
