package rules

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"feeder/internal/kind/rule"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/store/redis/redisargs"
	"feeder/test/e2e"
	"feeder/workflows"
)

func deleteRule(id string, at int) string {
	return fmt.Sprintf(`{"id":%q,"updated_at":%q,"deleted":true}`, id, e2e.Minute(at))
}

// settledWorker returns once a worker has made its first pull. What it returns stops the worker in good order.
func settledWorker(p *e2e.RulesProject) (stop func()) {
	p.T.Helper()
	began := time.Now()
	p.HasWorker = true
	cmd, output := p.Process("worker")
	p.T.Cleanup(func() {
		if p.T.Failed() {
			p.T.Log(output)
		}
	})
	awaitPull(p, began)
	return func() {
		e2e.Must(p.T, cmd.Process.Signal(syscall.SIGTERM))
		e2e.Must(p.T, cmd.Wait())
	}
}

// awaitPull waits for the end of a pull that started after the given time.
func awaitPull(p *e2e.RulesProject, after time.Time) {
	p.T.Helper()
	opened, _ := p.Open()
	l, err := opened.Ledger(p.T.Context(), p.Name)
	e2e.Must(p.T, err)
	testwait.Until(p.T, "a pull has ended", func() bool {
		last, err := l.Receipts(p.T.Context(), 1)
		e2e.Must(p.T, err)
		return len(last) > 0 && last[0].Times.Start.After(after)
	})
}

// requestPull asks the resident workflow for a pull, as from the Temporal UI, and waits for its end.
func requestPull(p *e2e.RulesProject) {
	p.T.Helper()
	asked := time.Now()
	e2e.Must(p.T, p.Client.SignalWorkflow(p.T.Context(), p.StreamID(), "", workflows.PullSignal, nil))
	awaitPull(p, asked)
}

func query(p *e2e.RulesProject) (s workflows.StreamStatus) {
	p.T.Helper()
	testwait.Until(p.T, "the workflow answers a query", func() bool {
		answer, err := p.Client.QueryWorkflow(p.T.Context(), p.StreamID(), "", workflows.StatusQuery)
		return err == nil && answer.Get(&s) == nil
	})
	return s
}

func blocks(p *e2e.RulesProject, item string) bool {
	set := p.Reader.Current()
	return set != nil && set.Blocks(item, "", "default", time.Now())
}

func awaitBlock(p *e2e.RulesProject, item string) {
	p.T.Helper()
	testwait.Until(p.T, "the reader blocks "+item, func() bool { return blocks(p, item) })
}

// takeDown sends a block, and waits until the reader has it.
func takeDown(p *e2e.RulesProject, item string) {
	p.T.Helper()
	p.Topic.Send(e2e.BlockRule("ban-"+item, item, 50))
	awaitBlock(p, item)
}

// takeDownThroughWorkflow may need several takedowns, since on a slow machine the bridge writes some by itself.
func takeDownThroughWorkflow(p *e2e.RulesProject, prefix string) {
	p.T.Helper()
	before, n := query(p).Applied.Read, 0
	testwait.Until(p.T, "the workflow has applied a takedown", func() bool {
		n++
		takeDown(p, fmt.Sprint(prefix, n))
		return query(p).Applied.Read > before
	})
}

func awaitCommitted(p *e2e.RulesProject, offset int64) {
	p.T.Helper()
	testwait.Until(p.T, fmt.Sprint("Kafka holds offset ", offset), func() bool { return p.Topic.Committed(p.Project)[0] == offset })
}

// stored reads a rule from Redis with `feeder get`. It is zero if there is none.
func stored(p *e2e.RulesProject, id string) (r rule.Rule) {
	p.T.Helper()
	if got := p.Get(id); got.Found {
		e2e.Must(p.T, json.Unmarshal(got.Value, &r))
	}
	return r
}

// damRule holds back every write to the target that has the given text.
func damRule(p *e2e.RulesProject, x *e2e.Proxy, text string) *e2e.Dam {
	d, wait := e2e.NewDam(p.T)
	packed, err := redisargs.Packed{text}.MarshalBinary()
	e2e.Must(p.T, err)
	x.Inject(func(command []string) ([]string, bool) {
		if strings.Contains(command[len(command)-1], string(packed)) {
			wait()
		}
		return command, false
	})
	return d
}

// throughCable puts a cable in place of an address after the given key of the config, until the next configure.
func throughCable(p *e2e.RulesProject, key string, service localstack.Service) *e2e.Cable {
	p.T.Helper()
	upstream := stacktest.Address(p.T, service)
	c := e2e.NewCable(p.T, upstream)
	text, err := os.ReadFile(filepath.Join(p.Dir, "feeder.yaml"))
	e2e.Must(p.T, err)
	e2e.Contains(p.T, string(text), key+upstream)
	p.Write("feeder.yaml", strings.Replace(string(text), key+upstream, key+c.Address, 1))
	return c
}
