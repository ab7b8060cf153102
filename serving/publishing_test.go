package serving_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/kind/features/storetest"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/spec"
	"feeder/internal/store/featureserver"
	"feeder/serving"
)

func TestPublishingIsOffWithoutAToken(t *testing.T) {
	if got := ask(t, http.MethodPost, serve(t, "users").url+featureserver.Path+"catalog", ""); !strings.HasPrefix(got, "404 ") {
		t.Errorf("got %s", got)
	}
}

func TestStoresAreOfferedByKindAndTargetName(t *testing.T) {
	const token = "0123456789abcdef"
	site, path, listener := stacktest.Site(t), filepath.Join(t.TempDir(), "feeder.yaml"), httptest.NewUnstartedServer(nil)
	defer listener.Close()
	url := "http://" + listener.Listener.Addr().String()
	must(t, os.WriteFile(path, []byte(`site: `+site+`
serving: {publish_token: `+token+`}
connections:
  redis: `+stacktest.Address(t, localstack.Redis)+`
  itself: {kind: feature_server, url: "`+url+`", token: `+token+`}
pipelines:
  users: {kind: features, key: id, source: {file: a.csv}, target: {name: people}}
  popular: {kind: lists, item: id, score: n, source: {file: a.csv}}
  relayed: {kind: features, key: id, source: {file: a.csv}, target: {connection: itself}}
`), 0o600))
	cfg, err := config.Load(path)
	must(t, err)
	server, err := serving.New(t.Context(), cfg, serving.All, io.Discard)
	must(t, err)
	defer server.Close()
	listener.Config.Handler = server
	listener.Start()

	at := func(kind spec.Kind, name string) storetest.Fixture {
		return storetest.Fixture{Store: featureserver.New(url, token, listener.Client(), site, kind, name), T: t}
	}
	s := service{at(spec.Features, "people"), url}
	s.Publish("v1", storetest.Rows(1, 1))
	s.wantPost(`{"pipeline":"users","keys":["0"]}`, `200 {"pipeline":"users","version":"v1"`)
	if versions := at(spec.Lists, "popular").Now().Versions; len(versions) > 0 {
		t.Errorf("the lists have %v", versions)
	}
	for _, name := range []string{"users", "popular", "relayed"} {
		_, err := at(spec.Features, name).Catalog(t.Context())
		s.WantKind(err, fault.Config)
	}
}
