package database

import (
	"net/url"
	"slices"
	"strings"

	"feeder/internal/fault"
)

// parseURL never quotes the URL: where it is malformed, any part of it may be the password.
func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err == nil {
		_, err = url.ParseQuery(u.RawQuery)
	}
	if err != nil || u.Fragment != "" || strings.Contains(u.EscapedPath(), "@") {
		return nil, fault.Config.Errorf("the database URL is malformed; percent-encode any of / ? # @ %% in its password")
	}
	if !slices.Contains([]string{"postgres", "postgresql", "mysql"}, u.Scheme) {
		return nil, fault.Config.Errorf("the database URL must start with postgres://, postgresql:// or mysql://")
	}
	return u, nil
}

func secretsOf(u *url.URL) []string {
	password, _ := u.User.Password()
	secrets := slices.Concat([]string{password}, u.Query()["password"], u.Query()["sslpassword"])
	return slices.DeleteFunc(secrets, func(s string) bool { return s == "" })
}

func incompleteURL(u *url.URL) error {
	return fault.Config.Errorf("the database URL must name its host and database, as in %s://user:password@host/name", u.Scheme)
}
