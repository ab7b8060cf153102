package config

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
)

// Redis says how to reach a Redis. A URL in the config has been taken apart into these fields.
type Redis struct {
	// Local means the local stack's server. Only DB is then set.
	Local bool
	// Addresses holds host:port of the server, of some cluster nodes, or of the sentinels.
	Addresses []string
	Username  string
	Password  Secret
	DB        int
	Cluster   bool
	Sentinel  Sentinel
	// TLS is nil for plain TCP.
	TLS *TLS
}

// Sentinel is in use if Master is set. Its credentials are those of the sentinels themselves.
type Sentinel struct {
	Master   string
	Username string
	Password Secret
}

// Redis returns the Redis connection of that name.
func (c *Config) Redis(name string) (Redis, error) { return settingsOf[Redis](c, name, redisService) }

func (r Redis) describe() string {
	return strings.TrimSpace(fmt.Sprintf("Redis db %d at %s %s", r.DB, location(r.Local, r.Addresses...), r.Sentinel.Master))
}

func (r Redis) isLocal() bool { return r.Local }

func (v value) redis() any {
	var r, fromURL Redis
	var f found
	sound := v.r.sound(func() { f = v.endpoint(&r, fromURL.readAddresses, nil) })
	if !sound {
		return r
	}
	if f.has("tls") && r.TLS == nil && fromURL.TLS != nil {
		f["tls"].fail("is false, but a rediss:// URL turns TLS on")
	}
	r.Local, r.Addresses = fromURL.Local, fromURL.Addresses
	r.Username, r.Password = cmp.Or(r.Username, fromURL.Username), cmp.Or(r.Password, fromURL.Password)
	r.TLS = cmp.Or(r.TLS, fromURL.TLS)
	if !f.has("db") {
		r.DB = fromURL.DB
	}
	r.check(v)
	return r
}

func (r *Redis) check(v value) {
	sentinel := r.Sentinel.Master != ""
	switch {
	case r.Local && (r.Username != "" || !r.Password.IsZero() || r.Cluster || sentinel || r.TLS != nil):
		v.fail("the local server takes no username, password, cluster, sentinel or tls")
	case r.Cluster && sentinel:
		v.fail("set cluster or sentinel, not both")
	case r.Cluster && r.DB != 0:
		v.fail("a cluster has only db 0")
	case len(r.Addresses) > 1 && !r.Cluster && !sentinel:
		v.fail("several addresses need `cluster: true` or `sentinel: {master: NAME}`")
	}
}

func (r *Redis) readAddresses(v value) {
	items := v.items()
	for _, item := range items {
		switch text, ok := item.text(); {
		case !ok:
		case len(items) > 1 && !validHostPort(text):
			item.fail("expected host:port, such as redis.internal:6379")
		case text == local:
			r.Local = true
		case validHostPort(text):
			r.Addresses = append(r.Addresses, text)
		default:
			r.readURL(item, text)
		}
	}
}

func (r *Redis) readURL(v value, text string) {
	u, ok := parseURL(text, "redis", "rediss")
	if !ok {
		v.badAddress(text, "local, host:port or a URL such as redis://user:password@host:6379/0")
		return
	}
	db, err := strconv.ParseUint(cmp.Or(strings.Trim(u.Path, "/"), "0"), 10, 31)
	switch {
	case err != nil:
		v.fail("the URL's path must be a database number, as in redis://host:6379/0%s", escapeHint)
	case u.RawQuery != "":
		v.fail("the URL takes no options after ?: write the connection as a mapping, with url and keys such as db and tls")
	}
	password, hasPassword := u.User.Password()
	r.Addresses = []string{net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "6379"))}
	r.Username, r.Password, r.DB = u.User.Username(), NewSecret(password), int(db)
	if r.Username != "" && !hasPassword {
		// Clients disagree on whether this is a user or a password.
		v.fail("the URL has a name before @ but no password: write redis://:password@host or redis://user:password@host")
	}
	if u.Scheme == "rediss" {
		r.TLS = &TLS{}
	}
}
