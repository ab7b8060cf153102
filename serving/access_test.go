package serving_test

import (
	"crypto/tls"
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"

	"feeder/internal/localstack/stacktest"
	"feeder/serving"
)

func TestOnlyTheWholeTokenIsLetIn(t *testing.T) {
	t.Parallel()
	s := openShop(t, settings{"token": clientToken})
	for _, header := range []string{"", "Bearer", clientToken, "Basic " + clientToken, "Bearer " + clientToken[1:], "Bearer " + clientToken + "s"} {
		got := s.call("POST /v1/recommend", `{}`, "Authorization", header).want(401, "Authorization: ")
		equal(t, "the challenge", got.header.Get("WWW-Authenticate"), "Bearer")
	}
	s.as(clientToken).wantPage("normal 2 3 4 from popular")
	s.as(adminToken).wantPage("normal 2 3 4 from popular")

	s.as(clientToken).call("PUT /v1/admin/step", `{"step":"pumpkin"}`).want(401, "Authorization: ")
	s.as(clientToken).wantPage("normal 2 3 4 from popular")
}

func TestExplanationsAreForOperatorsUnlessEnabled(t *testing.T) {
	t.Parallel()
	s := openShop(t, nil)
	for field, body := range map[string]string{"explain": `{"explain":true}`, "why_not": `{"why_not":[1]}`} {
		s.call("POST /v1/recommend", body).want(403, field+": ")
		s.as("a-guess").call("POST /v1/recommend", body).want(403, field+": ")
		got := s.as(adminToken).call("POST /v1/recommend", body).want(200, "")
		equal(t, "the operator's answer has "+field, strings.Contains(got.body, `"`+field+`":`), true)
	}
	equal(t, "the explanation that nobody asked for", s.as(adminToken).recommend(`{}`).Explain, nil)

	s.reload(settings{"admin_token": ""}).want(204, "")
	s.call("POST /v1/recommend", `{"explain":true}`, "Authorization", "Bearer ").want(403, "explain: ")
	s.call("POST /v1/admin/flush", "", "Authorization", "Bearer ").want(403, "Authorization: ")
}

// certify writes a new certificate and key, and returns a client that trusts only that certificate.
func (s *shop) certify() *http.Client {
	s.t.Helper()
	identity, roots, err := stacktest.SelfSigned()
	must(s.t, err)
	must(s.t, os.WriteFile(s.path("server.pem"), identity, 0o600))
	must(s.t, os.WriteFile(s.path("server.key"), identity, 0o600))
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
}

const withTLS = "{cert: server.pem, key: server.key}"

func TestAReloadChangesTheCertificateAndABrokenOneDoesNot(t *testing.T) {
	t.Parallel()
	secure := settings{"tls": withTLS}
	s := emptyShop(t, nil).stock()
	first := s.certify()
	s.configure(secure)
	s.start(serving.All).http = first
	s.awaitFallback().wantPage("normal 2 3 4 from popular")
	if got := ask(t, http.MethodGet, strings.Replace(s.url, "https:", "http:", 1)+"/healthz", ""); !strings.HasPrefix(got, "400 ") {
		t.Errorf("plain HTTP got %s", got)
	}

	second := s.certify()
	s.reload(secure).want(204, "")
	if _, err := s.send(t.Context(), "GET /healthz", ""); !errors.As(err, new(*tls.CertificateVerificationError)) {
		t.Errorf("a client of the old certificate got %v", err)
	}
	s.http = second
	s.wantPage("normal 2 3 4 from popular")

	s.reload(nil).want(422, "serving.tls: ")
	must(t, os.WriteFile(s.path("server.key"), []byte("half written"), 0o600))
	s.reload(secure).want(422, "serving.tls.cert ")
	s.wantPage("normal 2 3 4 from popular")
}
