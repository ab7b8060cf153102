package rank

import (
	"fmt"
	"log/slog"
	"os"
	"testing"

	"feeder/internal/config"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/spec"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

func TestARegistryInS3(t *testing.T) {
	objects := stacktest.NewObjects(t)
	objects.Put("models/1/model.txt", constant(1, "price"))
	objects.Put("models/1/_SUCCESS", "")
	objects.Put("models/2/model.txt", constant(2, "price"))
	document := fmt.Sprintf("connections: {redis: local, s3: {endpoint: 'http://%s', access_key: %s, secret_key: %s}}", objects.Address, stacktest.S3AccessKey, stacktest.S3SecretKey)
	cfg := must(config.Parse("feeder.yaml", []byte(document), nil))
	scene := spec.Scene{Rank: spec.Rank{Model: spec.Source{File: objects.URL + "/models", Marker: "_SUCCESS"}}}
	result, err := must(New(t.Context(), cfg, scene, slog.New(slog.DiscardHandler))).Rank(t.Context(), shop())
	if err != nil || result.Model != "1" || result.Scores[0] != 1 {
		t.Errorf("got %+v, %v", result, err)
	}
}
