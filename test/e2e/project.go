package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"feeder/internal/config"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/ops/status"
	"feeder/internal/run/receipt"
	"feeder/internal/site/servers"
	"feeder/internal/spec"
	"feeder/starters"
)

// AsFirstReleaseProfiled takes from the catalog what the profiles of the first release do not have.
func (p *Project) AsFirstReleaseProfiled() {
	p.T.Helper()
	client, key := p.Redis(), p.Keys(":users:catalog")[0]
	document, err := client.HGet(p.T.Context(), key, "catalog").Result()
	Must(p.T, err)
	added := regexp.MustCompile(`,"content":\{[^{}]*(\{[^{}]*\})?\}|,"items":\[[^\]]*\]`)
	Equal(p.T, "the profile has something to take", added.MatchString(document), true)
	Must(p.T, client.HSet(p.T.Context(), key, "catalog", added.ReplaceAllString(document, "")).Err())
}

// A load of ManyRows takes four writes, so a fault after SomeRows leaves two checkpoints behind it.
const (
	ManyRows = 60_000
	SomeRows = 40_000
)

// A Project is a folder with a config of one pipeline, users, on a site of its own.
type Project struct {
	T         *testing.T
	Dir, Site string
	// Target is the address of the pipeline's Redis, Elasticsearch or Milvus. The ledger always goes straight to the shared Redis.
	Target string
	// Kind and pipeline are the config's entry.
	Kind     spec.Kind
	Pipeline string
	// Others are further entries, and name is the one that commands act on.
	Others, Name string
	// Kafka, if set, is the config's connection of that name.
	Kafka string
	// HasWorker says that commands need not bring their own.
	HasWorker bool
}

// The settings of a pipeline that reads one file, and of one that reads partitions.
const (
	FromFile = "source: {file: users.csv}\nkey: id\n"
	FromLake = "source: {file: lake/dt=*}\nkey: id\n"
)

func NewProject(t *testing.T, pipeline string) *Project {
	t.Helper()
	return NewProjectOf(t, spec.Features, localstack.Redis, pipeline)
}

func NewProjectOf(t *testing.T, kind spec.Kind, target localstack.Service, pipeline string) *Project {
	t.Helper()
	t.Parallel()
	return AnotherProject(t, kind, target, pipeline)
}

// AnotherProject gives a test that already has a project a further one, on another site.
func AnotherProject(t *testing.T, kind spec.Kind, target localstack.Service, pipeline string) *Project {
	t.Helper()
	p := &Project{T: t, Kind: kind, Name: "users", Dir: t.TempDir(), Site: stacktest.Site(t), Target: stacktest.Address(t, target)}
	p.Configure(pipeline)
	return p
}

func (p *Project) Configure(pipeline string) {
	p.T.Helper()
	p.Pipeline = pipeline
	online, catalog := "redis://"+p.Target, ""
	switch p.Kind {
	case spec.Tags:
		online = "{kind: elasticsearch, url: 'http://" + p.Target + "'}"
	case spec.Vectors:
		online, catalog = "{kind: milvus, address: '"+p.Target+"'}", ", catalog: redis"
	default:
	}
	if p.Kafka != "" {
		online += "\n  kafka: " + p.Kafka
	}
	p.Write("feeder.yaml", fmt.Sprintf(`site: %s
ledger: redis
connections:
  temporal: %s
  redis: %s
  online: %s
pipelines:
  users:
    kind: %s
    target: {connection: online%s}
    %s
%s`, p.Site, stacktest.Address(p.T, localstack.Temporal), stacktest.Address(p.T, localstack.Redis),
		online, p.Kind, catalog, strings.ReplaceAll(pipeline, "\n", "\n    "), p.Others))
}

func (p *Project) Write(name, content string) {
	p.T.Helper()
	path := filepath.Join(p.Dir, name)
	Must(p.T, os.MkdirAll(filepath.Dir(path), 0o750))
	Must(p.T, os.WriteFile(path, []byte(content), 0o600))
}

// Land writes a ready partition.
func (p *Project) Land(day, content string) {
	p.T.Helper()
	p.Write("lake/dt="+day+"/part-0.csv", content)
	p.Write("lake/dt="+day+"/_SUCCESS", "")
}

// Users returns a CSV of ids 1 to n, whose edition column tells which file a row came from.
func Users(n int, edition string) string {
	var text strings.Builder
	text.WriteString("id,age,edition\n")
	for id := 1; id <= n; id++ {
		fmt.Fprintf(&text, "%d,%d,%s\n", id, 18+id%50, edition)
	}
	return text.String()
}

// Publish writes users.csv and runs it to a new live version.
func (p *Project) Publish(content string) receipt.Receipt {
	p.T.Helper()
	p.Write("users.csv", content)
	r := p.Do(0, "run")
	Equal(p.T, "outcome", r.Outcome, receipt.Published)
	return r
}

type Entity struct {
	Key     string          `json:"key"`
	Found   bool            `json:"found"`
	Version string          `json:"version"`
	Value   json.RawMessage `json:"value"`
}

func (p *Project) Get(key string) Entity {
	p.T.Helper()
	return Report[Entity](p, "get", p.Name, "--", key)[0]
}

// Serves checks which version readers see, and that its first row is of the given edition.
func (p *Project) Serves(version, edition string) {
	p.T.Helper()
	got := p.Get("1")
	Equal(p.T, "the live version", got.Version, version)
	Contains(p.T, string(got.Value), `"edition":"`+edition+`"`)
}

func (p *Project) Status() status.Pipeline {
	p.T.Helper()
	return Report[status.Pipeline](p, "status", p.Name)[0]
}

func (p *Project) Alerts() string {
	p.T.Helper()
	var names []string
	for _, alert := range p.Status().Alerts {
		names = append(names, string(alert.Name))
	}
	return strings.Join(names, " ")
}

// States lists the versions' states, newest first.
func (p *Project) States() string {
	p.T.Helper()
	var states []string
	for _, v := range Report[status.Version](p, "versions", p.Name) {
		states = append(states, string(v.State))
	}
	return strings.Join(states, " ")
}

func (p *Project) Redis() *redis.Client {
	c := redis.NewClient(&redis.Options{Addr: stacktest.Address(p.T, localstack.Redis), ReadTimeout: testwait.Timeout})
	p.T.Cleanup(func() { _ = c.Close() })
	return c
}

// Keys returns the site's keys whose names hold part, but for the monitors', which appear whenever one first looks.
func (p *Project) Keys(part string) []string {
	p.T.Helper()
	keys, err := p.Redis().Keys(p.T.Context(), "feeder:"+p.Site+":*"+part+"*").Result()
	Must(p.T, err)
	return slices.DeleteFunc(keys, func(key string) bool { return strings.Contains(key, ":monitor:") || strings.HasSuffix(key, "}:watch") })
}

func (p *Project) Apply(flags ...string) starters.Effect {
	p.T.Helper()
	for _, change := range Report[starters.Change](p, append([]string{"apply"}, flags...)...) {
		return change.Effect
	}
	return ""
}

func (p *Project) WipeKeys(part string) {
	p.T.Helper()
	Must(p.T, p.Redis().Del(p.T.Context(), p.Keys(part)...).Err())
}

func (p *Project) Servers() servers.Site {
	p.T.Helper()
	cfg, err := config.Load(filepath.Join(p.Dir, "feeder.yaml"))
	Must(p.T, err)
	opened, _ := p.Open()
	return servers.Site{Config: cfg, Stores: opened}
}
