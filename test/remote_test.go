package test

import (
	"fmt"
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/run/receipt"
)

const publishToken = "0123456789abcdef-right"

// featureServer starts a feeder-serve with a config of its own, whose pipeline writes to the given Redis.
func (p *project) featureServer(redis, settings string) (server *project, url string) {
	p.t.Helper()
	server = &project{t: p.t, kind: p.kind, name: p.name, dir: p.t.TempDir(), site: p.site, target: redis, others: settings}
	server.configure(p.pipeline)
	return server, server.serve()
}

// publishThrough leaves the project no way to its target but the feature server.
func (p *project) publishThrough(url, token string) {
	p.t.Helper()
	p.write("feeder.yaml", fmt.Sprintf(`site: %s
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
`, p.site, stacktest.Address(p.t, localstack.Temporal), stacktest.Address(p.t, localstack.Redis), url, token, p.kind, strings.ReplaceAll(p.pipeline, "\n", "\n    ")))
}

func TestWorkerPublishesThroughAFeatureServer(t *testing.T) {
	p := newProject(t, fromFile)
	ownRedis := stacktest.Up(t, stacktest.Private(t), localstack.Redis)[0].Address
	server, url := p.featureServer(ownRedis, "serving: {publish_token: "+publishToken+"}")
	p.publishThrough(url, publishToken)
	p.worker()

	first := p.publish(users(3000, "first"))
	equal(t, "rows written", first.Counts.Written, 3000)
	server.serves(first.Version, "first")

	p.write("users.csv", users(300, "short"))
	equal(t, "outcome", p.do(3, "run").Outcome, receipt.Held)
	equal(t, "states", p.states(), "held live")
	server.serves(first.Version, "first")

	server.serves(p.do(0, "approve").Version, "short")
	equal(t, "a row that the approved version lacks is found", p.get("301").Found, false)

	p.do(0, "rollback")
	server.serves(first.Version, "first")
	p.serves(first.Version, "first")
	equal(t, "feature keys in the worker's Redis", len(p.keys("features:")), 0)
}

func TestFeatureServerNeedsItsToken(t *testing.T) {
	p := newProject(t, fromFile)
	p.write("users.csv", users(5, "first"))
	const wrong = "0123456789abcdef-wrong"
	for settings, says := range map[string]string{
		"": "set serving.publish_token in its config",
		"serving: {publish_token: " + publishToken + "}": "it refused the token",
	} {
		_, url := p.featureServer(p.target, settings)
		p.publishThrough(url, wrong)
		r := p.do(2, "run")
		equal(t, "kind", r.ErrorKind, fault.Config)
		contains(t, r.Error, url, says)
		equal(t, "the error shows a token", strings.Contains(r.Error, "0123456789abcdef"), false)
	}
	equal(t, "feature keys", len(p.keys("features:")), 0)
}
