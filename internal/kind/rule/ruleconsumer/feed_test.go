package ruleconsumer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/semaphore"

	"feeder/internal/kafka"
	"feeder/internal/kafka/consumer"
	"feeder/internal/kafka/message"
	"feeder/internal/kind/rule"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/rulestore"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

var (
	noon    = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	errDown = errors.New("it is down")
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func record(id, action string) string {
	return fmt.Sprintf(`{"id":%q,"updated_at":"2026-03-01T11:00:00Z","action":%q,"item":"item of %[1]s"}`, id, action)
}

func messages(values ...string) (all []kafka.Message) {
	for i, value := range values {
		all = append(all, kafka.Message{Offset: int64(i), Time: noon.Add(time.Duration(i) * time.Second), Value: []byte(value)})
	}
	return all
}

// noTemporal takes no signal.
type noTemporal struct{}

func (noTemporal) Changes(context.Context, rule.Batch, int) error { return errDown }
func (noTemporal) Gap(context.Context) error                      { return errDown }

// startBridge returns a bridge that has claimed partition 0. The test hands it the batches that Kafka would.
func startBridge(t *testing.T) *bridge {
	t.Helper()
	site, client := stacktest.Site(t), redis.NewClient(&redis.Options{Addr: stacktest.Address(t, localstack.Redis)})
	t.Cleanup(func() { _ = client.Close() })
	p := spec.Default("editorial")
	p.Rules.Deadline = time.Minute
	topic := &consumer.Topic{Name: "cms", Decoder: message.NewDecoder(message.Registry{}, "")}
	feed, err := New(p, topic, rulestore.New(redisclient.Wrap(client), site, p.Name), ledger.New(redisclient.Wrap(client), site, p.Name))
	must(t, err)
	b := &bridge{
		Feed: feed, relay: noTemporal{}, log: slog.New(slog.DiscardHandler),
		flight: semaphore.NewWeighted(flightBytes), starts: map[string]start{},
	}
	_, err = b.Start(t.Context(), kafka.Claim{Committed: -1})
	must(t, err)
	return b
}

func batchOf(values ...string) kafka.Batch {
	return kafka.Batch{Messages: messages(values...), Next: int64(len(values))}
}

// wantState checks which of the rules a, b and c are stored, the offset, and the number of dead letters.
func wantState(t *testing.T, b *bridge, want string) {
	t.Helper()
	_, rules, err := b.store.Get(t.Context(), []string{"a", "b", "c"})
	must(t, err)
	var ids []string
	for _, r := range rules {
		if r != nil {
			ids = append(ids, r.ID)
		}
	}
	progress, err := b.store.Progress(t.Context())
	must(t, err)
	letters, err := b.ledger.CountStreamLetters(t.Context())
	must(t, err)
	if got := fmt.Sprintf("%s up to %d, %d set aside", ids, progress.Parts["cms/0"].Next, letters); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWithoutTemporalTheBridgeWritesAllButWhatItSetsAside(t *testing.T) {
	b := startBridge(t)
	spoiled := "[" + record("b", "block") + "," + record("c", "pin") + "," + record("d", "bloc") + "]"
	must(t, b.Apply(t.Context(), batchOf(record("a", "pin"), `{"id":`, spoiled)))
	wantState(t, b, "[a b] up to 3, 2 set aside")
}

func TestABridgeThatLostItsClaimWritesNothingAndRestarts(t *testing.T) {
	b := startBridge(t)
	if b.stale(t.Context()) {
		t.Error("the bridge is stale from the start")
	}
	_, _, err := b.store.Claim(t.Context(), "cms/0")
	must(t, err)
	if err := b.Apply(t.Context(), batchOf(record("a", "block"))); !errors.Is(err, consumer.ErrRestart) || !b.stale(t.Context()) {
		t.Errorf("got %v, want a restart of a stale bridge", err)
	}
	wantState(t, b, "[] up to 0, 0 set aside")
}

// lonelyStore has no replica that answers.
type lonelyStore struct{ Store }

func (lonelyStore) AwaitReplicas(context.Context) error { return errDown }

func TestADeadLetterStaysUntilAReplicaHasItsChange(t *testing.T) {
	b := startBridge(t)
	var d decoded
	d.addLetter(b.topic.Letter(0, messages(record("a", "block"))[0]), "an earlier config could not read it")
	must(t, b.setAside(t.Context(), d))
	store := b.store
	b.store = lonelyStore{store}
	// The second attempt finds the change written already.
	for range 2 {
		if _, err := b.Replay(t.Context(), func(int) {}); !errors.Is(err, errDown) {
			t.Errorf("got %v, want the failure to replicate", err)
		}
		wantState(t, b, "[a] up to 0, 1 set aside")
	}
	b.store = store
	_, err := b.Replay(t.Context(), func(int) {})
	must(t, err)
	wantState(t, b, "[a] up to 0, 0 set aside")
}

func TestOnlyATakedownThatTheStoreLacksMissesItsDeadline(t *testing.T) {
	b := startBridge(t)
	must(t, b.Apply(t.Context(), batchOf(record("a", "block"), record("b", "pin"))))
	for _, c := range []struct {
		value  string
		waited time.Duration
		late   bool
	}{
		{record("c", "block"), time.Minute, false},
		{record("c", "block"), time.Hour, true},
		{record("c", "pin"), time.Hour, false},
		{record("a", "block"), time.Hour, false},
		{record("b", "block"), time.Hour, true},
	} {
		if alert := b.missed(t.Context(), messages(c.value)[0], noon.Add(c.waited), b.pulled); (alert != nil) != c.late {
			t.Errorf("%s after %s: got the alert %v", c.value, c.waited, alert)
		}
	}
}

func TestALossIsToldFromAFirstStart(t *testing.T) {
	claim := func(oldest, committed int64, topicID string) kafka.Claim {
		return kafka.Claim{Extent: kafka.Extent{Oldest: oldest, End: 20}, Committed: committed, TopicID: topicID}
	}
	for name, c := range map[string]struct {
		stored rule.Position
		claim  kafka.Claim
		want   string
	}{
		"a first start after retention": {rule.Position{}, claim(5, -1, "x"), ""},
		"a restart":                     {rule.Position{Next: 7, TopicID: "x"}, claim(5, 7, "x"), ""},
		"a group that has expired":      {rule.Position{Next: 7, TopicID: "x"}, claim(5, -1, "x"), ""},
		"retention of unread messages":  {rule.Position{Next: 3, TopicID: "x"}, claim(5, 3, "x"), "were lost"},
		"a wiped store after retention": {rule.Position{}, claim(5, 7, "x"), "were lost"},
		"another topic of the name":     {rule.Position{Next: 7, TopicID: "x"}, claim(0, -1, "y"), "deleted and made anew"},
		"the same without topic ids":    {rule.Position{Next: 7}, claim(0, -1, ""), "has forgotten"},
	} {
		got := loss("cms/0", c.stored, c.stored.Next > 0, c.claim)
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestATombstoneIsSetAsideOnlyIfNothingElseTellsOfItsDelete(t *testing.T) {
	for added, letters := range map[string]int{`"__op":"c",`: 1, `"__op":"c","__deleted":"false",`: 0, "": 0} {
		b := startBridge(t)
		batch := batchOf("{"+added+record("a", "block")[1:], "", record("b", "block"))
		batch.Messages[1].Key, batch.Messages[1].Value = []byte(`{"id":"a"}`), nil
		must(t, b.Apply(t.Context(), batch))
		wantState(t, b, fmt.Sprintf("[a b] up to 3, %d set aside", letters))
	}
}
