package test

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
)

// dumpRules returns a function that puts the pipeline's rules back as they are now, as a restore from a dump does.
func (p *rulesProject) dumpRules() (restore func()) {
	p.t.Helper()
	ctx, client, keys := p.t.Context(), p.redis(), p.keys("rules:")
	dumps := map[string]*redis.StringCmd{}
	_, err := client.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, key := range keys {
			dumps[key] = pipe.Dump(ctx, key)
		}
		return nil
	})
	must(p.t, err)
	return func() {
		_, err := client.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
			for key, dump := range dumps {
				pipe.RestoreReplace(ctx, key, 0, dump.Val())
			}
			return nil
		})
		must(p.t, err)
	}
}

// awaitCurrent waits until the reader says that it has all that is in the topic now.
func (p *rulesProject) awaitCurrent() {
	p.t.Helper()
	now := time.Now()
	testwait.Until(p.t, "the rules are current", func() bool {
		set := p.reader.Current()
		return set != nil && set.CurrentAt().After(now)
	})
}

func TestARestoreLosesNoChangeOfRulesOnAQuietTopic(t *testing.T) {
	p := newRulesProject(t, 1, "deadline: 10m")
	p.cms.lists(2, blockRule("old", "old", 1))
	p.settledWorker()
	p.takeDown("first")
	restore := p.dumpRules()
	p.takeDown("second")
	p.cms.lists(4, blockRule("old", "old", 1), blockRule("pulled", "pulled", 3))
	p.requestPull()
	p.awaitCommitted(2)
	p.awaitCurrent()

	restore()
	testwait.Until(t, "Redis has what the topic and the snapshot had given it", func() bool {
		equal(t, "the reader's rules meanwhile", p.inForce(), "ban-first=first ban-second=second old=old pulled=pulled")
		return p.stored("ban-second").Item != "" && p.stored("pulled").Item != ""
	})
	p.awaitCurrent()
}

func TestTheRulesAgeGrowsWhileATakedownWaits(t *testing.T) {
	p := newRulesProject(t, 2, "deadline: 10m")
	stop := p.settledWorker()
	p.awaitCurrent()
	p.takeDown("first")
	p.awaitCurrent()

	stop()
	p.topic.send(blockRule("ban", "waiting", 60))
	sent := time.Now()
	p.hasWorker = false
	p.do(0, "run")
	pulled := time.Now()
	testwait.Until(t, "the reader has read Redis since", func() bool { return p.reader.Current().ConfirmedAt.After(pulled) })
	equal(t, "the item is blocked", p.blocks("waiting"), false)
	equal(t, "the rules claim to have the takedown", p.reader.Current().CurrentAt().After(sent), false)

	p.process("worker")
	p.awaitCurrent()
	equal(t, "the item is blocked", p.blocks("waiting"), true)
}

func TestAMessageThatExpandsTooFarStopsNoTakedown(t *testing.T) {
	p := newRulesProject(t, 1, "deadline: 1s")
	before, after := []byte(blockRule("before", "before", 3)), []byte(blockRule("after", "after", 3))
	must(t, kafkatest.SendBatch(p.topic.broker, p.topic.name, sarama.CompressionZSTD, before, bytes.Repeat([]byte(" "), 70<<20), after))
	sent := time.Now()
	equal(t, "waiting", p.status().Stream.Waiting, 3)

	p.settledWorker()
	p.takeDown("behind")
	equal(t, "the rules", p.inForce(), "after=after ban-behind=behind before=before")
	equal(t, "set aside again", p.do(0, "dlq replay").Events.Counts.DeadLettered, 1)
	letters := report[dlq.DeadLetter](p.project, "dlq", "list", p.name)
	equal(t, "dead letters", len(letters), 1)
	contains(t, letters[0].Place+letters[0].Reason, "offset 1", "70 MiB")

	t.Log("it may be a takedown, so the rules count as current only once it is dropped")
	p.do(0, "run")
	pulled := time.Now()
	testwait.Until(t, "the reader has read Redis since", func() bool { return p.reader.Current().ConfirmedAt.After(pulled) })
	equal(t, "the rules claim to have the message", p.reader.Current().CurrentAt().After(sent), false)
	p.feeder(0, "dlq", "drop", p.name)
	p.awaitCurrent()
}

func TestATopicThatIsMadeAnewIsReadFromItsStart(t *testing.T) {
	p := newRulesProject(t, 1, "deadline: 10m")
	stop := p.settledWorker()
	p.takeDown("first")
	p.awaitCommitted(1)
	stop()

	must(t, kafkatest.DeleteTopic(p.topic.broker, p.topic.name))
	testwait.Until(t, "the topic is empty", func() bool {
		_ = p.topic.client.CreateTopic(t.Context(), p.topic.name, 1) // it fails while the deletion lasts
		head, err := p.topic.client.Head(t.Context(), p.topic.name)
		return err == nil && head.Ends[0] == 0
	})
	p.topic.send(blockRule("ban", "anew", 60))
	equal(t, "waiting", p.status().Stream.Waiting, 1)
	p.process("worker")
	p.awaitCurrent()
	equal(t, "the item is blocked", p.blocks("anew"), true)
	equal(t, "alerts", p.alerts(), "gap")
	contains(t, p.status().Alerts[0].Message, "deleted and made anew")
}

func TestABlockFromTheTopicAloneIsLiftedOnlyOnApproval(t *testing.T) {
	p := newRulesProject(t, 1, "")
	p.settledWorker()
	p.takeDown("topic")
	p.cms.lists(60, blockRule("listed", "listed", 55), fmt.Sprintf(`{"id":"pin","updated_at":%q,"action":"pin","item":"top"}`, minute(55)))
	held := p.do(3, "run")
	contains(t, held.Error, "unlisted_blocks", `"ban-topic"`)
	equal(t, "it alerts", strings.Contains(p.alerts(), "held"), true)
	p.awaitRules("ban-topic=topic listed=listed pin=top")

	equal(t, "lifted", p.do(0, "approve", held.Version).Differences.Extra, 1)
	p.awaitRules("listed=listed pin=top")
	equal(t, "alerts", p.alerts(), "")
}

func TestATakedownBehindAnOpenTransactionIsWaiting(t *testing.T) {
	p := newRulesProject(t, 1, "deadline: 1s")
	p.settledWorker()
	config := sarama.NewConfig()
	config.Producer.Transaction.ID, config.Producer.Idempotent, config.Net.MaxOpenRequests = p.topic.name, true, 1
	config.Producer.RequiredAcks, config.Producer.Return.Successes = sarama.WaitForAll, true
	config.Metadata.Retry.Max, config.Producer.Retry.Max, config.Producer.Transaction.Timeout = 50, 50, 10*time.Minute
	producer, err := sarama.NewSyncProducer([]string{p.topic.broker}, config)
	must(t, err)
	defer producer.Close()
	must(t, producer.BeginTxn())
	_, _, err = producer.SendMessage(&sarama.ProducerMessage{Topic: p.topic.name, Value: sarama.StringEncoder(deleteRule("none", 1))})
	must(t, err)
	p.topic.send(blockRule("ban", "behind", 60))
	sent := time.Now()

	testwait.Until(t, "it alerts", func() bool { return p.alerts() == "consumer_lag" })
	s := p.status()
	equal(t, "waiting", s.Stream.Waiting, 2)
	contains(t, s.Alerts[0].Message, "transaction open")
	equal(t, "the rules claim to have the takedown", p.reader.Current().CurrentAt().After(sent), false)
	must(t, producer.AbortTxn())
	p.awaitCurrent()
	equal(t, "the item is blocked", p.blocks("behind"), true)
}
