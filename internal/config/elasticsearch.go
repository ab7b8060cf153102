package config

import (
	"cmp"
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
	return settingsOf[Elasticsearch](c, name, elasticsearchService)
}

func (e Elasticsearch) describe() string {
	return "Elasticsearch at " + location(e.Local, e.Addresses...)
}

func (e Elasticsearch) isLocal() bool { return e.Local }

func (v value) elasticsearch() any {
	var e, fromURL Elasticsearch
	sound := v.r.sound(func() { v.endpoint(&e, fromURL.readAddresses, nil) })
	e.Local, e.Addresses = fromURL.Local, fromURL.Addresses
	e.Username, e.Password = cmp.Or(e.Username, fromURL.Username), cmp.Or(e.Password, fromURL.Password)
	switch {
	case !sound:
	case e.Local && len(e.Addresses) > 0:
		v.fail("give local or addresses, not both")
	case v.checkLogin(e.Local, e.Username, e.Password, e.APIKey, e.TLS):
		for _, address := range e.Addresses {
			v.checkScheme(address, e.TLS)
		}
	}
	return e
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
