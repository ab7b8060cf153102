package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/client"

	"feeder/internal/localstack"
	"feeder/internal/localstack/testwait"
	"feeder/internal/spec"
	"feeder/internal/store/redis/rulestore"
	"feeder/workflows"
)

// Minute gives the times of rules, and of snapshots, in their order.
func Minute(n int) string { return time.Date(2026, 3, 1, 0, n, 0, 0, time.UTC).Format(time.RFC3339) }

func BlockRule(id, item string, at int) string {
	return fmt.Sprintf(`{"id":%q,"updated_at":%q,"action":"block","item":%q}`, id, Minute(at), item)
}

// A Cms stands in for the API that lists all rules.
type Cms struct {
	URL     string
	handler atomic.Pointer[http.HandlerFunc]
}

func NewCMS(t *testing.T) *Cms {
	t.Helper()
	c := &Cms{}
	c.Lists(0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*c.handler.Load())(w, r) }))
	t.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

func (c *Cms) Answers(h http.HandlerFunc) { c.handler.Store(&h) }

// Lists serves a snapshot that was taken at the given minute.
func (c *Cms) Lists(at int, records ...string) {
	c.Answers(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"taken":%q,"rules":[%s]}`, Minute(at), strings.Join(records, ","))
	})
}

// A RulesProject has a CMS, a topic of changes, and a reader such as serving has.
type RulesProject struct {
	*Project
	Cms    *Cms
	Topic  *Topic
	Reader *rulestore.Watcher
	Client client.Client
}

func NewRulesProject(t *testing.T, partitions int, settings string) *RulesProject {
	t.Helper()
	p := NewProjectOf(t, spec.Rules, localstack.Redis, "")
	return AttachRules(p, NewCMS(t), p.NewTopic(partitions), settings)
}

func AttachRules(base *Project, c *Cms, changes *Topic, settings string) *RulesProject {
	base.T.Helper()
	p := &RulesProject{Project: base, Cms: c, Topic: changes, Client: base.Temporal()}
	p.Kafka = changes.Broker
	p.Set(settings)
	opened, target := p.Open()
	store, err := opened.Rules(p.T.Context(), target)
	Must(p.T, err)
	p.Reader = rulestore.Watch(p.T.Context(), store, 0)
	return p
}

func (p *RulesProject) Set(settings string) {
	p.T.Helper()
	p.Configure(fmt.Sprintf("source: {http: %q, items: rules, as_of: taken}\nchanges: {kafka: %s}\n%s", p.Cms.URL, p.Topic.Name, settings))
}

func (p *RulesProject) StreamID() string { return workflows.StreamID(p.Site, p.Name) }

// InForce lists what the reader has, as id=item in order.
func (p *RulesProject) InForce() string {
	var all []string
	if set := p.Reader.Current(); set != nil {
		for r := range set.All() {
			all = append(all, r.ID+"="+r.Item+r.Author)
		}
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func (p *RulesProject) AwaitRules(want string) {
	p.T.Helper()
	var got string
	defer func() {
		if got != want {
			p.T.Logf("the reader has: %s", got)
		}
	}()
	testwait.Until(p.T, "the reader has: "+want, func() bool {
		got = p.InForce()
		return got == want
	})
}
