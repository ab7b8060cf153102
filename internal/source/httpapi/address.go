package httpapi

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"feeder/internal/fault"
	"feeder/internal/spec"
)

// address is the configured URL, taken apart.
type address struct {
	origin, path string
	user         *url.Userinfo
	query        query
	// private is the query without the parameters that a scan sets. Any of it may be a secret.
	private query
}

func parseAddress(raw string, s spec.HTTP) (address, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		// The parser's error quotes the URL.
		return address{}, fault.Config.Errorf("source.http is not a valid http:// or https:// address")
	}
	a := address{origin: originOf(u), path: cmp.Or(u.EscapedPath(), "/"), user: u.User, query: parseQuery(u.RawQuery)}
	a.private = a.query
	for _, name := range []string{s.Since, s.Paging.Param, s.Paging.Offset, s.Paging.Limit} {
		a.private = a.private.without(name)
	}
	return a, nil
}

func originOf(u *url.URL) string {
	usual := ":80"
	if u.Scheme == "https" {
		usual = ":443"
	}
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usual)
}

// shorten returns a link without the origin, the credentials and whatever else expand puts back.
// It reports false for a link to another origin.
func (a address) shorten(link *url.URL) (string, bool) {
	// A server behind a TLS proxy often writes its own links with http.
	secured := *link
	if secured.Scheme == "http" {
		secured.Scheme = "https"
	}
	if originOf(link) != a.origin && originOf(&secured) != a.origin {
		return "", false
	}
	q := parseQuery(link.RawQuery)
	for _, p := range a.private {
		// A parameter that the server changed, such as page=2, is the server's own.
		changed := func(other param) bool { return other.name == p.name && !slices.ContainsFunc(a.private, other.echoes) }
		if !slices.ContainsFunc(q, changed) {
			q = q.without(p.name)
		}
	}
	path := cmp.Or(link.EscapedPath(), "/")
	if path == a.path {
		path = ""
	}
	return path + "?" + q.String(), true
}

func (a address) expand(short string) string {
	path, rawQuery, _ := strings.Cut(short, "?")
	own, restored := parseQuery(rawQuery), a.private
	for _, p := range own {
		restored = restored.without(p.name)
	}
	return a.url(cmp.Or(path, a.path), slices.Concat(own, restored))
}

func (a address) url(path string, q query) string {
	if len(q) == 0 {
		return a.origin + path
	}
	return a.origin + path + "?" + q.String()
}

// query keeps the order and spelling of its parameters, which url.Values does not and a signed link needs.
type query []param

type param struct{ name, value, raw string }

func parseQuery(raw string) query {
	var q query
	for pair := range strings.SplitSeq(raw, "&") {
		if pair != "" {
			name, value, _ := strings.Cut(pair, "=")
			q = append(q, param{name: unescape(name), value: unescape(value), raw: strings.ReplaceAll(pair, " ", "%20")})
		}
	}
	return q
}

func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

// echoes allows for a server that repeats a value without escaping it.
func (p param) echoes(sent param) bool {
	return p.name == sent.name && (p.value == sent.value || p.value == unescape(sent.value))
}

func (q query) without(name string) query {
	return slices.DeleteFunc(slices.Clone(q), func(p param) bool { return p.name == name })
}

func (q query) with(name, value string) query {
	return append(q.without(name), param{name: name, value: value, raw: url.QueryEscape(name) + "=" + url.QueryEscape(value)})
}

func (q query) String() string {
	pairs := make([]string, len(q))
	for i, p := range q {
		pairs[i] = p.raw
	}
	return strings.Join(pairs, "&")
}
