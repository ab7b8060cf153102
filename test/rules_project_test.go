package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/sdk/client"

	"feeder/internal/kind/rule"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/spec"
	"feeder/internal/store/redis/redisargs"
	"feeder/internal/store/redis/rulestore"
	"feeder/workflows"
)

// minute gives the times of rules, and of snapshots, in their order.
func minute(n int) string { return time.Date(2026, 3, 1, 0, n, 0, 0, time.UTC).Format(time.RFC3339) }

func blockRule(id, item string, at int) string {
	return fmt.Sprintf(`{"id":%q,"updated_at":%q,"action":"block","item":%q}`, id, minute(at), item)
}

func deleteRule(id string, at int) string {
	return fmt.Sprintf(`{"id":%q,"updated_at":%q,"deleted":true}`, id, minute(at))
}

// A cms stands in for the API that lists all rules.
type cms struct {
	url     string
	handler atomic.Pointer[http.HandlerFunc]
}

func newCMS(t *testing.T) *cms {
	t.Helper()
	c := &cms{}
	c.lists(0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*c.handler.Load())(w, r) }))
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func (c *cms) answers(h http.HandlerFunc) { c.handler.Store(&h) }

// lists serves a snapshot that was taken at the given minute.
func (c *cms) lists(at int, records ...string) {
	c.answers(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"taken":%q,"rules":[%s]}`, minute(at), strings.Join(records, ","))
	})
}

// A rulesProject has a CMS, a topic of changes, and a reader such as serving has.
type rulesProject struct {
	*project
	cms    *cms
	topic  *topic
	reader *rulestore.Watcher
	client client.Client
}

func newRulesProject(t *testing.T, partitions int, settings string) *rulesProject {
	t.Helper()
	p := newProjectOf(t, spec.Rules, localstack.Redis, "")
	return attachRules(p, newCMS(t), p.newTopic(partitions), settings)
}

func attachRules(base *project, c *cms, changes *topic, settings string) *rulesProject {
	base.t.Helper()
	p := &rulesProject{project: base, cms: c, topic: changes, client: base.temporal()}
	p.kafka = changes.broker
	p.set(settings)
	opened, target := p.open()
	store, err := opened.Rules(p.t.Context(), target)
	must(p.t, err)
	p.reader = rulestore.Watch(p.t.Context(), store, 0)
	return p
}

func (p *rulesProject) set(settings string) {
	p.t.Helper()
	p.configure(fmt.Sprintf("source: {http: %q, items: rules, as_of: taken}\nchanges: {kafka: %s}\n%s", p.cms.url, p.topic.name, settings))
}

// settledWorker returns once a worker has made its first pull. What it returns stops the worker in good order.
func (p *rulesProject) settledWorker() (stop func()) {
	p.t.Helper()
	began := time.Now()
	p.hasWorker = true
	cmd, output := p.process("worker")
	p.t.Cleanup(func() {
		if p.t.Failed() {
			p.t.Log(output)
		}
	})
	p.awaitPull(began)
	return func() {
		must(p.t, cmd.Process.Signal(syscall.SIGTERM))
		must(p.t, cmd.Wait())
	}
}

// awaitPull waits for the end of a pull that started after the given time.
func (p *rulesProject) awaitPull(after time.Time) {
	p.t.Helper()
	opened, _ := p.open()
	l, err := opened.Ledger(p.t.Context(), p.name)
	must(p.t, err)
	testwait.Until(p.t, "a pull has ended", func() bool {
		last, err := l.Receipts(p.t.Context(), 1)
		must(p.t, err)
		return len(last) > 0 && last[0].Times.Start.After(after)
	})
}

// requestPull asks the resident workflow for a pull, as from the Temporal UI, and waits for its end.
func (p *rulesProject) requestPull() {
	p.t.Helper()
	asked := time.Now()
	must(p.t, p.client.SignalWorkflow(p.t.Context(), p.streamID(), "", workflows.PullSignal, nil))
	p.awaitPull(asked)
}

func (p *rulesProject) streamID() string { return workflows.StreamID(p.site, p.name) }

func (p *rulesProject) query() (s workflows.StreamStatus) {
	p.t.Helper()
	testwait.Until(p.t, "the workflow answers a query", func() bool {
		answer, err := p.client.QueryWorkflow(p.t.Context(), p.streamID(), "", workflows.StatusQuery)
		return err == nil && answer.Get(&s) == nil
	})
	return s
}

// inForce lists what the reader has, as id=item in order.
func (p *rulesProject) inForce() string {
	var all []string
	if set := p.reader.Current(); set != nil {
		for r := range set.All() {
			all = append(all, r.ID+"="+r.Item+r.Author)
		}
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func (p *rulesProject) awaitRules(want string) {
	p.t.Helper()
	var got string
	defer func() {
		if got != want {
			p.t.Logf("the reader has: %s", got)
		}
	}()
	testwait.Until(p.t, "the reader has: "+want, func() bool {
		got = p.inForce()
		return got == want
	})
}

func (p *rulesProject) blocks(item string) bool {
	set := p.reader.Current()
	return set != nil && set.Blocks(item, "", "default", time.Now())
}

func (p *rulesProject) awaitBlock(item string) {
	p.t.Helper()
	testwait.Until(p.t, "the reader blocks "+item, func() bool { return p.blocks(item) })
}

// takeDown sends a block, and waits until the reader has it.
func (p *rulesProject) takeDown(item string) {
	p.t.Helper()
	p.topic.send(blockRule("ban-"+item, item, 50))
	p.awaitBlock(item)
}

// takeDownThroughWorkflow may need several takedowns, since on a slow machine the bridge writes some by itself.
func (p *rulesProject) takeDownThroughWorkflow(prefix string) {
	p.t.Helper()
	before, n := p.query().Applied.Read, 0
	testwait.Until(p.t, "the workflow has applied a takedown", func() bool {
		n++
		p.takeDown(fmt.Sprint(prefix, n))
		return p.query().Applied.Read > before
	})
}

func (p *rulesProject) awaitCommitted(offset int64) {
	p.t.Helper()
	testwait.Until(p.t, fmt.Sprint("Kafka holds offset ", offset), func() bool { return p.topic.committed(p.project)[0] == offset })
}

// stored reads a rule from Redis with `feeder get`. It is zero if there is none.
func (p *rulesProject) stored(id string) (r rule.Rule) {
	p.t.Helper()
	if got := p.get(id); got.Found {
		must(p.t, json.Unmarshal(got.Value, &r))
	}
	return r
}

// damRule holds back every write to the target that has the given text.
func (p *rulesProject) damRule(x *proxy, text string) *dam {
	d, wait := newDam(p.t)
	packed, err := redisargs.Packed{text}.MarshalBinary()
	must(p.t, err)
	x.inject(func(command []string) ([]string, bool) {
		if strings.Contains(command[len(command)-1], string(packed)) {
			wait()
		}
		return command, false
	})
	return d
}

// throughCable puts a cable in place of an address after the given key of the config, until the next configure.
func (p *rulesProject) throughCable(key string, service localstack.Service) *cable {
	p.t.Helper()
	upstream := stacktest.Address(p.t, service)
	c := newCable(p.t, upstream)
	text, err := os.ReadFile(filepath.Join(p.dir, "feeder.yaml"))
	must(p.t, err)
	contains(p.t, string(text), key+upstream)
	p.write("feeder.yaml", strings.Replace(string(text), key+upstream, key+c.address, 1))
	return c
}
