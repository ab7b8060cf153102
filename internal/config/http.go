package config

import (
	"net/textproto"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

func (d *draft) readHTTPURL(v value) {
	if text, u, ok := v.httpURL(); ok {
		d.spec.Source.HTTP.URL, d.credentials.URL = withoutSecrets(u), NewSecret(text)
		d.spec.Source.Options = queryHash(u)
	}
}

// httpURL reads a URL that may have a user, a password and a query, and also returns it as written.
func (v value) httpURL() (string, *url.URL, bool) {
	text, ok := v.text()
	if !ok {
		return "", nil, false
	}
	u, ok := parseURL(text, "http", "https")
	// After a user, an @ in the path is the end of a password that holds a slash.
	if !ok || strings.Contains(u.Path, "@") && (u.User != nil || strings.HasSuffix(u.Host, ":")) {
		v.fail("expected a URL such as %s%s", v.desc.Example, escapeHint)
		return "", nil, false
	}
	return text, u, true
}

var validHeader = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$").MatchString

func (d *draft) readHeaders(v value) { d.credentials.Headers = v.headers() }

func (v value) headers() map[string]Secret {
	var (
		headers map[string]Secret
		seen    []string
	)
	for _, child := range v.entries(`a mapping such as {Authorization: "Bearer ${TOKEN}"}`) {
		if !validHeader(child.key) {
			// It is not quoted: a missing colon makes the value part of the name.
			v.failAt(child.at, "expected a header's name, such as Authorization, and then a colon and its value")
			continue
		}
		name := textproto.CanonicalMIMEHeaderKey(child.key)
		if slices.Contains(seen, name) {
			child.fail("this header is set twice")
		}
		seen = append(seen, name)
		text, ok := child.text()
		if ok && strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }) {
			child.fail("the value holds a line break or another control character")
		}
		if headers == nil {
			headers = map[string]Secret{}
		}
		headers[child.key] = NewSecret(text)
	}
	return headers
}

func (d *draft) readPaging(v value) {
	f := v.fields(&d.spec.Source.HTTP.Paging, nil)
	switch ways := f.among("token", "next", "offset"); {
	case len(ways) > 1:
		v.fail("set one of token, next and offset, not %s", strings.Join(ways, " and "))
	case f.has("token"):
		f.require(v, "param", "page_token")
	case f.has("param") && len(ways) > 0:
		f["param"].fail("applies only with token, not with %s", ways[0])
	case f.has("param"):
		f.require(v, "token", "next_page_token")
	}
}

func (v value) jsonPath(text string) string {
	isJSONPath := text == "$" || strings.HasPrefix(text, "$.") || strings.ContainsAny(text, "[]")
	if isJSONPath || slices.Contains(strings.Split(text, "."), "") {
		v.fail("expected names joined by dots, such as data.items, found %s", v.shown())
	}
	return text
}
