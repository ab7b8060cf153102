package connect_test

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"feeder/internal/kafka/message"
	"feeder/internal/site/connect"
)

func TestLocalKafkaIsSharedUntilCloseAndKeepsItsRegistry(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	var asked string
	pool := newPool(t, fmt.Sprintf(`{kafka: {address: local, schema_registry: {url: "%s/", username: u, password: p}}}`, server.URL),
		func(_ context.Context, service string) (string, error) {
			asked += service
			return server.Listener.Addr().String(), nil
		})
	client, err := pool.Kafka(t.Context(), "kafka")
	must(t, err)
	if again, _ := pool.Kafka(t.Context(), "kafka"); again != client || asked != "kafka" {
		t.Errorf("got a second client, or asked for %q", asked)
	}
	if got, err := pool.Registry("kafka"); got != (message.Registry{URL: server.URL, Username: "u", Password: "p"}) {
		t.Errorf("got %v, %v", got, err)
	}
	must(t, pool.Close())
	if _, err := pool.Kafka(t.Context(), "kafka"); !errors.Is(err, connect.ErrClosed) {
		t.Errorf("the pool after Close: %v", err)
	}
}

func TestFeatureServerTrustsItsCAAndFollowsNoRedirect(t *testing.T) {
	server := httptest.NewTLSServer(http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect))
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	online, err := newPool(t, fmt.Sprintf("{online: {kind: feature_server, url: %q, token: t, tls: {ca: %q}}}", server.URL, ca), nil).FeatureServer("online")
	must(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, online.URL, nil)
	must(t, err)
	response, err := online.HTTP.Do(request)
	must(t, err)
	must(t, response.Body.Close())
	if response.StatusCode != http.StatusTemporaryRedirect || online.Token != "t" {
		t.Errorf("got %s with the token %q", response.Status, online.Token)
	}
}
