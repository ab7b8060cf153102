package serving_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"feeder/internal/config"
	"feeder/internal/kind/features/storetest"
	"feeder/internal/kind/lists"
	"feeder/internal/kind/rule"
	"feeder/internal/kind/rule/ruleinput"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/packed"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/internal/store/redis/rulestore"
	"feeder/serving"
	"feeder/serving/listen"
)

const (
	clientToken = "token-of-the-clients"
	adminToken  = "token-of-the-operators"
	// The items are numbered from 0, in the order of popularity. User 7 has seen item 0, and a rule blocks item 1.
	itemCount = 120
)

// settings are keys of `serving:`, with their values in YAML.
type settings map[string]string

// shop is a site with users, items, lists and rules in the shared Redis, and a server for it.
type shop struct {
	*client
	site, dir, redis string
	cfg              *config.Config
	stores           *stores.Stores

	server *serving.Server
	// stop tells the server to shut down. closed then follows its port, and served returns what Serve did.
	stop   context.CancelFunc
	closed chan struct{}
	served func() error
}

// emptyShop has a config, and nothing published or running.
func emptyShop(t *testing.T, over settings) *shop {
	t.Helper()
	s := &shop{client: &client{t: t, http: http.DefaultClient}, site: stacktest.Site(t), dir: t.TempDir(), redis: stacktest.Address(t, localstack.Redis)}
	s.configure(over)
	var err error
	s.cfg, err = config.Load(s.path("feeder.yaml"))
	must(t, err)
	s.stores = stores.Open(s.cfg, io.Discard)
	t.Cleanup(func() { _ = s.stores.Close() })
	return s
}

func openShop(t *testing.T, over settings) *shop {
	t.Helper()
	return emptyShop(t, over).stock().start(serving.All).awaitFallback()
}

func (s *shop) path(name string) string { return filepath.Join(s.dir, name) }

// configure writes the config. Its deadline is one that no machine misses.
func (s *shop) configure(over settings) {
	s.t.Helper()
	all := settings{
		"deadline": "1m", "state": s.path("state"), "admin_token": adminToken, "rules": "editorial",
		"user": "{features: users, seen: seen}", "item": "{features: items, category: genre, published: added}",
		"scenes": "{default: {recall: popular}}",
	}
	maps.Copy(all, over)
	text := fmt.Appendf(nil, `site: %s
connections: {redis: %q}
pipelines:
  users: {kind: features, key: user_id, source: {file: a.csv}}
  items: {kind: features, key: id, source: {file: a.csv}}
  unpublished: {kind: features, key: id, source: {file: a.csv}}
  popular: {kind: lists, item: id, score: n, source: {file: a.csv}}
  classics: {kind: lists, item: id, score: n, source: {file: a.csv}}
  editorial: {kind: rules, source: {file: a.csv}}
  legal: {kind: rules, source: {file: a.csv}}
serving:
`, s.site, s.redis)
	for key, value := range all {
		if value != "" {
			text = fmt.Appendf(text, "  %s: %s\n", key, value)
		}
	}
	must(s.t, os.WriteFile(s.path("feeder.yaml"), text, 0o600))
}

func (s *shop) target(name string) (spec.Pipeline, stores.Pipeline) {
	s.t.Helper()
	p, err := s.cfg.Outline(name)
	must(s.t, err)
	target, err := s.stores.Target(s.t.Context(), p)
	must(s.t, err)
	return p, target
}

// publish makes a version that covers the time until an hour ago.
func (s *shop) publish(name, id string, schema record.Schema, rows ...record.Row) {
	s.t.Helper()
	p, target := s.target(name)
	ctx, f := s.t.Context(), storetest.Fixture{Store: target.Features, T: s.t}
	v := f.Candidate(id, len(rows))
	v.Key, v.Schema = p.Key, schema
	f.Must(f.BeginBatchUpdate(ctx, v))
	f.Must(f.Write(id, rows...))
	f.Must(f.Seal(ctx, id))
	f.Must(f.Record(ctx, id, v.Turn, catalog.Review{Covers: time.Now().Add(-time.Hour), Keys: int64(len(rows))}))
	f.Must(f.CommitBatchUpdate(ctx, catalog.Commit{Version: id, Turn: v.Turn}))
	f.Must(f.Settle(ctx, id, 1))
}

// publishItems rates each item by its number, from lowest up. The even ones are new, and the odd ones have no date.
func (s *shop) publishItems(id string, lowest float64, genre func(item int) string) {
	s.t.Helper()
	rows := make([]record.Row, itemCount)
	for i := range rows {
		added := []record.Value{record.TimeValue(time.Now()), {}}[i%2]
		values := []record.Value{record.StringValue(genre(i)), record.FloatValue(lowest + float64(i)), added}
		rows[i] = record.Row{Key: strconv.Itoa(i), Position: int64(i), Values: values}
	}
	schema := record.Schema{{Name: "genre", Type: record.String}, {Name: "rating", Type: record.Float}, {Name: "added", Type: record.Timestamp}}
	s.publish("items", id, schema, rows...)
}

func mostlyDrama(item int) string {
	if item%10 == 9 {
		return "Comedy"
	}
	return "Drama"
}

// publishList lists the items from first to last.
func (s *shop) publishList(name string, first, last int) {
	s.t.Helper()
	var ids, scores []record.Value
	for i := first; i <= last; i++ {
		ids, scores = append(ids, record.StringValue(strconv.Itoa(i))), append(scores, record.FloatValue(float64(1000-i)))
	}
	values := []record.Value{record.ListValue(record.String, ids), record.ListValue(record.Float, scores)}
	s.publish(name, "v1", lists.Schema(), record.Row{Key: lists.All, Values: values})
}

func (s *shop) stock(more ...rule.Rule) *shop {
	s.t.Helper()
	s.publishItems("v1", 0, mostlyDrama)
	s.publishList("popular", 0, itemCount-1)
	// The last of the classics has no features.
	s.publishList("classics", itemCount-10, itemCount)
	schema := record.Schema{{Name: "age", Type: record.Int64}, {Name: "seen", Type: record.ListOf(record.String)}}
	seen := record.ListValue(record.String, []record.Value{record.StringValue("0")})
	s.publish("users", "v1", schema, record.Row{Key: "7", Values: []record.Value{record.IntValue(31), seen}})
	s.publishRules(more...)
	return s
}

// publishRules blocks item 1, and adds more.
func (s *shop) publishRules(more ...rule.Rule) {
	s.t.Helper()
	_, target := s.target("editorial")
	all := append([]rule.Rule{{Action: rule.Block, Item: "1"}}, more...)
	for i := range all {
		all[i].ID, all[i].UpdatedAt = fmt.Sprint("r", i+1), time.Now().Add(-time.Hour)
	}
	_, err := target.Rules.Reconcile(s.t.Context(), ruleinput.Snapshot{Name: "cms", PulledAt: time.Now(), Rules: packed.Of(all...)}, rulestore.Options{})
	must(s.t, err)
}

type closing struct {
	net.Listener
	closed func()
}

func (c closing) Close() error {
	defer c.closed()
	return c.Listener.Close()
}

// start serves the config as it is now.
func (s *shop) start(role serving.Role) *shop {
	s.t.Helper()
	cfg, err := config.Load(s.path("feeder.yaml"))
	must(s.t, err)
	s.server, err = serving.New(s.t.Context(), cfg, role, s.t.Output())
	must(s.t, err)
	s.t.Cleanup(s.server.Close)
	listener, url, err := listen.Open(s.t.Context(), "0", s.server.TLS())
	must(s.t, err)

	ctx, stop := context.WithCancel(s.t.Context())
	closed, result := make(chan struct{}), make(chan error, 1)
	s.url, s.stop, s.closed, s.served = url, stop, closed, sync.OnceValue(func() error { return <-result })
	transport := &http.Transport{}
	s.http = &http.Client{Transport: transport}
	go func() { result <- s.server.Serve(ctx, closing{listener, sync.OnceFunc(func() { close(closed) })}) }()
	s.t.Cleanup(func() {
		// A connection that was dialled and never used would keep the server waiting.
		transport.CloseIdleConnections()
		_ = s.served()
	})
	return s
}

// awaitFallback waits for the rules and the saved lists, which a start on a busy machine does not.
func (s *shop) awaitFallback() *shop {
	s.t.Helper()
	testwait.Until(s.t, "the rules and the fallback lists are there", func() bool {
		_, err := os.Stat(s.path("state/lists"))
		return err == nil && s.call("GET /readyz", "").status == http.StatusOK
	})
	return s
}

func (s *shop) reload(over settings) reply {
	s.t.Helper()
	s.configure(over)
	return s.as(adminToken).call("POST /v1/admin/reload", "")
}

func (s *shop) force(step string) {
	s.t.Helper()
	s.as(adminToken).call("PUT /v1/admin/step", `{"step":"`+step+`"}`).want(http.StatusOK, "")
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func repeated(text string, n int) string { return strings.Repeat(text+",", n-1) + text }
