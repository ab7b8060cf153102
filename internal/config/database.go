package config

import (
	"net/url"
	"strings"
)

func checkDatabase(v value, f found) {
	switch {
	case f.has("table") && f.has("query"):
		f["query"].fail("set table or query, not both")
	case !f.mentions("table") && !f.mentions("query"):
		v.fail("say what to read, as in `table: movies` or `query: SELECT ...`")
	}
}

func (d *draft) readDatabaseURL(v value) {
	text, ok := v.text()
	if !ok {
		return
	}
	u, ok := parseURL(text, "postgres", "postgresql", "mysql")
	if !ok {
		u, ok = parseSocketURL(text)
	}
	// An @ in the path is the end of a password that holds a slash.
	if !ok || strings.Contains(u.Path, "@") {
		hint := ""
		if strings.Contains(text, "://") && strings.Contains(text, "@") {
			hint = escapeHint
		}
		v.fail("expected a URL such as postgres://user:password@host:5432/db or mysql://user:password@host:3306/db%s", hint)
		return
	}
	d.spec.Source.Database.URL, d.credentials.URL = withoutSecrets(u), NewSecret(text)
	d.spec.Source.Options = queryHash(u)
}

// parseSocketURL reads PostgreSQL's form for a Unix socket, postgres:///db?host=/run/postgresql.
func parseSocketURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && (u.Scheme == "postgres" || u.Scheme == "postgresql") && u.Host == "" && u.Path != "" && u.Query().Has("host")
}

// query reads SQL, in which $${ starts a dollar-quoted array or JSON object and is no escape.
func (v value) query() (string, bool) {
	escaped := *v.n
	escaped.text = strings.ReplaceAll(escaped.text, "$${", "$$${")
	return v.with(&escaped).text()
}
