package test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"feeder/internal/localstack"
	"feeder/internal/localstack/testwait"
	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
	"feeder/internal/run/dlq"
)

func TestTakedownsWaitForNeitherThePullNorTemporal(t *testing.T) {
	p := newRulesProject(t, 1, "")
	temporal := p.throughCable("temporal: ", localstack.Temporal)
	hang, wait := newDam(t)
	p.cms.answers(func(w http.ResponseWriter, _ *http.Request) {
		wait()
		w.WriteHeader(http.StatusForbidden)
	})

	t.Log("the worker starts while Temporal is down")
	temporal.setCut(true)
	p.process("worker")
	p.takeDown("before-temporal")
	p.awaitCommitted(1)

	t.Log("the pull hangs")
	temporal.setCut(false)
	testwait.Until(t, "the pull has started", hang.reached.Load)
	p.takeDownThroughWorkflow("hanging")
	equal(t, "the last run", p.status().LastRun, nil)

	t.Log("the pull fails")
	hang.open()
	testwait.Until(t, "the failure alerts", func() bool { return strings.Contains(p.alerts(), "failed") })
	p.takeDownThroughWorkflow("failing")

	t.Log("Temporal goes away, and comes back")
	temporal.setCut(true)
	p.takeDown("without-temporal")
	temporal.setCut(false)
	p.cms.lists(2, blockRule("listed", "listed", 1))
	p.requestPull()
	p.awaitBlock("listed")
	p.takeDownThroughWorkflow("back")
	equal(t, "earlier takedowns stand", p.blocks("before-temporal") && p.blocks("without-temporal"), true)
	equal(t, "the failure still alerts", strings.Contains(p.alerts(), "failed"), false)
}

func TestRulesSurviveAWorkerKilledBetweenWriteAndCommit(t *testing.T) {
	p := newRulesProject(t, 1, "")
	x := p.throughProxy()
	// Without Temporal the bridge writes by itself, so the reply that is lost is all that it could go by.
	temporal := p.throughCable("temporal: ", localstack.Temporal)
	temporal.setCut(true)
	var written atomic.Bool
	_, wait := newDam(t)
	x.inject(func(command []string) ([]string, bool) {
		if written.Load() {
			wait()
		}
		last := strings.Contains(strings.Join(command, " "), `"item":"v3"`)
		if last && command[0] == "evalsha" {
			command[1] = strings.Repeat("0", 40) // Redis may not know the script, so have it sent in full
			return command, false
		}
		return command, last && !written.Swap(true)
	})
	p.topic.send(blockRule("r", "v1", 1), "", `{"id":"r",`, blockRule("r", "v3", 3))
	first, _ := p.process("worker")
	p.awaitRules("r=v3")
	must(t, first.Process.Kill())
	equal(t, "the write is committed", p.topic.committed(p.project)[0] == 4, false)

	x.heal()
	temporal.setCut(false)
	p.settledWorker()
	p.topic.send(blockRule("r", "v1", 1), "", blockRule("next", "next", 4))
	p.awaitRules("next=next r=v3")
	p.awaitCommitted(7)
	letters := report[dlq.DeadLetter](p.project, "dlq", "list", p.name)
	equal(t, "dead letters", len(letters), 1)
	equal(t, "the letter", []string{letters[0].Place, letters[0].Record}, []string{p.topic.name + "/0 offset 2", `{"id":"r",`})
	p.feeder(0, "dlq", "drop", p.name)
	equal(t, "dead letters", p.status().DeadLetters, 0)
}

func TestRulesAreMendedAfterAGapAndAfterRedisIsWiped(t *testing.T) {
	p := newRulesProject(t, 1, "deadline: 10m")
	x := p.throughProxy()
	p.cms.lists(2, blockRule("old", "old", 1))
	p.settledWorker()

	t.Log("retention removes a takedown while the bridge is held up")
	d := p.damRule(x, "slow")
	p.topic.send(blockRule("slow", "slow", 3))
	testwait.Until(t, "the bridge is held up", d.reached.Load)
	p.topic.send(blockRule("lost", "lost", 4), blockRule("kept", "kept", 6))
	p.topic.expire(2)
	p.cms.lists(5, blockRule("old", "old", 1), blockRule("slow", "slow", 3), blockRule("lost", "lost", 4))
	opened := time.Now()
	d.open()
	const all = "kept=kept lost=lost old=old slow=slow"
	p.awaitRules(all)
	p.awaitPull(opened)
	equal(t, "the drift", p.status().LastRun.Differences.Examples, []string{`missing "lost"`})
	equal(t, "alerts", p.alerts(), "gap")
	p.awaitCurrent()
	contains(t, p.status().Alerts[0].Message, "up to offset 1", "Kafka has 2 to 3")
	p.requestPull()
	equal(t, "alerts after a requested pull", p.alerts(), "")

	t.Log("the target is wiped: the snapshot and the topic each bring back what only they have")
	testwait.Until(t, "the workflow has nothing to do", func() bool { return p.query().At.After(p.status().LastRun.Times.End) })
	wiped := time.Now()
	must(t, p.redis().Del(t.Context(), p.keys("rules:")...).Err())
	p.awaitPull(wiped)
	testwait.Until(t, "the reader has confirmed its rules", func() bool {
		equal(t, "the reader's rules meanwhile", p.inForce(), all)
		return p.reader.Current().ConfirmedAt.After(wiped.Add(time.Second))
	})
	equal(t, "the rules in Redis", []string{p.stored("old").Item, p.stored("kept").Item}, []string{"old", "kept"})
	p.takeDown("after")
}

// lateTakedown returns that alert's message, if any. It allows for a status that fails because the target is down.
func (p *rulesProject) lateTakedown() string {
	p.t.Helper()
	c := p.start("status", p.name, "--json")
	<-c.done
	var s status.Pipeline
	must(p.t, json.Unmarshal([]byte(c.stdout.String()), &s))
	if i := slices.IndexFunc(s.Alerts, func(a alerting.Alert) bool { return a.Name == alerting.LateTakedown }); i >= 0 {
		return s.Alerts[i].Message
	}
	return ""
}

func TestALateTakedownAlertsUntilItIsApplied(t *testing.T) {
	p := newRulesProject(t, 1, "deadline: 2s")
	awaitAlert := func(item string) {
		t.Helper()
		testwait.Until(t, item+" alerts", func() bool { return strings.Contains(p.lateTakedown(), `"ban-`+item+`") is not applied`) })
		equal(t, "the item is blocked", p.blocks(item), false)
	}
	awaitEnd := func(item string) {
		t.Helper()
		p.awaitBlock(item)
		testwait.Until(t, "the delay is on record", func() bool {
			return strings.Contains(p.status().Stream.LateTakedowns.Last, `"ban-`+item+`") was applied after`)
		})
		testwait.Until(t, "the alert has ended", func() bool { return p.lateTakedown() == "" })
	}
	direct := p.target
	x := p.throughProxy()
	stop := p.settledWorker()
	p.topic.send(deleteRule("none", 1))
	p.awaitCommitted(1)

	t.Log("the write hangs: a change that is only signalled is not committed")
	d := p.damRule(x, "ban-stuck")
	p.topic.send(blockRule("ban-stuck", "stuck", 1))
	awaitAlert("stuck")
	equal(t, "the committed offset", p.topic.committed(p.project)[0], 1)
	d.open()
	awaitEnd("stuck")

	t.Log("no worker runs")
	stop()
	p.topic.send(blockRule("ban-unread", "unread", 1))
	awaitAlert("unread")
	contains(t, p.alerts(), "consumer_lag")
	equal(t, "waiting", p.status().Stream.Waiting, 1)

	t.Log("a worker starts, and cannot reach the target")
	p.target = direct
	p.configure(p.pipeline)
	target := p.throughCable("online: redis://", localstack.Redis)
	target.setCut(true)
	p.process("worker")
	awaitAlert("unread")
	target.setCut(false)
	awaitEnd("unread")
}

func TestAPullEndsTheAlertOfATakedownThatStillWaitsInKafka(t *testing.T) {
	p := newRulesProject(t, 1, "deadline: 1s")
	p.topic.send(blockRule("ban", "film", 3))
	testwait.Until(t, "it alerts", func() bool { return p.lateTakedown() != "" })

	p.cms.lists(2, blockRule("ban", "other", 1))
	p.do(0, "run")
	contains(t, p.lateTakedown(), "is not applied")
	p.cms.lists(4, blockRule("ban", "film", 3))
	p.do(0, "run")
	equal(t, "alerts", p.alerts(), "consumer_lag")
}
