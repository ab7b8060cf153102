package serving_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"feeder/internal/config"
	"feeder/internal/kind/features/storetest"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/serving"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writeConfig gives each pipeline a source whose variable is not set, which serving must not need.
func writeConfig(t *testing.T, redis string, pipelines ...string) string {
	t.Helper()
	lines := []string{"site: " + stacktest.Site(t), fmt.Sprintf("connections: {redis: %q}", redis), "pipelines:"}
	for _, name := range pipelines {
		lines = append(lines, "  "+name+`: {kind: features, key: id, source: {file: "${FEEDER_TEST_UNSET}/data.csv"}}`)
	}
	path := filepath.Join(t.TempDir(), "feeder.yaml")
	must(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600))
	return path
}

// service is a running server, and the store of its first pipeline.
type service struct {
	storetest.Fixture
	url string
}

func serveFrom(t *testing.T, redis string, pipelines ...string) service {
	t.Helper()
	cfg, err := config.Load(writeConfig(t, redis, pipelines...))
	must(t, err)
	opened := stores.Open(cfg, io.Discard)
	t.Cleanup(func() { _ = opened.Close() })
	server, err := serving.New(t.Context(), cfg, serving.All, io.Discard)
	must(t, err)
	t.Cleanup(server.Close)
	listener := httptest.NewServer(server)
	t.Cleanup(listener.Close)

	p, err := cfg.Outline(pipelines[0])
	must(t, err)
	store, err := opened.Rows(t.Context(), spec.Features, p.Target)
	must(t, err)
	return service{storetest.Fixture{Store: store, T: t}, listener.URL}
}

func serve(t *testing.T, pipelines ...string) service {
	t.Helper()
	return serveFrom(t, stacktest.Address(t, localstack.Redis), pipelines...)
}

// ask returns the status code and the body, as in "200 ok".
func ask(t *testing.T, method, url, body string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	must(t, err)
	reply, err := http.DefaultClient.Do(request)
	must(t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	must(t, err)
	return fmt.Sprintf("%d %s", reply.StatusCode, strings.TrimSpace(string(text)))
}

func (s service) wantGet(path, prefix string) {
	s.T.Helper()
	if got := ask(s.T, http.MethodGet, s.url+path, ""); !strings.HasPrefix(got, prefix) {
		s.T.Errorf("%s: got %s, want %s", path, got, prefix)
	}
}

func (s service) wantPost(body, prefix string) {
	s.T.Helper()
	if got := ask(s.T, http.MethodPost, s.url+"/v1/features", body); !strings.HasPrefix(got, prefix) {
		s.T.Errorf("%.80s:\ngot  %.400s\nwant %s", body, got, prefix)
	}
}
