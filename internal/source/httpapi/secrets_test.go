package httpapi

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/spec"
)

func withSecrets(t *testing.T, s spec.HTTP, handler http.HandlerFunc) *Feed {
	t.Helper()
	url := strings.Replace(listen(t, handler), "//", "//ann:SECRETp@", 1) + "/movies?page=1&key=SECRET%2Bq&s=SECRET"
	return open(t, s, url, map[string]string{"X-Auth": "Bearer SECRET-header\n"})
}

func (r result) keepsSecrets(t *testing.T) {
	t.Helper()
	if strings.Contains(r.stored, "SECRET") {
		t.Errorf("a secret is in %s", r.stored)
	}
}

func TestNextLinksAreStoredWithoutSecrets(t *testing.T) {
	var seen []string
	f := withSecrets(t, byLink, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		equal(t, []string{user, password, r.Header.Get("X-Auth")}, []string{"ann", "SECRETp", "Bearer SECRET-header"})
		seen = append(seen, r.URL.RequestURI())
		next := map[int]string{1: "http://ann:SECRETp@" + r.Host + "/movies?s=SECRET&key=SECRET+q&page=2&t=SECRET-header", 2: "/more?page=3"}
		fmt.Fprintf(w, `{"data":[{"id":%d}],"next":%q}`, len(seen), next[len(seen)])
	})
	got := read(t, f, byID, true)
	got.hasRows(t, `1 {"id":"1"}`, `2 {"id":"2"}`, `3 {"id":"3"}`)
	got.keepsSecrets(t)
	equal(t, seen, []string{
		"/movies?page=1&key=SECRET%2Bq&s=SECRET",
		"/movies?page=2&t=SECRET-header&key=SECRET%2Bq&s=SECRET",
		"/more?page=3&key=SECRET%2Bq&s=SECRET",
	})
}

func TestErrorsHoldNoSecrets(t *testing.T) {
	other := listen(t, func(http.ResponseWriter, *http.Request) { t.Error("another origin got a request") })
	for says, handler := range map[string]http.HandlerFunc{
		"leads to another origin": script(`{"data":[],"next":"` + other + `/?key=SECRET"}`),
		"redirected to another": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, other+"?"+r.URL.RawQuery, http.StatusFound)
		},
		"redirected 10 times": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, r.URL.RequestURI(), http.StatusFound)
		},
		"not a valid URL": script(`{"data":[],"next":"%zz?key=SECRET"}`),
		"EOF":             func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"bad token [hidden]": func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"message":"bad token SECRET-header for ann:SECRETp at %s"}`, r.URL)
		},
	} {
		got := read(t, withSecrets(t, byLink, handler), byID, false)
		got.keepsSecrets(t)
		if got.err == nil || !strings.Contains(got.err.Error(), says) {
			t.Errorf("got %v, want %q", got.err, says)
		}
	}
	for url, header := range map[string]string{"ftp://a.invalid/?SECRET": "", "http://u:SECRET@a b/": "", "http://a.invalid": "SECRET\nx"} {
		_, err := New(spec.Source{}, url, map[string]string{"X-Auth": header})
		fails(t, err, fault.Config, "")
		result{stored: fmt.Sprint(err)}.keepsSecrets(t)
	}
}

func TestLinksAreRelativeToARedirect(t *testing.T) {
	f := withSecrets(t, byLink, func(w http.ResponseWriter, r *http.Request) {
		equal(t, r.Header.Get("X-Auth"), "Bearer SECRET-header")
		if r.URL.Path == "/movies" {
			http.Redirect(w, r, "/v2/first", http.StatusMovedPermanently)
		} else {
			fmt.Fprint(w, map[string]string{"/v2/first": `{"data":[],"next":"second"}`, "/v2/second": `{"data":[{"id":1}]}`}[r.URL.Path])
		}
	})
	read(t, f, byID, true).hasRows(t, `1 {"id":"1"}`)
}

func TestAPlainLinkToTheSameHostKeepsTLS(t *testing.T) {
	pages := script(`{"data":[],"next":"http://API.invalid/movies?p=2"}`, `{"data":[{"id":1}]}`)
	f := simulate(t, byLink, func(w http.ResponseWriter, r *http.Request) {
		equal(t, r.URL.Scheme, "https")
		pages(w, r)
	})
	read(t, f, byID, false).hasRows(t, `1 {"id":"1"}`)
}
