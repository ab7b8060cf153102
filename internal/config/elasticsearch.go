package config

import (
	"cmp"
	"slices"
	"strings"
)

// Elasticsearch says how to reach an Elasticsearch or OpenSearch cluster.
type Elasticsearch struct {
	// Local means the local stack's server. Nothing else is then set.
	Local bool
	// Addresses holds the nodes' URLs, without user and password.
	Addresses []string
	Username  string
	Password  Secret
	APIKey    Secret
	// TLS is nil where the config has no settings for it. An https address then trusts the system's roots.
	TLS *TLS
}

// Elasticsearch returns the Elasticsearch connection of that name.
func (c *Config) Elasticsearch(name string) (Elasticsearch, error) {
	conn, err := c.connection(name, elasticsearchService)
	return conn.elasticsearch, err
}

func (v value) elasticsearch() Elasticsearch {
	var e, fromURL Elasticsearch
	sound := v.r.sound(func() {
		v.endpoint("https://host:9200", fromURL.readAddresses, keys{
			"username": set(&e.Username, value.expand),
			"password": set(&e.Password, value.secret),
			"api_key":  set(&e.APIKey, value.secret),
			"tls":      set(&e.TLS, value.tls),
		})
	})
	e.Local, e.Addresses = fromURL.Local, fromURL.Addresses
	e.Username, e.Password = cmp.Or(e.Username, fromURL.Username), cmp.Or(e.Password, fromURL.Password)
	if sound {
		e.check(v)
	}
	return e
}

func (e *Elasticsearch) check(v value) {
	basic := e.Username != "" || !e.Password.IsZero()
	plain := func(address string) bool { return strings.HasPrefix(address, "http://") }
	switch {
	case e.Local && len(e.Addresses) > 0:
		v.fail("give local or addresses, not both")
	case e.Local && (basic || !e.APIKey.IsZero() || e.TLS != nil):
		v.fail("the local server takes no username, password, api_key or tls")
	case basic && !e.APIKey.IsZero():
		v.fail("set api_key, or username and password, not both")
	case basic && e.Username == "":
		v.fail("a password needs a username")
	case e.TLS != nil && slices.ContainsFunc(e.Addresses, plain):
		v.fail("tls is set, but an http:// address does not use it: write https://")
	}
}

func (e *Elasticsearch) readAddresses(v value) {
	for _, item := range v.items() {
		switch text, ok := item.text(); {
		case !ok:
		case text == local:
			e.Local = true
		default:
			for part := range strings.SplitSeq(text, ",") {
				e.readURL(item, strings.TrimSpace(part))
			}
		}
	}
}

func (e *Elasticsearch) readURL(v value, text string) {
	u, ok := parseURL(text, "http", "https")
	if !ok || strings.Contains(u.Path, "@") {
		v.badAddress(text, "local or an address such as https://host:9200")
		return
	}
	if u.RawQuery != "" {
		v.fail("the URL takes no options after ?%s", escapeHint)
	}
	if u.User != nil {
		password, _ := u.User.Password()
		if e.Username != "" && (e.Username != u.User.Username() || e.Password.Reveal() != password) {
			v.fail("the addresses have different users or passwords, but one pair serves all nodes")
		}
		e.Username, e.Password = u.User.Username(), NewSecret(password)
	}
	e.Addresses = append(e.Addresses, strings.TrimRight(withoutSecrets(u), "/"))
}
