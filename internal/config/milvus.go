package config

import (
	"cmp"
	"fmt"
	"net"
	"strings"
)

// Milvus says how to reach a Milvus. A URL in the config has been taken apart into these fields.
type Milvus struct {
	// Local means the local stack's server. Only Database is then set.
	Local bool
	// Address is host:port.
	Address string
	// Database is empty for the server's default one.
	Database string
	Username string
	Password Secret
	APIKey   Secret
	// TLS is nil for plain TCP.
	TLS *TLS
}

// Milvus returns the Milvus connection of that name.
func (c *Config) Milvus(name string) (Milvus, error) {
	return settingsOf[Milvus](c, name, milvusService)
}

func (m Milvus) describe() string {
	return fmt.Sprintf("Milvus database %s at %s", cmp.Or(m.Database, "default"), location(m.Local, m.Address))
}

func (m Milvus) isLocal() bool { return m.Local }

func (v value) milvus() any {
	var m, fromURL Milvus
	var scheme string
	var f found
	sound := v.r.sound(func() {
		f = v.endpoint(&m, func(v value) { scheme = fromURL.readAddress(v) }, nil)
	})
	if !sound {
		return m
	}
	m.Local, m.Address, m.Database = fromURL.Local, fromURL.Address, cmp.Or(m.Database, fromURL.Database)
	m.Username, m.Password = cmp.Or(m.Username, fromURL.Username), cmp.Or(m.Password, fromURL.Password)
	switch {
	case !v.checkLogin(m.Local, m.Username, m.Password, m.APIKey, m.TLS):
	case scheme == "http" && m.TLS != nil:
		v.fail("tls is set, but an http:// address does not use it: write https://")
	case scheme == "https" && m.TLS == nil && f.has("tls"):
		f["tls"].fail("is false, but an https:// URL turns TLS on")
	case scheme == "https":
		m.TLS = cmp.Or(m.TLS, &TLS{})
	}
	return m
}

// readAddress returns the scheme, if the address is a URL.
func (m *Milvus) readAddress(v value) (scheme string) {
	if v.n.shape == list && len(v.n.items) == 1 {
		v = v.items()[0]
	}
	switch text, ok := v.text(); {
	case !ok:
	case text == local:
		m.Local = true
	case validHostPort(text):
		m.Address = text
	default:
		return m.readURL(v, text)
	}
	return ""
}

func (m *Milvus) readURL(v value, text string) (scheme string) {
	u, ok := parseURL(text, "http", "https")
	if !ok || strings.Contains(u.Path, "@") {
		v.badAddress(text, "local, host:port or a URL such as https://host:19530")
		return ""
	}
	m.Database = strings.Trim(u.Path, "/")
	switch {
	case strings.Contains(m.Database, "/"):
		v.fail("the URL's path must be a database's name, as in https://host:19530/films")
	case u.RawQuery != "":
		v.fail("the URL takes no options after ?%s", escapeHint)
	}
	port := "19530"
	if u.Scheme == "https" {
		port = "443"
	}
	password, _ := u.User.Password()
	m.Address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	m.Username, m.Password = u.User.Username(), NewSecret(password)
	return u.Scheme
}
