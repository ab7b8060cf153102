package chaos

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
	"github.com/tidwall/gjson"
	"go.temporal.io/sdk/client"
	temporallog "go.temporal.io/sdk/log"

	"feeder/internal/cli"
	"feeder/internal/kafka"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/spec"
)

// pipelines takes the site, the CMS's URL, and then each kind's budget.
const pipelines = `ledger: books
pipelines:
  users:
    kind: features
    source: {file: users/dt=*}
    key: id
    vector: {column: embedding, space: chaos}
    columns: {likes: list<string>, check: int64}
    realtime: {source: {kafka: %[1]s-events}, time: at, id: event, sum: [clicks]}
    budget: %[3]s
  totals:
    kind: features
    source: {file: totals/dt=*}
    key: id
    realtime: {source: {kafka: %[1]s-events}, time: at, id: event, sum: [clicks]}
  popular: {kind: lists, source: {file: popular/dt=*}, group_by: list, item: id, score: score, budget: %[4]s}
  vectors:
    kind: vectors
    source: {file: vectors/dt=*}
    key: id
    vector: {column: embedding, space: chaos}
    fields: [edition, check]
    index: FLAT
    keep: {retention: 0s}
    budget: %[5]s
  tags:
    kind: tags
    source: {file: tags.csv}
    key: id
    tags: genres
    fields: [edition]
    cursor: {column: seq, overlap: 0}
    deleted: deleted
    chunk_rows: 400
    budget: %[6]s
  editorial:
    kind: rules
    source: {http: %[2]q, items: rules, as_of: taken}
    changes: {kafka: %[1]s-rules}
    budget: %[7]s
serving:
  user: {features: users, tags: likes}
  page_key: the-key-of-the-campaign
  state: state
  cache: {ttl: 1s}
  scenes: {default: {recall: {tags: 100, vectors: 100, popular: 100}}}
`

// budget lets a dead worker be noticed in seconds, and a lease pass to another run while its holder is only frozen.
func budget(kind spec.Kind) string {
	var steps []string
	for _, step := range kind.Steps() {
		stall := "3s"
		if kind == spec.Vectors && step != spec.StepLease {
			stall = "10s"
		}
		steps = append(steps, fmt.Sprintf("%s: {stall: %s, total: 45s, backoff: 200ms, max_backoff: 1s}", step, stall))
	}
	return "{" + strings.Join(steps, ", ") + "}"
}

// A server is Temporal or a store. Its mutex is held by the fault that is on it.
type server struct {
	sync.Mutex
	name    string
	service localstack.Service
	address string
	// own is false for a server that other tests share.
	own bool
	// proxy is nil for Kafka, which tells its clients to come straight to it.
	proxy *toxiproxy.Proxy
	// pair is set for redis, which has the data, and for books, which has the ledger.
	pair *pair
}

// A site is the servers, and a folder with two configs: workers and serving go through the proxies, and commands do not.
type site struct {
	t         *testing.T
	name, dir string
	logs      string
	journal   *log.Logger
	stack     *localstack.Stack
	servers   map[string]*server
	kafka     *kafka.Client
	temporal  client.Client
	workers   []*process
	serve     *process
}

func newSite(t *testing.T, own bool, cms string) *site {
	t.Helper()
	s := &site{t: t, name: stacktest.Site(t), dir: t.TempDir(), stack: stacktest.Private(t), servers: map[string]*server{}}
	s.logs = filepath.Join(cmp.Or(*keep, os.TempDir()), "feeder-chaos-"+s.name)
	must(t, os.MkdirAll(s.logs, 0o700))
	t.Cleanup(func() {
		if t.Failed() || *keep != "" {
			t.Logf("the logs are in %s", s.logs)
			return
		}
		must(t, os.RemoveAll(s.logs))
	})
	s.journal = log.New(s.openLog("journal"), "", log.Ltime|log.Lmicroseconds|log.LUTC)

	s.addRedis("redis")
	s.addRedis("books")
	s.add("temporal", localstack.Temporal, true, stacktest.Up(t, s.stack, localstack.Temporal)[0].Address)
	for name, service := range map[string]localstack.Service{"elasticsearch": localstack.Elasticsearch, "kafka": localstack.Kafka, "milvus": localstack.Milvus} {
		if !own {
			s.add(name, service, false, stacktest.Address(t, service))
			continue
		}
		if service == localstack.Milvus {
			service = stacktest.MilvusFull
		}
		s.add(name, service, true, stacktest.Up(t, s.stack, service)[0].Address)
	}
	s.connect()

	rest := fmt.Sprintf(pipelines, s.name, cms, budget(spec.Features), budget(spec.Lists), budget(spec.Vectors), budget(spec.Tags), budget(spec.Rules))
	for file, proxied := range map[string]bool{"feeder.yaml": true, "direct.yaml": false} {
		text := []byte("site: " + s.name + "\nconnections:\n")
		for name, each := range s.servers {
			address := each.address
			if proxied && each.proxy != nil {
				address = each.proxy.Listen
			}
			if name == "elasticsearch" {
				address = "http://" + address
			}
			if each.pair != nil {
				address = "redis://" + address
			}
			text = fmt.Appendf(text, "  %s: %q\n", name, address)
		}
		s.write(file, string(text)+rest)
	}
	return s
}

func (s *site) add(name string, service localstack.Service, own bool, address string) {
	each := &server{name: name, service: service, own: own, address: address}
	s.servers[name] = each
	if service != localstack.Kafka {
		each.proxy = s.newProxy(address)
	}
}

func (s *site) newProxy(upstream string) *toxiproxy.Proxy {
	proxy := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), upstream, stacktest.FreeAddress(s.t), upstream)
	must(s.t, proxy.Start())
	s.t.Cleanup(proxy.Stop)
	return proxy
}

func (s *site) connect() {
	var err error
	s.temporal, err = client.Dial(client.Options{
		HostPort:          s.servers["temporal"].address,
		Logger:            temporallog.NewStructuredLogger(slog.New(slog.DiscardHandler)),
		ConnectionOptions: client.ConnectionOptions{GetSystemInfoTimeout: ownPatience},
	})
	must(s.t, err)
	s.kafka = kafka.New(kafka.Options{Brokers: []string{s.servers["kafka"].address}})
	s.t.Cleanup(func() {
		s.temporal.Close()
		_ = s.kafka.Close()
	})
	must(s.t, s.kafka.CreateTopic(s.t.Context(), s.name+"-events", 2))
	must(s.t, s.kafka.CreateTopic(s.t.Context(), s.name+"-rules", 2))
}

func (s *site) openLog(name string) *os.File {
	file, err := os.OpenFile(filepath.Join(s.logs, name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(s.t, err)
	s.t.Cleanup(func() { _ = file.Close() })
	return file
}

func (s *site) note(format string, args ...any) { s.journal.Printf(format, args...) }

// write replaces a file in one step.
func (s *site) write(name, text string) {
	path := filepath.Join(s.dir, name)
	staged := filepath.Join(filepath.Dir(path), ".staged-"+filepath.Base(path))
	for _, err := range []error{os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(staged, []byte(text), 0o600), os.Rename(staged, path)} {
		if err != nil {
			s.t.Error(err)
		}
	}
}

// feeder runs a command, and returns its lines of JSON as a list.
func (s *site) feeder(ctx context.Context, args ...string) (code int, lines []gjson.Result, stderr string) {
	var out, progress bytes.Buffer
	code = cli.Main(ctx, append([]string{"--json", "-c", filepath.Join(s.dir, "direct.yaml")}, args...), &out, &lockedWriter{to: &progress})
	for line := range strings.Lines(out.String()) {
		lines = append(lines, gjson.Parse(line))
	}
	return code, lines, progress.String()
}

type lockedWriter struct {
	mu sync.Mutex
	to *bytes.Buffer
}

func (w *lockedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(p)
}
