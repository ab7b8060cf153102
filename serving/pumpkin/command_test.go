package pumpkin

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"feeder/serving/api"
)

func TestItLinksNoStoreClientAndNoTemporal(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "feeder/cmd/feeder-pumpkin").Output()
	if err != nil || !strings.Contains(string(out), "feeder/serving/fallback\n") {
		t.Fatalf("%v: %s", err, out)
	}
	banned := regexp.MustCompile(`.*(redis|elastic|milvus|sarama|kafka|temporal\.io|pgx|mysql|parquet|internal/site/stores).*`)
	if linked := banned.FindAllString(string(out), -1); linked != nil {
		t.Errorf("it links %v", linked)
	}
}

func TestMistakesExitWithTwoAndShowNoPassword(t *testing.T) {
	u, config := newUpstream(t), configure(t, "", "")
	for want, args := range map[string][]string{
		"--upstream takes":    {"--upstream", strings.Replace(u.URL, "//", "//me:hunter2@", 1)},
		"--listen takes":      {"--listen", "99999"},
		"unexpected argument": {"extra"},
		"unknown flag":        {"--nope"},
	} {
		var stderr strings.Builder
		code := Main(t.Context(), append([]string{"-c", config, "--listen", "0", "--upstream", u.URL}, args...), &stderr)
		if code != 2 || !strings.Contains(stderr.String(), want) || strings.Contains(stderr.String(), "hunter2") {
			t.Errorf("%v: exit %d, %s", args, code, stderr.String())
		}
	}
}

func TestItChecksTokensOverTLSAndPassesThemOn(t *testing.T) {
	const (
		token, admin = "the-clients-token-1", "the-operators-token"
		trace        = "00-0102030405060708090a0b0c0d0e0f10-0102030405060708-01"
	)
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	file := func(kind string, der []byte) string {
		return write(t, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	keys := fmt.Sprintf("token: %s, admin_token: %s, tls: {cert: %q, key: %q},", token, admin, file("CERTIFICATE", lender.Certificate().Raw), file("PRIVATE KEY", key))

	u := newUpstream(t)
	feed := *feedOf(t, "shop", nil)
	u.feedFault.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !api.Authorized(r, token) {
			t.Error("the feed was asked without the token")
		}
		feed(w, r)
	})))
	p := start(t, configure(t, keys, ""), u)
	p.client = lender.Client()
	u.settle(t)
	for _, bearer := range []string{"Bearer " + token, "Bearer " + admin} {
		if r := p.page("{}", api.Normal, "Authorization", bearer, "Traceparent", trace); r.Notes[0] != bearer || r.Notes[1] != trace {
			t.Errorf("upstream saw %v", r.Notes)
		}
	}
	u.fault.Store(dead)
	for _, path := range []string{api.Path, featuresPath, feastPath} {
		p.expect(path, "{}", 401, "Authorization")
		p.expect(path, "{}", 401, "Authorization", "Authorization", "Bearer wrong")
	}
	p.expect("/readyz", "", 200, "ok")
	if !strings.HasPrefix(p.url, "https://") || strings.Contains(p.logged(), token) {
		t.Error("it is not on TLS, or logs the token")
	}
}

func TestShutdownFinishesTheRequestInHand(t *testing.T) {
	u := newUpstream(t)
	p := start(t, configure(t, "", ""), u)
	u.settle(t)
	u.fault.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		go p.stop()
		for {
			conn, err := new(net.Dialer).DialContext(r.Context(), "tcp", strings.TrimPrefix(p.url, "http://"))
			if err != nil {
				break
			}
			_ = conn.Close()
		}
		w.WriteHeader(http.StatusBadGateway)
	})))
	if got := p.first(); got != "p0" {
		t.Errorf("the page starts with %s", got)
	}
}
