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
	"strings"
	"testing"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"feeder/internal/site/connect"
)

func health(t *testing.T, transport esapi.Transport) error {
	t.Helper()
	response, err := esapi.ClusterHealthRequest{}.Do(t.Context(), transport)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func openElasticsearch(t *testing.T, format string, args ...any) esapi.Transport {
	t.Helper()
	transport, err := newPool(t, "{elasticsearch: "+fmt.Sprintf(format, args...)+"}", nil).Elasticsearch(t.Context(), "elasticsearch")
	must(t, err)
	return transport
}

func TestLocalElasticsearchIsSharedUntilClose(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	pool := newPool(t, "local", func(_ context.Context, service string) (string, error) {
		if service != "elasticsearch" {
			t.Errorf("asked for %s", service)
		}
		return server.Listener.Addr().String(), nil
	})
	transport, err := pool.Elasticsearch(t.Context(), "elasticsearch")
	must(t, err)
	must(t, health(t, transport))
	if again, _ := pool.Elasticsearch(t.Context(), "elasticsearch"); again != transport {
		t.Error("got a second transport")
	}
	must(t, pool.Close())
	if _, err := pool.Elasticsearch(t.Context(), "elasticsearch"); !errors.Is(err, connect.ErrClosed) || health(t, transport) == nil {
		t.Errorf("still usable after Close: %v", err)
	}
}

func TestElasticsearchCredentialsAndTLS(t *testing.T) {
	seen := make(chan string, 1)
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		seen <- r.URL.Path + " " + r.Header.Get("Authorization")
	}))
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))

	for credentials, want := range map[string]string{"username: app, password: pw": "Basic YXBwOnB3", "api_key: a2V5": "APIKey a2V5"} {
		must(t, health(t, openElasticsearch(t, "{address: %q, tls: {ca: %q}, %s}", server.URL+"/es/", ca, credentials)))
		if got := <-seen; got != "/es/_cluster/health "+want {
			t.Errorf("the server saw %q, want %s", got, want)
		}
	}
	err := health(t, openElasticsearch(t, `"https://app:hunter2@%s"`, server.Listener.Addr()))
	if err == nil || !strings.Contains(err.Error(), "certificate") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("an untrusted server gave %v", err)
	}
}

func TestElasticsearchRequestMovesToTheNextNode(t *testing.T) {
	down := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer down.Close()
	up := httptest.NewServer(http.NotFoundHandler())
	defer up.Close()
	transport := openElasticsearch(t, "{addresses: [%q, %q]}", down.URL, up.URL)
	for range 3 {
		must(t, health(t, transport))
	}
}
