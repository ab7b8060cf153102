package versions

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
	"feeder/test/e2e"
)

func TestEvictingRedisIsRefusedButStopsNoRollbackOrTakedown(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	own := redis.NewClient(&redis.Options{Addr: stacktest.Redis(t, stacktest.Private(t), "evicting", stacktest.RedisVersion)})
	defer own.Close()
	// Each pipeline meets that Redis in another role. The ledger is on it only in the second config.
	site := func(ledger string) {
		p.Write("feeder.yaml", "site: "+p.Site+"\nledger: "+ledger+`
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
		p.Name = name
		r := p.Do(1, "run")
		e2e.Equal(t, name+": the kind of "+r.Error, r.ErrorKind, fault.Refused)
		e2e.Contains(t, r.Error, "connection own", "allkeys-lru")
		e2e.Contains(t, p.Alerts(), "evicting")
	}
	site("redis")
	p.Write("vectors.csv", e2e.Embeddings(20, 0))
	p.Write("rules.jsonl", e2e.BlockRule("r1", "7", 1))
	first := p.Publish(e2e.Users(20, "good"))
	p.Publish(e2e.Users(20, "bad"))

	e2e.Must(t, own.ConfigSet(t.Context(), "maxmemory-policy", "allkeys-lru").Err())
	e2e.Equal(t, "alerts", p.Alerts(), "evicting")
	e2e.Contains(t, p.Feeder(1, "check", "--connect"), "users: connection own", "editorial: connection own", "near: connection own")
	p.Do(0, "rollback")
	p.Serves(first.Version, "good")
	refused("near")
	refused("editorial")
	e2e.Equal(t, "the takedowns that were written", p.Status().Live.Rows, 1)
	site("own")
	refused("tags")

	e2e.Must(t, own.ConfigSet(t.Context(), "maxmemory-policy", "volatile-lru").Err())
	e2e.Equal(t, "evicting fires", strings.Contains(p.Alerts(), "evicting"), false)
}

func TestConfirmURLGetsServingsTokenAndTLSSettings(t *testing.T) {
	const guarded = "serving: {token: 0123456789abcdef, peers: {tls: {ca: ca.pem}}}\n"
	p := e2e.NewProject(t, e2e.FromFile)
	proxy := &httputil.ReverseProxy{}
	secure := httptest.NewUnstartedServer(proxy)
	var served *url.URL
	proxy.Rewrite = func(r *httputil.ProxyRequest) { r.SetURL(served) }
	secure.StartTLS()
	defer secure.Close()
	p.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	p.Others = guarded
	confirmed := e2e.FromFile + "confirm: {url: '" + secure.URL + "'}\n"
	p.Configure(confirmed)
	// The server has a copy of the config, so that it keeps its token when the runs lose theirs.
	config, err := os.ReadFile(filepath.Join(p.Dir, "feeder.yaml"))
	e2e.Must(t, err)
	p.Write("serve.yaml", string(config))
	address, _ := p.Listening(serving.Main, "serve.yaml")
	served, err = url.Parse(address)
	e2e.Must(t, err)
	first := p.Publish(e2e.Users(20, "first"))

	p.Others = strings.Replace(guarded, "token: 0123456789abcdef, ", "", 1)
	p.Configure(confirmed + "budget: {confirm: {attempts: 1}}")
	p.Write("users.csv", e2e.Users(20, "second"))
	e2e.Contains(t, p.Do(1, "run").Error, "401", "serving.token")
	p.Serves(first.Version, "first")
}

func TestNewerLedgerIsRefusedByCommandsConsumersAndTheMonitor(t *testing.T) {
	p, top := e2e.NewEventProject(t, 1, "sum: clicks")
	p.Others = "monitor: {every: 200ms, probe_every: 200ms}\n"
	p.Configure(p.Pipeline)
	_, output := p.Worker()
	p.Baseline("2026-03-01", e2e.ClicksOf(100))
	ctx, client, lease := t.Context(), p.Redis(), "feeder:"+p.Site+":ledger:{users}:lease"

	e2e.Must(t, client.HSet(ctx, lease, "format", 2).Err())
	testwait.Until(t, "the consumer has stopped", func() bool { return strings.Contains(output.String(), `reason="the ledger is in format 2`) })
	top.SendAt(e2e.March("02 10:00"), e2e.EventOf("a", 1, "02 10:00", `"clicks":5`))
	receipts := client.ZCard(ctx, "feeder:"+p.Site+":ledger:{users}:receipts").Val()
	for _, command := range []string{
		"run users", "rollback users", "reject users", "approve users", "reconcile users",
		"status", "versions users", "dlq list users", "check --connect", "monitor", "worker",
	} {
		e2e.Contains(t, p.Feeder(1, strings.Fields(command)...), "the ledger is in format 2")
	}
	e2e.Equal(t, "receipts", client.ZCard(ctx, "feeder:"+p.Site+":ledger:{users}:receipts").Val(), receipts)
	p.Reads("1", `{"clicks":100}`)

	e2e.Must(t, client.HSet(ctx, lease, "format", 1).Err())
	p.CaughtUp()
	p.Reads("1", `{"clicks":105}`)
}
