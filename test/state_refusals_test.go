package test

import (
	"encoding/pem"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/serving"
)

func TestEvictingRedisIsRefusedButStopsNoRollbackOrTakedown(t *testing.T) {
	p := newProject(t, fromFile)
	own := redis.NewClient(&redis.Options{Addr: stacktest.Redis(t, stacktest.Private(t), "evicting", stacktest.RedisVersion)})
	defer own.Close()
	// Each pipeline meets that Redis in another role. The ledger is on it only in the second config.
	site := func(ledger string) {
		p.write("feeder.yaml", "site: "+p.site+"\nledger: "+ledger+`
connections:
  temporal: `+stacktest.Address(t, localstack.Temporal)+`
  redis: `+stacktest.Address(t, localstack.Redis)+`
  milvus: `+stacktest.Address(t, localstack.Milvus)+`
  elasticsearch: http://`+stacktest.Address(t, localstack.Elasticsearch)+`
  own: redis://`+own.Options().Addr+`
pipelines:
  users: {kind: features, source: {file: users.csv}, key: id, target: {connection: own}}
  editorial: {kind: rules, source: {file: rules.jsonl}, target: {connection: own}}
  near: {kind: vectors, source: {file: vectors.csv}, key: id, vector: embedding, target: {catalog: own}}
  tags: {kind: tags, source: {file: users.csv}, key: id, tags: edition}
`)
	}
	refused := func(name string) {
		t.Helper()
		p.name = name
		r := p.do(1, "run")
		equal(t, name+": the kind of "+r.Error, r.ErrorKind, fault.Refused)
		contains(t, r.Error, "connection own", "allkeys-lru")
		contains(t, p.alerts(), "evicting")
	}
	site("redis")
	p.write("vectors.csv", embeddings(20, 0))
	p.write("rules.jsonl", blockRule("r1", "7", 1))
	first := p.publish(users(20, "good"))
	p.publish(users(20, "bad"))

	must(t, own.ConfigSet(t.Context(), "maxmemory-policy", "allkeys-lru").Err())
	equal(t, "alerts", p.alerts(), "evicting")
	contains(t, p.feeder(1, "check", "--connect"), "users: connection own", "editorial: connection own", "near: connection own")
	p.do(0, "rollback")
	p.serves(first.Version, "good")
	refused("near")
	refused("editorial")
	equal(t, "the takedowns that were written", p.status().Live.Rows, 1)
	site("own")
	refused("tags")

	must(t, own.ConfigSet(t.Context(), "maxmemory-policy", "volatile-lru").Err())
	equal(t, "evicting fires", strings.Contains(p.alerts(), "evicting"), false)
}

func TestConfirmURLGetsServingsTokenAndTLSSettings(t *testing.T) {
	const guarded = "serving: {token: 0123456789abcdef, peers: {tls: {ca: ca.pem}}}\n"
	p := newProject(t, fromFile)
	proxy := &httputil.ReverseProxy{}
	secure := httptest.NewUnstartedServer(proxy)
	var served *url.URL
	proxy.Rewrite = func(r *httputil.ProxyRequest) { r.SetURL(served) }
	secure.StartTLS()
	defer secure.Close()
	p.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	p.others = guarded
	confirmed := fromFile + "confirm: {url: '" + secure.URL + "'}\n"
	p.configure(confirmed)
	// The server has a copy of the config, so that it keeps its token when the runs lose theirs.
	config, err := os.ReadFile(filepath.Join(p.dir, "feeder.yaml"))
	must(t, err)
	p.write("serve.yaml", string(config))
	address, _ := p.listening(serving.Main, "serve.yaml")
	served, err = url.Parse(address)
	must(t, err)
	first := p.publish(users(20, "first"))

	p.others = strings.Replace(guarded, "token: 0123456789abcdef, ", "", 1)
	p.configure(confirmed + "budget: {confirm: {attempts: 1}}")
	p.write("users.csv", users(20, "second"))
	contains(t, p.do(1, "run").Error, "401", "serving.token")
	p.serves(first.Version, "first")
}

func TestNewerLedgerIsRefusedByCommandsConsumersAndTheMonitor(t *testing.T) {
	p, top := newEventProject(t, 1, "sum: clicks")
	p.others = "monitor: {every: 200ms, probe_every: 200ms}\n"
	p.configure(p.pipeline)
	_, output := p.worker()
	p.baseline("2026-03-01", clicksOf(100))
	ctx, client, lease := t.Context(), p.redis(), "feeder:"+p.site+":ledger:{users}:lease"

	must(t, client.HSet(ctx, lease, "format", 2).Err())
	testwait.Until(t, "the consumer has stopped", func() bool { return strings.Contains(output.String(), `reason="the ledger is in format 2`) })
	top.sendAt(march("02 10:00"), eventOf("a", 1, "02 10:00", `"clicks":5`))
	receipts := client.ZCard(ctx, "feeder:"+p.site+":ledger:{users}:receipts").Val()
	for _, command := range []string{
		"run users", "rollback users", "reject users", "approve users", "reconcile users",
		"status", "versions users", "dlq list users", "check --connect", "monitor", "worker",
	} {
		contains(t, p.feeder(1, strings.Fields(command)...), "the ledger is in format 2")
	}
	equal(t, "receipts", client.ZCard(ctx, "feeder:"+p.site+":ledger:{users}:receipts").Val(), receipts)
	p.reads("1", `{"clicks":100}`)

	must(t, client.HSet(ctx, lease, "format", 1).Err())
	p.caughtUp()
	p.reads("1", `{"clicks":105}`)
}
