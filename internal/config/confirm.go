package config

import (
	"strings"

	"feeder/internal/spec"
)

// ConfirmURL returns p.Confirm.URL with the user, password and query that this config has for the
// pipeline. A run recorded under another URL gets its own back: credentials never go to another host.
func (c *Config) ConfirmURL(p spec.Pipeline) string {
	for _, own := range c.pipelines {
		if own.spec.Name == p.Name && own.spec.Confirm.URL == p.Confirm.URL && !own.confirmURL.IsZero() {
			return own.confirmURL.Reveal()
		}
	}
	return p.Confirm.URL
}

func (d *draft) readConfirm(v value) {
	v.fields(keys{"url": d.readConfirmURL}).require(v, "url", "http://host:8080")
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
		d.confirmURL = NewSecret(text)
	}
}
