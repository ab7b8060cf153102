package versions

import (
	"fmt"
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
)

// featureServer starts a feeder-serve with a config of its own, whose pipeline writes to the given Redis.
func featureServer(p *e2e.Project, redis, settings string) (server *e2e.Project, url string) {
	p.T.Helper()
	server = &e2e.Project{T: p.T, Kind: p.Kind, Name: p.Name, Dir: p.T.TempDir(), Site: p.Site, Target: redis, Others: settings}
	server.Configure(p.Pipeline)
	return server, server.Serve()
}

// publishThrough leaves the project no way to its target but the feature server.
func publishThrough(p *e2e.Project, url, token string) {
	p.T.Helper()
	p.Write("feeder.yaml", fmt.Sprintf(`site: %s
ledger: redis
connections:
  temporal: %s
  redis: %s
  online: {kind: feature_server, url: %q, token: %q}
pipelines:
  users:
    kind: %s
    target: {connection: online}
    %s
`, p.Site, stacktest.Address(p.T, localstack.Temporal), stacktest.Address(p.T, localstack.Redis), url, token, p.Kind, strings.ReplaceAll(p.Pipeline, "\n", "\n    ")))
}

func TestWorkerPublishesThroughAFeatureServer(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	ownRedis := stacktest.Up(t, stacktest.Private(t), localstack.Redis)[0].Address
	server, url := featureServer(p, ownRedis, "serving: {publish_token: "+e2e.PublishToken+"}")
	publishThrough(p, url, e2e.PublishToken)
	p.Worker()

	first := p.Publish(e2e.Users(3000, "first"))
	e2e.Equal(t, "rows written", first.Counts.Written, 3000)
	server.Serves(first.Version, "first")

	p.Write("users.csv", e2e.Users(300, "short"))
	e2e.Equal(t, "outcome", p.Do(3, "run").Outcome, receipt.Held)
	e2e.Equal(t, "states", p.States(), "held live")
	server.Serves(first.Version, "first")

	server.Serves(p.Do(0, "approve").Version, "short")
	e2e.Equal(t, "a row that the approved version lacks is found", p.Get("301").Found, false)

	p.Do(0, "rollback")
	server.Serves(first.Version, "first")
	p.Serves(first.Version, "first")
	e2e.Equal(t, "feature keys in the worker's Redis", len(p.Keys("features:")), 0)
}

func TestFeatureServerNeedsItsToken(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Write("users.csv", e2e.Users(5, "first"))
	const wrong = "0123456789abcdef-wrong"
	for settings, says := range map[string]string{
		"": "set serving.publish_token in its config",
		"serving: {publish_token: " + e2e.PublishToken + "}": "it refused the token",
	} {
		_, url := featureServer(p, p.Target, settings)
		publishThrough(p, url, wrong)
		r := p.Do(2, "run")
		e2e.Equal(t, "kind", r.ErrorKind, fault.Config)
		e2e.Contains(t, r.Error, url, says)
		e2e.Equal(t, "the error shows a token", strings.Contains(r.Error, "0123456789abcdef"), false)
	}
	e2e.Equal(t, "feature keys", len(p.Keys("features:")), 0)
}
