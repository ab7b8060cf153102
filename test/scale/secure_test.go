package scale

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/test/shop"
)

// password is that of Milvus's first user, which the others share.
const password = "Milvus"

// secured starts a service with a change to its command. Its log says when it is up, as its usual probe is refused.
func secured(t *testing.T, servers *localstack.Stack, service localstack.Service, change func(localstack.Instance, *localstack.Command)) string {
	t.Helper()
	definition, err := servers.Definition(service)
	must(t, err)
	usual := definition.Command
	definition.Probe = func(context.Context, localstack.Ports) error { return nil }
	definition.Command = func(ctx context.Context, in localstack.Instance) (localstack.Command, error) {
		command, err := usual(ctx, in)
		change(in, &command)
		return command, err
	}
	servers.Extra = slices.Insert(servers.Extra, 0, definition)
	return stacktest.Up(t, servers, service)[0].Address
}

// front ends TLS for a server that cannot, and asks for a bearer token if one is given.
func front(t *testing.T, identity []byte, address, token string) string {
	t.Helper()
	certificate, err := tls.X509KeyPair(identity, identity)
	must(t, err)
	behind := &http.Transport{Protocols: new(http.Protocols)}
	behind.Protocols.SetUnencryptedHTTP2(token != "")
	proxy := &httputil.ReverseProxy{Transport: behind, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", address }}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if token != "" && r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	server.EnableHTTP2, server.TLS = true, &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestEveryKindPublishesOverTLSWithPasswords(t *testing.T) {
	if !*full {
		t.Skip("starts an Elasticsearch and a Milvus of its own: make drill")
	}
	s, servers := newSite(t), stacktest.Private(t)
	identity, _, err := stacktest.SelfSigned()
	must(t, err)
	s.write("identity.pem", string(identity))
	pem := filepath.Join(s.dir, "identity.pem")

	plain := dial(t, stacktest.Redis(t, servers, localstack.Redis, stacktest.RedisVersion,
		"tls-port {bus}", "tls-auth-clients no", "tls-cert-file "+pem, "tls-key-file "+pem, "user app on >"+password+" ~feeder:* &feeder:* +@all"))
	redis := localstack.Host + ":" + plain.ConfigGet(t.Context(), "tls-port").Val()["tls-port"]
	elastic := secured(t, servers, localstack.Elasticsearch, func(in localstack.Instance, c *localstack.Command) {
		hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
		must(t, err)
		key, certificate, _ := strings.Cut(string(identity), "-----END PRIVATE KEY-----\n")
		for name, text := range map[string]string{"users": "app:" + string(hash), "users_roles": "superuser:app", "key.pem": key + "-----END PRIVATE KEY-----\n", "cert.pem": certificate} {
			must(t, os.WriteFile(filepath.Join(in.Dir, "config", name), []byte(text), 0o600))
		}
		for _, setting := range []string{"enabled=true", "http.ssl.enabled=true", "http.ssl.key=key.pem", "http.ssl.certificate=cert.pem"} {
			c.Args = append(c.Args, "-Expack.security."+setting)
		}
	})
	milvus := secured(t, servers, stacktest.MilvusFull, func(_ localstack.Instance, c *localstack.Command) {
		c.Env = append(c.Env, "COMMON_SECURITY_AUTHORIZATIONENABLED=true", "COMMON_SECURITY_TLSMODE=1", "TLS_SERVERPEMPATH="+pem, "TLS_SERVERKEYPATH="+pem, "PROXY_HTTP_ENABLED=false")
	})
	postgres := secured(t, servers, stacktest.Postgres, func(_ localstack.Instance, c *localstack.Command) {
		c.Args = append(c.Args, "--ssl=on", "--ssl_cert_file="+pem, "--ssl_key_file="+pem)
	})
	objects := stacktest.NewObjects(t)
	objects.Put("users.csv", "id,age\n1,30\n")

	connections := []string{
		fmt.Sprintf("temporal: {address: %q, api_key: %s, tls: {ca: identity.pem}}", front(t, identity, stacktest.Address(t, localstack.Temporal), password), password),
		fmt.Sprintf("redis: {address: %q, username: app, password: %s, tls: {ca: identity.pem}}", redis, password),
		fmt.Sprintf("elasticsearch: {url: 'https://%s', username: app, password: %s, tls: {ca: identity.pem}}", elastic, password),
		fmt.Sprintf("milvus: {address: %q, username: root, password: %s, tls: {ca: identity.pem}}", milvus, password),
		fmt.Sprintf("s3: {endpoint: 'https://%s', region: us-east-1, access_key: %s, secret_key: %s, tls: {ca: identity.pem}}", front(t, identity, objects.Address, ""), stacktest.S3AccessKey, stacktest.S3SecretKey),
	}
	configure := func(connections []string) {
		s.write("feeder.yaml", fmt.Sprintf(`site: %s
connections:
  %s
%s  lake: {kind: features, source: {file: '%s/users.csv'}, key: id}
  table: {kind: features, source: {database: '%s?sslmode=verify-full&sslrootcert=%s', query: 'SELECT 1 AS id, 30 AS age'}, key: id}
`, s.name, strings.Join(connections, "\n  "), shop.Pipelines, objects.URL, stacktest.DatabaseURL(stacktest.Postgres, postgres, "postgres"), pem))
	}
	configure(connections)
	must(t, shop.Write(s.dir, 300, 50))
	for _, name := range append(shop.Names(), "lake", "table") {
		s.start("run", name)("published")
	}

	for i, pipeline := range []string{"users", "users", "tags", "vectors", "lake"} {
		wrong := slices.Clone(connections)
		wrong[i] = strings.NewReplacer(password, "hunter2", stacktest.S3SecretKey, "hunter2").Replace(wrong[i])
		configure(wrong)
		var stderr strings.Builder
		code, output := s.feeder(&stderr, "run", pipeline, "--worker")
		if output += stderr.String(); code == 0 || strings.Contains(output, "hunter2") {
			t.Errorf("%s gives exit code %d:\n%s", wrong[i], code, output)
		}
		t.Logf("exit code %d: %s", code, &stderr)
	}
}
