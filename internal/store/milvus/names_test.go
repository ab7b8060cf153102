package milvus

import (
	"regexp"
	"strings"
	"testing"
)

func TestNamesAreValidAndNeverCollide(t *testing.T) {
	parts := []string{"a", "a-b", "a_b", "a--b", "a__b", "b", "a-", "-b", "1a", "a.b", "é", "b__v20260301_020000_abcde", strings.Repeat("x", 300), strings.Repeat("x", 301)}
	valid, owners := regexp.MustCompile(`^[A-Za-z_]\w{0,254}$`), map[string]string{}
	const version = "20260301-020000-abcde"
	for _, site := range parts {
		for _, name := range parts {
			s := new(Client).Store(site, name)
			for _, used := range []string{s.Alias(), s.CollectionName(version)} {
				if other, taken := owners[used]; taken || !valid.MatchString(used) {
					t.Errorf("%s/%s gives %s, which is invalid or also that of %q", site, name, used, other)
				}
				owners[used] = site + "/" + name
			}
			if got := s.versionOf(s.CollectionName(version)); got != version {
				t.Errorf("%s/%s reads its collection's version as %q", site, name, got)
			}
		}
	}
	if got := aliasName("eu-1", "movie-vectors"); got != "eu_1__movie_vectors" {
		t.Errorf("a plain alias is %s", got)
	}
}
