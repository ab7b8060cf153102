package rules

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
	"feeder/test/e2e"
	"feeder/workflows"
)

func TestOlderRulesNeverOverwriteNewerOnes(t *testing.T) {
	p := e2e.NewRulesProject(t, 3, "")
	p.Cms.Lists(2, e2e.BlockRule("A", "a1", 1), e2e.BlockRule("B", "b1", 1))
	settledWorker(p)
	p.AwaitRules("A=a1 B=b1")

	t.Log("a snapshot that was taken before three changes is applied after them")
	p.Topic.Send(e2e.BlockRule("A", "a2", 3), deleteRule("B", 3), e2e.BlockRule("C", "c1", 3))
	p.AwaitRules("A=a2 C=c1")
	testwait.Until(t, "the end-to-end delay is that of the changes", func() bool {
		delay := p.Status().Times.EndToEnd
		changed, _ := time.Parse(time.RFC3339, e2e.Minute(3))
		return delay != nil && *delay <= time.Since(changed).Seconds()
	})
	r := p.Do(0, "run")
	e2e.Equal(t, "outcome", r.Outcome, receipt.Unchanged)
	e2e.Equal(t, "counts", r.Counts, receipt.Counts{Read: 2, Superseded: 2})
	e2e.Equal(t, "A, B and C", []string{stored(p, "A").Item, stored(p, "B").Item, stored(p, "C").Item}, []string{"a2", "", "c1"})

	t.Log("three states in each of six orders: in one message, in one partition, and across partitions")
	var records []kafka.Record
	var ids []string
	for _, order := range []string{"123", "132", "213", "231", "312", "321"} {
		var together []string
		for i, digit := range order {
			state := func(how string) string { return e2e.BlockRule(how+order, string(digit)+"0", 10+int(digit-'0')) }
			together = append(together, state("message"))
			records = append(records,
				kafka.Record{Partition: new(int32(1)), Value: []byte(state("partition"))},
				kafka.Record{Partition: new(int32(i)), Value: []byte(state("across"))})
		}
		records = append(records, kafka.Record{Partition: new(int32(2)), Value: []byte("[" + strings.Join(together, ",") + "]")})
		ids = append(ids, "message"+order, "partition"+order, "across"+order)
	}
	p.Topic.Produce(records...)
	testwait.Until(t, "nothing is waiting", func() bool { return p.Status().Stream.Waiting == 0 })
	for _, got := range e2e.Report[e2e.Entity](p.Project, append([]string{"get", p.Name}, ids...)...) {
		e2e.Contains(t, string(got.Value), `"item":"30"`)
	}

	t.Log("a block does not wait for its group")
	member := func(id string) string {
		return fmt.Sprintf(`{"id":%[1]q,"updated_at":%q,"action":"block","item":%[1]q,"group":"saga","group_size":3}`, id, e2e.Minute(20))
	}
	p.Topic.Send(member("part1"))
	awaitBlock(p, "part1")

	t.Log("the query gives offsets, lag and the last reconcile")
	takeDownThroughWorkflow(p, "last")
	requestPull(p)
	want := p.Status()
	var got workflows.StreamStatus
	testwait.Until(t, "the workflow has looked again", func() bool {
		got = query(p)
		return got.At.After(want.LastRun.Times.End)
	})
	e2e.Equal(t, "lag", got.Stream.Lag, want.Stream.Lag)
	e2e.Equal(t, "partitions", len(got.Stream.Partitions), 3)
	e2e.Equal(t, "waiting", got.Stream.Waiting, 0)
	e2e.Equal(t, "the last reconcile", got.Reconciled, want.Reconciled)
	e2e.Equal(t, "the time until the next", got.NextPull.Sub(want.LastRun.Times.End), 24*time.Hour)
	e2e.Equal(t, "the workflow has an offset", got.Offsets[p.Topic.Name+"/0"] > 0, true)
	e2e.Equal(t, "alerts", p.Alerts(), "")
}

func TestABlockIsAppliedThoughItsMessageIsSetAside(t *testing.T) {
	p := e2e.NewRulesProject(t, 1, "")
	p.Cms.Lists(2, e2e.BlockRule("A", "a", 1))
	settledWorker(p)
	p.Topic.Send("[" + e2e.BlockRule("B", "b", 3) + "," + deleteRule("A", 3) + `,{"id":"C"}]`)
	p.AwaitRules("A=a B=b")
	testwait.Until(t, "the message is a dead letter", func() bool { return p.Status().Stream.DeadLetters == 1 })
}

func TestTwoSitesEachDecodeAllOfOneTopic(t *testing.T) {
	const mapping = "fields: {id: key, updated_at: modified, action: status, item: film.id}\nvalues: {action: {OFFLINE: block, ONLINE: delete, DRAFT: ignore%s}}"
	row := func(key int, status string, at int) string {
		return fmt.Sprintf(`{"key":%d,"modified":%q,"status":%q,"film":{"id":"film%[1]d"}}`, key, e2e.Minute(at), status)
	}
	change := func(op, before, after string) string {
		return fmt.Sprintf(`{"op":%q,"before":%s,"after":%s,"source":{"ts_ms":%d}}`, op, before, after, time.Now().UnixMilli())
	}
	east := e2e.NewRulesProject(t, 2, fmt.Sprintf(mapping, ""))
	west := e2e.AttachRules(e2e.AnotherProject(t, spec.Rules, localstack.Redis, ""), east.Cms, east.Topic, fmt.Sprintf(mapping, ", WITHDRAWN: block"))
	east.Cms.Lists(2, row(1, "OFFLINE", 1), row(2, "OFFLINE", 1), row(3, "DRAFT", 1))
	east.Topic.Send(row(4, "OFFLINE", 3), row(5, "WITHDRAWN", 3))
	east.Topic.Produce(kafka.Record{Partition: new(int32(1)), Value: []byte(change("c", "null", row(6, "OFFLINE", 3)))})
	e2e.Contains(t, east.Feeder(0, "check", "--connect"), "block", "film1", "film2", "topic "+east.Topic.Name, "film4", "film6", `"WITHDRAWN" is not one of`)

	stop := settledWorker(east)
	settledWorker(west)
	east.AwaitRules("1=film1 2=film2 4=film4 6=film6")
	west.AwaitRules("1=film1 2=film2 4=film4 5=film5 6=film6")
	e2e.Equal(t, "the action", stored(east, "4").Action, rule.Block)

	east.Topic.Send(change("d", `{"key":1}`, "null"), "", row(7, "DRAFT", 4), row(2, "ONLINE", 4))
	east.AwaitRules("4=film4 6=film6")
	west.AwaitRules("4=film4 5=film5 6=film6")
	awaitCommitted(east, 6)
	awaitCommitted(west, 6)
	letters := e2e.Report[dlq.DeadLetter](east.Project, "dlq", "list", east.Name)
	e2e.Equal(t, "dead letters", len(letters), 1)
	e2e.Contains(t, letters[0].Place+letters[0].Reason, east.Topic.Name+"/0 offset 1", "WITHDRAWN", "values.action")

	t.Log("the letter is replayed once the mapping is mended, though Kafka has dropped its message")
	stop()
	east.Topic.Expire(6)
	east.HasWorker = false
	e2e.Equal(t, "set aside again", east.Do(0, "dlq replay").Events.Counts, receipt.Counts{Read: 1, DeadLettered: 1})
	east.Set(fmt.Sprintf(mapping, ", WITHDRAWN: block"))
	e2e.Equal(t, "replayed", east.Do(0, "dlq replay").Events.Counts, receipt.Counts{Read: 1, Written: 1})
	east.AwaitRules("4=film4 5=film5 6=film6")
	e2e.Equal(t, "dead letters", east.Status().DeadLetters, 0)
}

func TestFiftyThousandChangesPassThroughSeveralRuns(t *testing.T) {
	const changes, perRound = 50_000, 2_500
	p := e2e.NewRulesProject(t, 1, "deadline: 10m")
	settledWorker(p)

	// On a slow machine the bridge writes some batches without the workflow, so more are sent to make up for those.
	sent := 0
	for query(p).Applied.Read < changes {
		if sent >= 4*changes {
			t.Fatalf("the workflow has applied only %d of %d changes", query(p).Applied.Read, sent)
		}
		round := make([]string, perRound)
		for i := range round {
			round[i] = e2e.BlockRule(fmt.Sprint("r", sent+i), fmt.Sprint(sent+i), 1)
		}
		p.Topic.Send(round...)
		sent += perRound
		awaitBlock(p, fmt.Sprint(sent-1))
	}
	e2e.Equal(t, "rules in force", p.Reader.Current().Len(), sent)
	awaitCommitted(p, int64(sent))

	var signalled, runs int
	testwait.Until(t, "the workflow has applied every change that it was sent", func() bool {
		signalled, runs = timesSignalled(p)
		return query(p).Applied.Read == int64(signalled)
	})
	t.Logf("%d changes were sent, and %d signalled to %d runs", sent, signalled, runs)
	e2e.Equal(t, "there were five runs or more", runs >= 5, true)
	e2e.Equal(t, "alerts", p.Alerts(), "")
}

// timesSignalled counts the changes that Temporal has accepted, in the history of every run of the resident workflow.
func timesSignalled(p *e2e.RulesProject) (changes, runs int) {
	p.T.Helper()
	current, err := p.Client.DescribeWorkflow(p.T.Context(), p.StreamID(), "")
	e2e.Must(p.T, err)
	for run := current.RawResponse.GetWorkflowExecutionInfo().GetFirstRunId(); run != ""; runs++ {
		for events := p.Client.GetWorkflowHistory(p.T.Context(), p.StreamID(), run, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
			event, err := events.Next()
			e2e.Must(p.T, err)
			if signal := event.GetWorkflowExecutionSignaledEventAttributes(); signal.GetSignalName() == workflows.ChangesSignal {
				changes += bytes.Count(signal.GetInput().GetPayloads()[0].GetData(), []byte(`"rule":`))
			}
			run = event.GetWorkflowExecutionContinuedAsNewEventAttributes().GetNewExecutionRunId()
		}
	}
	return changes, runs
}
