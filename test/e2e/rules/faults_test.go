package rules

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
	"feeder/test/e2e"
)

func TestTakedownsWaitForNeitherThePullNorTemporal(t *testing.T) {
	p := e2e.NewRulesProject(t, 1, "")
	temporal := throughCable(p, "temporal: ", localstack.Temporal)
	hang, wait := e2e.NewDam(t)
	p.Cms.Answers(func(w http.ResponseWriter, _ *http.Request) {
		wait()
		w.WriteHeader(http.StatusForbidden)
	})

	t.Log("the worker starts while Temporal is down")
	temporal.SetCut(true)
	p.Process("worker")
	takeDown(p, "before-temporal")
	awaitCommitted(p, 1)

	t.Log("the pull hangs")
	temporal.SetCut(false)
	testwait.Until(t, "the pull has started", hang.Reached.Load)
	takeDownThroughWorkflow(p, "hanging")
	e2e.Equal(t, "the last run", p.Status().LastRun, nil)

	t.Log("the pull fails")
	hang.Open()
	testwait.Until(t, "the failure alerts", func() bool { return strings.Contains(p.Alerts(), "failed") })
	takeDownThroughWorkflow(p, "failing")

	t.Log("Temporal goes away, and comes back")
	temporal.SetCut(true)
	takeDown(p, "without-temporal")
	temporal.SetCut(false)
	p.Cms.Lists(2, e2e.BlockRule("listed", "listed", 1))
	requestPull(p)
	awaitBlock(p, "listed")
	takeDownThroughWorkflow(p, "back")
	e2e.Equal(t, "earlier takedowns stand", blocks(p, "before-temporal") && blocks(p, "without-temporal"), true)
	e2e.Equal(t, "the failure still alerts", strings.Contains(p.Alerts(), "failed"), false)
}

func TestRulesSurviveAWorkerKilledBetweenWriteAndCommit(t *testing.T) {
	p := e2e.NewRulesProject(t, 1, "")
	x := p.ThroughProxy()
	// Without Temporal the bridge writes by itself, so the reply that is lost is all that it could go by.
	temporal := throughCable(p, "temporal: ", localstack.Temporal)
	temporal.SetCut(true)
	var written atomic.Bool
	_, wait := e2e.NewDam(t)
	x.Inject(func(command []string) ([]string, bool) {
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
	p.Topic.Send(e2e.BlockRule("r", "v1", 1), "", `{"id":"r",`, e2e.BlockRule("r", "v3", 3))
	first, _ := p.Process("worker")
	p.AwaitRules("r=v3")
	e2e.Must(t, first.Process.Kill())
	e2e.Equal(t, "the write is committed", p.Topic.Committed(p.Project)[0] == 4, false)

	x.Heal()
	temporal.SetCut(false)
	settledWorker(p)
	p.Topic.Send(e2e.BlockRule("r", "v1", 1), "", e2e.BlockRule("next", "next", 4))
	p.AwaitRules("next=next r=v3")
	awaitCommitted(p, 7)
	letters := e2e.Report[dlq.DeadLetter](p.Project, "dlq", "list", p.Name)
	e2e.Equal(t, "dead letters", len(letters), 1)
	e2e.Equal(t, "the letter", []string{letters[0].Place, letters[0].Record}, []string{p.Topic.Name + "/0 offset 2", `{"id":"r",`})
	p.Feeder(0, "dlq", "drop", p.Name)
	e2e.Equal(t, "dead letters", p.Status().DeadLetters, 0)
}

func TestRulesAreMendedAfterAGapAndAfterRedisIsWiped(t *testing.T) {
	p := e2e.NewRulesProject(t, 1, "deadline: 10m")
	x := p.ThroughProxy()
	p.Cms.Lists(2, e2e.BlockRule("old", "old", 1))
	settledWorker(p)

	t.Log("retention removes a takedown while the bridge is held up")
	d := damRule(p, x, "slow")
	p.Topic.Send(e2e.BlockRule("slow", "slow", 3))
	testwait.Until(t, "the bridge is held up", d.Reached.Load)
	p.Topic.Send(e2e.BlockRule("lost", "lost", 4), e2e.BlockRule("kept", "kept", 6))
	p.Topic.Expire(2)
	p.Cms.Lists(5, e2e.BlockRule("old", "old", 1), e2e.BlockRule("slow", "slow", 3), e2e.BlockRule("lost", "lost", 4))
	opened := time.Now()
	d.Open()
	const all = "kept=kept lost=lost old=old slow=slow"
	p.AwaitRules(all)
	awaitPull(p, opened)
	e2e.Equal(t, "the drift", p.Status().LastRun.Differences.Examples, []string{`missing "lost"`})
	e2e.Equal(t, "alerts", p.Alerts(), "gap")
	awaitCurrent(p)
	e2e.Contains(t, p.Status().Alerts[0].Message, "up to offset 1", "Kafka has 2 to 3")
	requestPull(p)
	e2e.Equal(t, "alerts after a requested pull", p.Alerts(), "")

	t.Log("the target is wiped: the snapshot and the topic each bring back what only they have")
	testwait.Until(t, "the workflow has nothing to do", func() bool { return query(p).At.After(p.Status().LastRun.Times.End) })
	wiped := time.Now()
	e2e.Must(t, p.Redis().Del(t.Context(), p.Keys("rules:")...).Err())
	awaitPull(p, wiped)
	testwait.Until(t, "the reader has confirmed its rules", func() bool {
		e2e.Equal(t, "the reader's rules meanwhile", p.InForce(), all)
		return p.Reader.Current().ConfirmedAt.After(wiped.Add(time.Second))
	})
	e2e.Equal(t, "the rules in Redis", []string{stored(p, "old").Item, stored(p, "kept").Item}, []string{"old", "kept"})
	takeDown(p, "after")
}

// lateTakedown returns that alert's message, if any. It allows for a status that fails because the target is down.
func lateTakedown(p *e2e.RulesProject) string {
	p.T.Helper()
	c := p.Start("status", p.Name, "--json")
	<-c.Done
	var s status.Pipeline
	e2e.Must(p.T, json.Unmarshal([]byte(c.Stdout.String()), &s))
	if i := slices.IndexFunc(s.Alerts, func(a alerting.Alert) bool { return a.Name == alerting.LateTakedown }); i >= 0 {
		return s.Alerts[i].Message
	}
	return ""
}

func TestALateTakedownAlertsUntilItIsApplied(t *testing.T) {
	p := e2e.NewRulesProject(t, 1, "deadline: 2s")
	awaitAlert := func(item string) {
		t.Helper()
		testwait.Until(t, item+" alerts", func() bool { return strings.Contains(lateTakedown(p), `"ban-`+item+`") is not applied`) })
		e2e.Equal(t, "the item is blocked", blocks(p, item), false)
	}
	awaitEnd := func(item string) {
		t.Helper()
		awaitBlock(p, item)
		testwait.Until(t, "the delay is on record", func() bool {
			return strings.Contains(p.Status().Stream.LateTakedowns.Last, `"ban-`+item+`") was applied after`)
		})
		testwait.Until(t, "the alert has ended", func() bool { return lateTakedown(p) == "" })
	}
	direct := p.Target
	x := p.ThroughProxy()
	stop := settledWorker(p)
	p.Topic.Send(deleteRule("none", 1))
	awaitCommitted(p, 1)

	t.Log("the write hangs: a change that is only signalled is not committed")
	d := damRule(p, x, "ban-stuck")
	p.Topic.Send(e2e.BlockRule("ban-stuck", "stuck", 1))
	awaitAlert("stuck")
	e2e.Equal(t, "the committed offset", p.Topic.Committed(p.Project)[0], 1)
	d.Open()
	awaitEnd("stuck")

	t.Log("no worker runs")
	stop()
	p.Topic.Send(e2e.BlockRule("ban-unread", "unread", 1))
	awaitAlert("unread")
	e2e.Contains(t, p.Alerts(), "consumer_lag")
	e2e.Equal(t, "waiting", p.Status().Stream.Waiting, 1)

	t.Log("a worker starts, and cannot reach the target")
	p.Target = direct
	p.Configure(p.Pipeline)
	target := throughCable(p, "online: redis://", localstack.Redis)
	target.SetCut(true)
	p.Process("worker")
	awaitAlert("unread")
	target.SetCut(false)
	awaitEnd("unread")
}

func TestAPullEndsTheAlertOfATakedownThatStillWaitsInKafka(t *testing.T) {
	p := e2e.NewRulesProject(t, 1, "deadline: 1s")
	p.Topic.Send(e2e.BlockRule("ban", "film", 3))
	testwait.Until(t, "it alerts", func() bool { return lateTakedown(p) != "" })

	p.Cms.Lists(2, e2e.BlockRule("ban", "other", 1))
	p.Do(0, "run")
	e2e.Contains(t, lateTakedown(p), "is not applied")
	p.Cms.Lists(4, e2e.BlockRule("ban", "film", 3))
	p.Do(0, "run")
	e2e.Equal(t, "alerts", p.Alerts(), "consumer_lag")
}
