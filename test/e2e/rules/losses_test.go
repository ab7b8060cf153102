package rules

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/redis/go-redis/v9"

	"feeder/internal/kafka/kafkatest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/dlq"
	"feeder/test/e2e"
)

// dumpRules returns a function that puts the pipeline's rules back as they are now, as a restore from a dump does.
func dumpRules(p *e2e.RulesProject) (restore func()) {
	p.T.Helper()
	ctx, client, keys := p.T.Context(), p.Redis(), p.Keys("rules:")
	dumps := map[string]*redis.StringCmd{}
	_, err := client.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, key := range keys {
			dumps[key] = pipe.Dump(ctx, key)
		}
		return nil
	})
	e2e.Must(p.T, err)
	return func() {
		_, err := client.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
			for key, dump := range dumps {
				pipe.RestoreReplace(ctx, key, 0, dump.Val())
			}
			return nil
		})
		e2e.Must(p.T, err)
	}
}

// awaitCurrent waits until the reader says that it has all that is in the topic now.
func awaitCurrent(p *e2e.RulesProject) {
	p.T.Helper()
	now := time.Now()
	testwait.Until(p.T, "the rules are current", func() bool {
		set := p.Reader.Current()
		return set != nil && set.CurrentAt().After(now)
	})
}

func TestARestoreLosesNoChangeOfRulesOnAQuietTopic(t *testing.T) {
	p := e2e.NewRulesProject(t, 1, "deadline: 10m")
	p.Cms.Lists(2, e2e.BlockRule("old", "old", 1))
	settledWorker(p)
	takeDown(p, "first")
	restore := dumpRules(p)
	takeDown(p, "second")
	p.Cms.Lists(4, e2e.BlockRule("old", "old", 1), e2e.BlockRule("pulled", "pulled", 3))
	requestPull(p)
	awaitCommitted(p, 2)
	awaitCurrent(p)

	restore()
	testwait.Until(t, "Redis has what the topic and the snapshot had given it", func() bool {
		e2e.Equal(t, "the reader's rules meanwhile", p.InForce(), "ban-first=first ban-second=second old=old pulled=pulled")
		return stored(p, "ban-second").Item != "" && stored(p, "pulled").Item != ""
	})
	awaitCurrent(p)
}

func TestTheRulesAgeGrowsWhileATakedownWaits(t *testing.T) {
	p := e2e.NewRulesProject(t, 2, "deadline: 10m")
	stop := settledWorker(p)
	awaitCurrent(p)
	takeDown(p, "first")
	awaitCurrent(p)

	stop()
	p.Topic.Send(e2e.BlockRule("ban", "waiting", 60))
	sent := time.Now()
	p.HasWorker = false
	p.Do(0, "run")
	pulled := time.Now()
	testwait.Until(t, "the reader has read Redis since", func() bool { return p.Reader.Current().ConfirmedAt.After(pulled) })
	e2e.Equal(t, "the item is blocked", blocks(p, "waiting"), false)
	e2e.Equal(t, "the rules claim to have the takedown", p.Reader.Current().CurrentAt().After(sent), false)

	p.Process("worker")
	awaitCurrent(p)
	e2e.Equal(t, "the item is blocked", blocks(p, "waiting"), true)
}

func TestAMessageThatExpandsTooFarStopsNoTakedown(t *testing.T) {
	p := e2e.NewRulesProject(t, 1, "deadline: 1s")
	before, after := []byte(e2e.BlockRule("before", "before", 3)), []byte(e2e.BlockRule("after", "after", 3))
	e2e.Must(t, kafkatest.SendBatch(p.Topic.Broker, p.Topic.Name, sarama.CompressionZSTD, before, bytes.Repeat([]byte(" "), 70<<20), after))
	sent := time.Now()
	e2e.Equal(t, "waiting", p.Status().Stream.Waiting, 3)

	settledWorker(p)
	takeDown(p, "behind")
	e2e.Equal(t, "the rules", p.InForce(), "after=after ban-behind=behind before=before")
	e2e.Equal(t, "set aside again", p.Do(0, "dlq replay").Events.Counts.DeadLettered, 1)
	letters := e2e.Report[dlq.DeadLetter](p.Project, "dlq", "list", p.Name)
	e2e.Equal(t, "dead letters", len(letters), 1)
	e2e.Contains(t, letters[0].Place+letters[0].Reason, "offset 1", "70 MiB")

	t.Log("it may be a takedown, so the rules count as current only once it is dropped")
	p.Do(0, "run")
	pulled := time.Now()
	testwait.Until(t, "the reader has read Redis since", func() bool { return p.Reader.Current().ConfirmedAt.After(pulled) })
	e2e.Equal(t, "the rules claim to have the message", p.Reader.Current().CurrentAt().After(sent), false)
	p.Feeder(0, "dlq", "drop", p.Name)
	awaitCurrent(p)
}

func TestATopicThatIsMadeAnewIsReadFromItsStart(t *testing.T) {
	p := e2e.NewRulesProject(t, 1, "deadline: 10m")
	stop := settledWorker(p)
	takeDown(p, "first")
	awaitCommitted(p, 1)
	stop()

	e2e.Must(t, kafkatest.DeleteTopic(p.Topic.Broker, p.Topic.Name))
	testwait.Until(t, "the topic is empty", func() bool {
		_ = p.Topic.Client.CreateTopic(t.Context(), p.Topic.Name, 1) // it fails while the deletion lasts
		head, err := p.Topic.Client.Head(t.Context(), p.Topic.Name)
		return err == nil && head.Ends[0] == 0
	})
	p.Topic.Send(e2e.BlockRule("ban", "anew", 60))
	e2e.Equal(t, "waiting", p.Status().Stream.Waiting, 1)
	p.Process("worker")
	awaitCurrent(p)
	e2e.Equal(t, "the item is blocked", blocks(p, "anew"), true)
	e2e.Equal(t, "alerts", p.Alerts(), "gap")
	e2e.Contains(t, p.Status().Alerts[0].Message, "deleted and made anew")
}

func TestABlockFromTheTopicAloneIsLiftedOnlyOnApproval(t *testing.T) {
	p := e2e.NewRulesProject(t, 1, "")
	settledWorker(p)
	takeDown(p, "topic")
	p.Cms.Lists(60, e2e.BlockRule("listed", "listed", 55), fmt.Sprintf(`{"id":"pin","updated_at":%q,"action":"pin","item":"top"}`, e2e.Minute(55)))
	held := p.Do(3, "run")
	e2e.Contains(t, held.Error, "unlisted_blocks", `"ban-topic"`)
	e2e.Equal(t, "it alerts", strings.Contains(p.Alerts(), "held"), true)
	p.AwaitRules("ban-topic=topic listed=listed pin=top")

	e2e.Equal(t, "lifted", p.Do(0, "approve", held.Version).Differences.Extra, 1)
	p.AwaitRules("listed=listed pin=top")
	e2e.Equal(t, "alerts", p.Alerts(), "")
}

func TestATakedownBehindAnOpenTransactionIsWaiting(t *testing.T) {
	p := e2e.NewRulesProject(t, 1, "deadline: 1s")
	settledWorker(p)
	config := sarama.NewConfig()
	config.Producer.Transaction.ID, config.Producer.Idempotent, config.Net.MaxOpenRequests = p.Topic.Name, true, 1
	config.Producer.RequiredAcks, config.Producer.Return.Successes = sarama.WaitForAll, true
	config.Metadata.Retry.Max, config.Producer.Retry.Max, config.Producer.Transaction.Timeout = 50, 50, 10*time.Minute
	producer, err := sarama.NewSyncProducer([]string{p.Topic.Broker}, config)
	e2e.Must(t, err)
	defer producer.Close()
	e2e.Must(t, producer.BeginTxn())
	_, _, err = producer.SendMessage(&sarama.ProducerMessage{Topic: p.Topic.Name, Value: sarama.StringEncoder(deleteRule("none", 1))})
	e2e.Must(t, err)
	p.Topic.Send(e2e.BlockRule("ban", "behind", 60))
	sent := time.Now()

	testwait.Until(t, "it alerts", func() bool { return p.Alerts() == "consumer_lag" })
	s := p.Status()
	e2e.Equal(t, "waiting", s.Stream.Waiting, 2)
	e2e.Contains(t, s.Alerts[0].Message, "transaction open")
	e2e.Equal(t, "the rules claim to have the takedown", p.Reader.Current().CurrentAt().After(sent), false)
	e2e.Must(t, producer.AbortTxn())
	awaitCurrent(p)
	e2e.Equal(t, "the item is blocked", blocks(p, "behind"), true)
}
