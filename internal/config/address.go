package config

import (
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"
)

// No message quotes an address: a wrong one may hold a password anywhere.

const (
	local      = "local"
	escapeHint = "; in a URL's password, percent-encode characters such as /, ?, # and %"
)

// parseURL drops url.Parse's error, which quotes the URL.
func parseURL(text string, schemes ...string) (*url.URL, bool) {
	u, err := url.Parse(text)
	if err != nil || !slices.Contains(schemes, u.Scheme) || u.Hostname() == "" || u.Port() != "" && !validPort(u.Port()) {
		return nil, false
	}
	// In user:12/34@host, the parser takes the password for a port and a path.
	if u.User == nil && u.Port() != "" && strings.Contains(text, "@") || strings.Contains(text, "#") {
		return nil, false
	}
	return u, true
}

// withoutSecrets returns u without its user, password and query.
func withoutSecrets(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

var validHost = regexp.MustCompile(`^[\pL\pN_.:%-]+$`).MatchString

func validHostPort(text string) bool {
	host, port, err := net.SplitHostPort(text)
	return err == nil && validHost(host) && validPort(port)
}

func validPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}

// badAddress reports an address that has none of the forms in want.
func (v value) badAddress(text, want string) {
	switch {
	case text != "localhost" && closest(text, []string{local}) != "":
		v.fail("expected %s (%s)", want, didYouMean(local))
	case strings.Contains(text, "://") && strings.Contains(text, "@"):
		v.fail("expected %s%s", want, escapeHint)
	default:
		v.fail("expected %s", want)
	}
}

// baseURL reads the URL that an HTTP service's paths start from, and drops its final slash.
func (v value) baseURL(example string) (*url.URL, bool) {
	text, ok := v.text()
	if !ok {
		return nil, false
	}
	u, ok := parseURL(strings.TrimRight(text, "/"), "http", "https")
	switch {
	case !ok && !strings.Contains(text, "@"):
		v.fail("expected a URL such as %s", example)
	case !ok || strings.Contains(u.Path, "@"):
		v.fail("expected a URL such as %s%s", example, escapeHint)
	case u.RawQuery != "":
		v.fail("the URL takes no options after ?")
	default:
		return u, true
	}
	return nil, false
}

// checkScheme refuses TLS settings that the address would leave unused.
func (v value) checkScheme(address string, t *TLS) {
	if t != nil && strings.HasPrefix(address, "http://") {
		v.fail("tls is set, but an http:// address does not use it: write https://")
	}
}

// endpoint reads a connection that is an address alone, or a mapping with one of the keys for its address.
func (v value) endpoint(target any, readAddress func(value), own readers) found {
	var first string
	once := func(v value) {
		if first != "" {
			v.fail("%s gives the address already", first)
			return
		}
		first = v.key
		readAddress(v)
	}
	all := readers{"address": once, "addresses": once, "url": once}
	maps.Copy(all, own)
	f := v.fields(target, all)
	if first == "" && !f.misspelt("addresses") && !f.misspelt("url") {
		f.require(v, "address", v.desc.Example)
	}
	return f
}

// shortHash has 16 bits: enough to notice a change, and too few to confirm a guess at a secret.
func shortHash(text string) string { return fmt.Sprintf("%04x", uint16(xxh3.HashString(text))) }

func queryHash(u *url.URL) string {
	if u.RawQuery == "" {
		return ""
	}
	return shortHash(u.RawQuery)
}

// checkLogin reports whether a connection's user and API key agree with each other, and with a server that is local.
func (v value) checkLogin(isLocal bool, username string, password, apiKey Secret, t *TLS) bool {
	switch basic := username != "" || !password.IsZero(); {
	case isLocal && (basic || !apiKey.IsZero() || t != nil):
		v.fail("the local server takes no username, password, api_key or tls")
	case basic && !apiKey.IsZero():
		v.fail("set api_key, or username and password, not both")
	case basic && username == "":
		v.fail("a password needs a username")
	default:
		return true
	}
	return false
}

// publicURL is baseURL without a user, and why says what stands in the way of one.
func (v value) publicURL(example, why string) (string, bool) {
	u, ok := v.baseURL(example)
	if !ok {
		return "", false
	}
	if u.User != nil {
		v.fail("the URL takes no user or password: %s", why)
		return "", false
	}
	return withoutSecrets(u), true
}
