package funnel_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace/noop"

	"feeder/internal/config"
	"feeder/internal/kind/features/storetest"
	"feeder/internal/kind/lists"
	"feeder/internal/kind/rule"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/serving/api"
	"feeder/serving/data"
	"feeder/serving/fallbackcache"
	"feeder/serving/funnel"
	"feeder/serving/ladder"
	"feeder/serving/page"
	"feeder/serving/rank"
	"feeder/serving/recall"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// The items are numbered from 0. Each is rated by its number, and its author is "a" and its last digit. User 7 has seen item 0.
const itemCount = 100

// deadline is one that no machine misses.
const deadline = time.Hour

const shopConfig = `site: %s
connections: {redis: %q}
pipelines:
  users: {kind: features, key: user_id, source: {file: a.csv}}
  items: {kind: features, key: id, source: {file: a.csv}}
  unpublished: {kind: features, key: id, source: {file: a.csv}}
  popular: {kind: lists, item: id, score: n, source: {file: a.csv}}
  classics: {kind: lists, item: id, score: n, source: {file: a.csv}}
  editorial: {kind: rules, source: {file: a.csv}}
serving:
  deadline: 1m
  state: %q
  rules: editorial
  user: {features: users, seen: seen}
  item: {features: items, author: author}
  scenes:
    default: {recall: {popular: 10}}
    ranked: {recall: {popular: 10}, rank: {linear: {item.rating: 1}}}
    mixed: {recall: {popular: 10, classics: 10}}
`

// shop is a funnel over a site in the shared Redis. A test may change Parts before each request.
type shop struct {
	funnel.Parts
	t      *testing.T
	cfg    *config.Config
	stores *stores.Stores
	// rules is nil in a process that has never had them.
	rules *rule.Set
}

func newShop(t *testing.T) *shop {
	t.Helper()
	dir, log := t.TempDir(), slog.New(slog.DiscardHandler)
	path := filepath.Join(dir, "feeder.yaml")
	must(t, os.WriteFile(path, fmt.Appendf(nil, shopConfig, stacktest.Site(t), stacktest.Address(t, localstack.Redis), dir), 0o600))
	cfg, err := config.Load(path)
	must(t, err)
	settings, err := cfg.Serving()
	must(t, err)
	s := &shop{t: t, cfg: cfg, stores: stores.Open(cfg, io.Discard), rules: rule.NewSet(nil)}
	t.Cleanup(func() { _ = s.stores.Close() })

	s.publishItems("v1")
	s.publishList("popular", 0, itemCount)
	s.publishList("classics", 5, 15)
	seen := record.ListValue(record.String, []record.Value{record.StringValue("0")})
	s.publish("users", "v1", record.Schema{{Name: "seen", Type: seen.Type()}}, record.Row{Key: "7", Values: []record.Value{seen}})

	var pipelines []spec.Pipeline
	for _, name := range []string{"users", "items", "unpublished", "popular", "classics"} {
		pipelines = append(pipelines, s.outline(name))
	}
	reader, err := data.Open(t.Context(), s.stores, pipelines, data.Settings{Deadline: deadline, Cache: settings.Cache}, log)
	must(t, err)
	rankers, err := funnel.NewRankers(t.Context(), cfg, settings.Serving, log)
	must(t, err)
	plan := fallbackcache.Plan{Site: cfg.Site, Serving: settings.Serving, Popular: "popular"}
	fallback := fallbackcache.Start(t.Context(), plan, reader, func() *rule.Set { return nil }, nil, log)
	t.Cleanup(fallback.Wait)
	<-fallback.Tried()

	s.Parts = funnel.Parts{
		Serving: settings.Serving, Popular: "popular", Reader: reader, Recaller: recall.Local{Reader: reader}, Ranker: rankers,
		Fallback: fallback, Current: func() *rule.Set { return s.rules },
		Signer: page.NewSigner(nil), Ladder: &ladder.Ladder{}, Tracer: noop.Tracer{},
	}
	s.Ladder.Limit(1000, 0)
	return s
}

func (s *shop) outline(name string) spec.Pipeline {
	s.t.Helper()
	p, err := s.cfg.Outline(name)
	must(s.t, err)
	return p
}

func (s *shop) publish(name, id string, schema record.Schema, rows ...record.Row) {
	s.t.Helper()
	ctx, p := s.t.Context(), s.outline(name)
	target, err := s.stores.Target(ctx, p)
	must(s.t, err)
	f := storetest.Fixture{Store: target.Features, T: s.t}
	v := f.Candidate(id, len(rows))
	v.Key, v.Schema = p.Key, schema
	f.Must(f.BeginBatchUpdate(ctx, v))
	f.Must(f.Write(id, rows...))
	f.Must(f.Seal(ctx, id))
	f.Must(f.Record(ctx, id, v.Turn, catalog.Review{Keys: int64(len(rows))}))
	f.Must(f.CommitBatchUpdate(ctx, catalog.Commit{Version: id, Turn: v.Turn}))
	f.Must(f.Settle(ctx, id, 1))
}

func (s *shop) publishItems(id string) {
	s.t.Helper()
	rows := make([]record.Row, itemCount)
	for i := range rows {
		values := []record.Value{record.StringValue(fmt.Sprint("a", i%10)), record.FloatValue(float64(i))}
		rows[i] = record.Row{Key: strconv.Itoa(i), Position: int64(i), Values: values}
	}
	s.publish("items", id, record.Schema{{Name: "author", Type: record.String}, {Name: "rating", Type: record.Float}}, rows...)
}

// publishList lists the items from first up to end.
func (s *shop) publishList(name string, first, end int) {
	s.t.Helper()
	var ids, scores []record.Value
	for i := first; i < end; i++ {
		ids = append(ids, record.StringValue(strconv.Itoa(i)))
		scores = append(scores, record.FloatValue(float64(1000-i)))
	}
	values := []record.Value{record.ListValue(record.String, ids), record.ListValue(record.Float, scores)}
	s.publish(name, "v1", lists.Schema(), record.Row{Key: lists.All, Values: values})
}

func (s *shop) setRules(rules ...rule.Rule) {
	for i := range rules {
		rules[i].ID = fmt.Sprint("r", i)
	}
	s.rules = rule.NewSet(rules)
}

func (s *shop) try(body string) (*funnel.Answer, *api.Problem) {
	s.t.Helper()
	request, problem := api.Decode([]byte(body))
	if problem != nil {
		s.t.Fatal(problem)
	}
	return funnel.New(s.Parts, nil).Recommend(s.t.Context(), request, deadline)
}

// want asks for a page, and checks its step and its items, whose ids are joined by spaces.
func (s *shop) want(body string, step api.Step, items string) *api.Response {
	s.t.Helper()
	answer, problem := s.try(body)
	if problem != nil {
		s.t.Fatalf("%s: %v", body, problem)
	}
	response := answer.Response
	if got := strings.Join(idsOf(response), " "); got != items || response.Step != step {
		s.t.Errorf("%s: got %q on the step %s %q, want %q on %s", body, got, response.Step, response.Reasons, items, step)
	}
	return response
}

func idsOf(response *api.Response) (ids []string) {
	for _, item := range response.Items {
		ids = append(ids, item.ID)
	}
	return ids
}

func wantReason(t *testing.T, response *api.Response, reason string) {
	t.Helper()
	if !slices.Contains(response.Reasons, reason) {
		t.Errorf("the reasons are %q, want %q among them", response.Reasons, reason)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A recallFunc or a rankFunc is put in a stage's place to inject a fault.
type (
	recallFunc func(context.Context, []recall.Ask) ([]recall.Found, error)
	rankFunc   func(context.Context, *funnel.Job) (rank.Result, error)
)

func (f recallFunc) Recall(ctx context.Context, asks []recall.Ask) ([]recall.Found, error) {
	return f(ctx, asks)
}

func (f rankFunc) Rank(ctx context.Context, job *funnel.Job) (rank.Result, error) { return f(ctx, job) }
