package test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"

	"feeder/internal/kafka"
	"feeder/internal/kind/rule"
	"feeder/internal/localstack"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/workflows"
)

func TestOlderRulesNeverOverwriteNewerOnes(t *testing.T) {
	p := newRulesProject(t, 3, "")
	p.cms.lists(2, blockRule("A", "a1", 1), blockRule("B", "b1", 1))
	p.settledWorker()
	p.awaitRules("A=a1 B=b1")

	t.Log("a snapshot that was taken before three changes is applied after them")
	p.topic.send(blockRule("A", "a2", 3), deleteRule("B", 3), blockRule("C", "c1", 3))
	p.awaitRules("A=a2 C=c1")
	testwait.Until(t, "the end-to-end delay is that of the changes", func() bool {
		delay := p.status().Times.EndToEnd
		changed, _ := time.Parse(time.RFC3339, minute(3))
		return delay != nil && *delay <= time.Since(changed).Seconds()
	})
	r := p.do(0, "run")
	equal(t, "outcome", r.Outcome, receipt.Unchanged)
	equal(t, "counts", r.Counts, receipt.Counts{Read: 2, Superseded: 2})
	equal(t, "A, B and C", []string{p.stored("A").Item, p.stored("B").Item, p.stored("C").Item}, []string{"a2", "", "c1"})

	t.Log("three states in each of six orders: in one message, in one partition, and across partitions")
	var records []kafka.Record
	var ids []string
	for _, order := range []string{"123", "132", "213", "231", "312", "321"} {
		var together []string
		for i, digit := range order {
			state := func(how string) string { return blockRule(how+order, string(digit)+"0", 10+int(digit-'0')) }
			together = append(together, state("message"))
			records = append(records,
				kafka.Record{Partition: new(int32(1)), Value: []byte(state("partition"))},
				kafka.Record{Partition: new(int32(i)), Value: []byte(state("across"))})
		}
		records = append(records, kafka.Record{Partition: new(int32(2)), Value: []byte("[" + strings.Join(together, ",") + "]")})
		ids = append(ids, "message"+order, "partition"+order, "across"+order)
	}
	p.topic.produce(records...)
	testwait.Until(t, "nothing is waiting", func() bool { return p.status().Stream.Waiting == 0 })
	for _, got := range report[entity](p.project, append([]string{"get", p.name}, ids...)...) {
		contains(t, string(got.Value), `"item":"30"`)
	}

	t.Log("a block does not wait for its group")
	member := func(id string) string {
		return fmt.Sprintf(`{"id":%[1]q,"updated_at":%q,"action":"block","item":%[1]q,"group":"saga","group_size":3}`, id, minute(20))
	}
	p.topic.send(member("part1"))
	p.awaitBlock("part1")

	t.Log("the query gives offsets, lag and the last reconcile")
	p.takeDownThroughWorkflow("last")
	p.requestPull()
	want := p.status()
	var got workflows.StreamStatus
	testwait.Until(t, "the workflow has looked again", func() bool {
		got = p.query()
		return got.At.After(want.LastRun.Times.End)
	})
	equal(t, "lag", got.Stream.Lag, want.Stream.Lag)
	equal(t, "partitions", len(got.Stream.Partitions), 3)
	equal(t, "waiting", got.Stream.Waiting, 0)
	equal(t, "the last reconcile", got.Reconciled, want.Reconciled)
	equal(t, "the time until the next", got.NextPull.Sub(want.LastRun.Times.End), 24*time.Hour)
	equal(t, "the workflow has an offset", got.Offsets[p.topic.name+"/0"] > 0, true)
	equal(t, "alerts", p.alerts(), "")
}

func TestABlockIsAppliedThoughItsMessageIsSetAside(t *testing.T) {
	p := newRulesProject(t, 1, "")
	p.cms.lists(2, blockRule("A", "a", 1))
	p.settledWorker()
	p.topic.send("[" + blockRule("B", "b", 3) + "," + deleteRule("A", 3) + `,{"id":"C"}]`)
	p.awaitRules("A=a B=b")
	testwait.Until(t, "the message is a dead letter", func() bool { return p.status().Stream.DeadLetters == 1 })
}

func TestTwoSitesEachDecodeAllOfOneTopic(t *testing.T) {
	const mapping = "fields: {id: key, updated_at: modified, action: status, item: film.id}\nvalues: {action: {OFFLINE: block, ONLINE: delete, DRAFT: ignore%s}}"
	row := func(key int, status string, at int) string {
		return fmt.Sprintf(`{"key":%d,"modified":%q,"status":%q,"film":{"id":"film%[1]d"}}`, key, minute(at), status)
	}
	change := func(op, before, after string) string {
		return fmt.Sprintf(`{"op":%q,"before":%s,"after":%s,"source":{"ts_ms":%d}}`, op, before, after, time.Now().UnixMilli())
	}
	east := newRulesProject(t, 2, fmt.Sprintf(mapping, ""))
	west := attachRules(anotherProject(t, spec.Rules, localstack.Redis, ""), east.cms, east.topic, fmt.Sprintf(mapping, ", WITHDRAWN: block"))
	east.cms.lists(2, row(1, "OFFLINE", 1), row(2, "OFFLINE", 1), row(3, "DRAFT", 1))
	east.topic.send(row(4, "OFFLINE", 3), row(5, "WITHDRAWN", 3))
	east.topic.produce(kafka.Record{Partition: new(int32(1)), Value: []byte(change("c", "null", row(6, "OFFLINE", 3)))})
	contains(t, east.feeder(0, "check", "--connect"), "block", "film1", "film2", "topic "+east.topic.name, "film4", "film6", `"WITHDRAWN" is not one of`)

	stop := east.settledWorker()
	west.settledWorker()
	east.awaitRules("1=film1 2=film2 4=film4 6=film6")
	west.awaitRules("1=film1 2=film2 4=film4 5=film5 6=film6")
	equal(t, "the action", east.stored("4").Action, rule.Block)

	east.topic.send(change("d", `{"key":1}`, "null"), "", row(7, "DRAFT", 4), row(2, "ONLINE", 4))
	east.awaitRules("4=film4 6=film6")
	west.awaitRules("4=film4 5=film5 6=film6")
	east.awaitCommitted(6)
	west.awaitCommitted(6)
	letters := report[dlq.DeadLetter](east.project, "dlq", "list", east.name)
	equal(t, "dead letters", len(letters), 1)
	contains(t, letters[0].Place+letters[0].Reason, east.topic.name+"/0 offset 1", "WITHDRAWN", "values.action")

	t.Log("the letter is replayed once the mapping is mended, though Kafka has dropped its message")
	stop()
	east.topic.expire(6)
	east.hasWorker = false
	equal(t, "set aside again", east.do(0, "dlq replay").Events.Counts, receipt.Counts{Read: 1, DeadLettered: 1})
	east.set(fmt.Sprintf(mapping, ", WITHDRAWN: block"))
	equal(t, "replayed", east.do(0, "dlq replay").Events.Counts, receipt.Counts{Read: 1, Written: 1})
	east.awaitRules("4=film4 5=film5 6=film6")
	equal(t, "dead letters", east.status().DeadLetters, 0)
}

func TestFiftyThousandChangesPassThroughSeveralRuns(t *testing.T) {
	const changes, perRound = 50_000, 2_500
	p := newRulesProject(t, 1, "deadline: 10m")
	p.settledWorker()

	// On a slow machine the bridge writes some batches without the workflow, so more are sent to make up for those.
	sent := 0
	for p.query().Applied.Read < changes {
		if sent >= 4*changes {
			t.Fatalf("the workflow has applied only %d of %d changes", p.query().Applied.Read, sent)
		}
		round := make([]string, perRound)
		for i := range round {
			round[i] = blockRule(fmt.Sprint("r", sent+i), fmt.Sprint(sent+i), 1)
		}
		p.topic.send(round...)
		sent += perRound
		p.awaitBlock(fmt.Sprint(sent - 1))
	}
	equal(t, "rules in force", p.reader.Current().Len(), sent)
	p.awaitCommitted(int64(sent))

	var signalled, runs int
	testwait.Until(t, "the workflow has applied every change that it was sent", func() bool {
		signalled, runs = p.signalled()
		return p.query().Applied.Read == int64(signalled)
	})
	t.Logf("%d changes were sent, and %d signalled to %d runs", sent, signalled, runs)
	equal(t, "there were five runs or more", runs >= 5, true)
	equal(t, "alerts", p.alerts(), "")
}

// signalled counts the changes that Temporal has accepted, in the history of every run of the resident workflow.
func (p *rulesProject) signalled() (changes, runs int) {
	p.t.Helper()
	current, err := p.client.DescribeWorkflow(p.t.Context(), p.streamID(), "")
	must(p.t, err)
	for run := current.RawResponse.GetWorkflowExecutionInfo().GetFirstRunId(); run != ""; runs++ {
		for events := p.client.GetWorkflowHistory(p.t.Context(), p.streamID(), run, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
			event, err := events.Next()
			must(p.t, err)
			if signal := event.GetWorkflowExecutionSignaledEventAttributes(); signal.GetSignalName() == workflows.ChangesSignal {
				changes += bytes.Count(signal.GetInput().GetPayloads()[0].GetData(), []byte(`"rule":`))
			}
			run = event.GetWorkflowExecutionContinuedAsNewEventAttributes().GetNewExecutionRunId()
		}
	}
	return changes, runs
}
