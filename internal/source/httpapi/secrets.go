package httpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	// A shorter value turns up inside other text by chance.
	minDistinctive = 8
	maxQuoted      = 200
	hidden         = "[hidden]"
	// sealMark brackets a label. No token or link may hold it.
	sealMark = "\x00"
)

// secrets are the configured values that a server may repeat, longest first.
type secrets []secret

// A secret's label says where it was configured, so that it outlives a change of the value.
type secret struct{ label, value string }

func findSecrets(a address, header http.Header) secrets {
	var all secrets
	add := func(label, value string) {
		if value != "" {
			all = append(all, secret{label, value}, secret{label + " escaped", url.QueryEscape(value)})
		}
	}
	password, _ := a.user.Password()
	add("user", a.user.Username())
	add("password", password)
	for i, p := range a.private {
		if !strings.Contains(p.raw, "=") {
			p.value = p.name
		}
		add(fmt.Sprint("parameter ", i), p.value)
	}
	for name := range header {
		value := header.Get(name)
		add("header "+name, value)
		if _, credential, ok := strings.Cut(value, " "); ok {
			add("credential "+name, credential)
		}
	}
	slices.SortFunc(all, func(a, b secret) int { return cmp.Or(len(b.value)-len(a.value), cmp.Compare(a.label, b.label)) })
	return all
}

// scrub makes text from a server or a library fit for an error.
func (s secrets) scrub(text string) string {
	for _, secret := range s {
		if len(secret.value) >= minDistinctive {
			text = strings.ReplaceAll(text, secret.value, hidden)
		} else if word, err := regexp.Compile(`(^|\W)` + regexp.QuoteMeta(secret.value) + `($|\W)`); err == nil {
			text = word.ReplaceAllString(text, "${1}"+hidden+"${2}")
		}
	}
	return fmt.Sprintf("%.*s", maxQuoted, text)
}

// seal swaps secrets for their labels in a token or link, where a server may have put them under any name.
func (s secrets) seal(text string) string {
	var pairs []string
	for _, secret := range s {
		if len(secret.value) >= minDistinctive {
			pairs = append(pairs, secret.value, sealMark+secret.label+sealMark)
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// unseal reports false if a label is no longer configured.
func (s secrets) unseal(text string) (string, bool) {
	parts := strings.Split(text, sealMark)
	for i := 1; i < len(parts); i += 2 {
		found := slices.IndexFunc(s, func(secret secret) bool { return secret.label == parts[i] })
		if found < 0 {
			return "", false
		}
		parts[i] = s[found].value
	}
	return strings.Join(parts, ""), true
}
