package page

import (
	"errors"
	"math"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/bits-and-blooms/bloom/v3"
)

const key = "a key of sixteen characters or more"

func filled(s *Shown, ids int) *Shown {
	for id := range ids {
		s.Add(strconv.Itoa(id))
	}
	return s
}

// falsePositives returns which of so many ids that were never added are taken for shown.
func falsePositives(s *Shown, probes int) (ids []string) {
	for probe := range probes {
		if id := strconv.Itoa(1_000_000 + probe); s.Has(id) {
			ids = append(ids, id)
		}
	}
	return ids
}

func open(t *testing.T, s *Signer, token string) *Shown {
	t.Helper()
	shown, err := s.Open(token, "42", "home")
	if err != nil {
		t.Fatal(err)
	}
	return shown
}

func TestTheFalsePositiveRateMatchesTheFormula(t *testing.T) {
	const feeds, probes = 20, 10_000
	for _, c := range []struct {
		bits, hashes uint
		ids          int
		about        float64
	}{
		{8000, 1, 1000, 0.118},
		{8000, 6, 1000, 0.022},
		{8000, 12, 1000, 0.048},
		{filterBits, filterHashes, Capacity, 0.010},
	} {
		var wrong int
		for salt := range uint64(feeds) {
			wrong += len(falsePositives(filled(&Shown{salt: salt, filter: bloom.New(c.bits, c.hashes)}, c.ids), probes))
		}
		measured, k := float64(wrong)/(feeds*probes), float64(c.hashes)
		formula := math.Pow(1-math.Exp(-k*float64(c.ids)/float64(c.bits)), k)
		t.Logf("%+v: measured %.2f%%, formula %.2f%%", c, 100*measured, 100*formula)
		if math.Abs(measured/formula-1) > 0.06 || math.Abs(formula-c.about) > 0.0006 {
			t.Errorf("%+v: measured %.4f, and the formula gives %.4f", c, measured, formula)
		}
	}
}

func TestFeedsDoNotShareTheirFalsePositives(t *testing.T) {
	signer := NewSigner(nil)
	one, other := filled(open(t, signer, ""), Capacity), filled(open(t, signer, ""), Capacity)
	lost, lostTwice := falsePositives(one, 50_000), 0
	for _, id := range lost {
		if other.Has(id) {
			lostTwice++
		}
	}
	if len(lost) == 0 || lostTwice > len(lost)/10 {
		t.Errorf("%d of one feed's %d false positives are another's too", lostTwice, len(lost))
	}
}

func TestAFeedRemembersEveryIDAcrossReplicasUntilItIsFull(t *testing.T) {
	// Pages of 19 end exactly one id past the change of form, and pages of 32 exactly on it.
	for _, count := range []int{19, 32, 500} {
		token, ids := "", 0
		for {
			replica := NewSigner([]string{key})
			shown := open(t, replica, token)
			for id := range ids {
				if !shown.Has(strconv.Itoa(id)) {
					t.Fatalf("after %d ids, %d is forgotten", ids, id)
				}
			}
			for range count {
				shown.Add(strconv.Itoa(ids))
				ids++
			}
			token = replica.Seal(shown, "42", "home")
			if shown.Len() != ids || (token == "") != (ids >= Capacity) {
				t.Fatalf("after %d ids, Len is %d and the token has %d bytes", ids, shown.Len(), len(token))
			}
			if len(token) > min(encoding.EncodedLen(1+headerBytes+filterBytes+signatureBytes), 37+6*ids) || url.QueryEscape(token) != token {
				t.Fatalf("after %d ids the token is too long or not URL-safe: %s", ids, token)
			}
			if token == "" {
				break
			}
		}
	}
}

func TestATokenOpensOnlyUnchangedAndWithItsKeyUserAndScene(t *testing.T) {
	signer := NewSigner([]string{key})
	token := signer.Seal(filled(open(t, signer, ""), 20), "42", "home")

	for i := range token {
		other := "A"
		if token[i] == 'A' {
			other = "B"
		}
		for _, damaged := range []string{token[:i] + other + token[i+1:], token[:i] + "!" + token[i+1:], token[:max(i, 1)], token + other} {
			if _, err := signer.Open(damaged, "42", "home"); err == nil {
				t.Fatalf("%s opens, although %s was sealed", damaged, token)
			}
		}
	}
	for _, owner := range [][2]string{{"43", "home"}, {"", "home"}, {"42", "search"}, {"42h", "ome"}} {
		if _, err := signer.Open(token, owner[0], owner[1]); !errors.Is(err, errSignature) {
			t.Errorf("for %q: %v", owner, err)
		}
	}

	rotating, rotated := NewSigner([]string{"the new key", key}), NewSigner([]string{"the new key"})
	if next := rotating.Seal(open(t, rotating, token), "42", "home"); !open(t, rotated, next).Has("7") {
		t.Error("a feed lost an id in a rotation of keys")
	}
	if _, err := rotated.Open(token, "42", "home"); !errors.Is(err, errSignature) {
		t.Errorf("under another key: %v", err)
	}
	if _, err := NewSigner(nil).Open(NewSigner(nil).Seal(&Shown{}, "42", "home"), "42", "home"); !errors.Is(err, errSignature) {
		t.Errorf("under another random key: %v", err)
	}

	for body, want := range map[string]error{"\x02later": errFormat, "\x01short": errMalformed, "\x01saltsalt\x00\x09": errMalformed} {
		signed := encoding.EncodeToString(append([]byte(body), sign([]byte(key), []byte(body), "42", "home")...))
		if _, err := signer.Open(signed, "42", "home"); !errors.Is(err, want) {
			t.Errorf("%q: %v, want %v", body, err, want)
		}
	}
}

// Tokens outlive a deployment, so a change that fails this test, in a hash library too, needs a new format number.
func TestTheTokensOfFormatOneStayTheSame(t *testing.T) {
	saved, err := os.ReadFile("testdata/format1.txt")
	if err != nil {
		t.Fatal(err)
	}
	signer, tokens := NewSigner([]string{key}), strings.Fields(string(saved))
	for i, ids := range []int{3, 600} {
		if got := signer.Seal(filled(&Shown{salt: 2026}, ids), "42", "home"); got != tokens[i] {
			t.Errorf("the token of %d ids is now %s", ids, got)
		}
		if shown := open(t, signer, tokens[i]); shown.Len() != ids || !shown.Has("2") || shown.Has("never") {
			t.Errorf("the token of %d ids opens as another set", ids)
		}
	}
}

func BenchmarkAPageOf500Candidates(b *testing.B) {
	signer := NewSigner([]string{key})
	token, ids := signer.Seal(filled(&Shown{}, 100), "42", "home"), make([]string, 500)
	for i := range ids {
		ids[i] = strconv.Itoa(1000 + i)
	}
	b.ReportAllocs()
	for b.Loop() {
		shown, _ := signer.Open(token, "42", "home")
		for i, id := range ids {
			if !shown.Has(id) && i < 20 {
				shown.Add(id)
			}
		}
		signer.Seal(shown, "42", "home")
	}
}
