package config

import "strings"

// FeatureServer says how to reach a feeder-serve that takes publishes.
type FeatureServer struct {
	// URL has no final slash.
	URL   string
	Token Secret
	// TLS is nil where the config has no settings for it. An https URL then trusts the system's roots.
	TLS *TLS
}

// IsFeatureServer reports whether the connection of that name is a feature server.
func (c *Config) IsFeatureServer(name string) bool {
	return c.connections[name].service == featureServerService
}

// FeatureServer returns the feature server connection of that name.
func (c *Config) FeatureServer(name string) (FeatureServer, error) {
	return settingsOf[FeatureServer](c, name, featureServerService)
}

func (s FeatureServer) describe() string { return "the feature server at " + s.URL }

func (FeatureServer) isLocal() bool { return false }

func (v value) featureServer() any {
	var s FeatureServer
	readURL := func(address value) { s.URL, _ = address.publicURL(v.desc.Example, "a feature server checks `token`") }
	v.endpoint(&s, readURL, nil)
	v.checkScheme(s.URL, s.TLS)
	return s
}

// token reads a secret that travels in a header.
func (v value) token(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		v.fail("holds a space, a line break or a character outside ASCII, which a token cannot have")
	}
	return text
}

const minSecret = 16

// PublishToken returns the token that lets a worker publish through feeder-serve. It is zero if none is configured.
func (c *Config) PublishToken() (Secret, error) {
	if err := c.publishTokenUnset.err(); err != nil {
		return Secret{}, err
	}
	return c.publishToken, nil
}

// readPublishToken keeps its unset variables apart, since only the process that takes publishes needs them.
func (c *Config) readPublishToken(v value) {
	c.publishTokenUnset = v.r.unsetApart(func() { c.publishToken, _ = v.longSecret() })
}

// longSecret refuses a secret that is short enough to guess.
func (v value) longSecret() (secret Secret, ok bool) {
	ok = v.into(&secret)
	if ok && len(secret.Reveal()) < minSecret {
		v.fail("must have at least %d characters (`openssl rand -hex 16` makes one)", minSecret)
		return Secret{}, false
	}
	return secret, ok
}
