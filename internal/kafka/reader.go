package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"
)

const (
	defaultBatchBytes    = 1 << 20
	defaultBatchMessages = 10_000
	minFetchBytes        = 64 << 10
	maxFetchBytes        = 64 << 20
	// A peek ends once its messages take peekBytes.
	peekBytes = 64 << 20
)

var errTopicReplaced = errors.New("the topic has been deleted and made anew")

// Message is one committed record of a partition.
type Message struct {
	Offset int64
	Time   time.Time
	// Value is nil for a tombstone. Both may share memory with other messages: copy what is kept for long.
	Key, Value []byte
	// Err is a fault.BadInput error that says why the message cannot be read. It then has no Key or Value, and is no tombstone.
	Err error
	// AfterCompacted says that compaction has removed offsets between this message and the last, or the offset that was asked for.
	AfterCompacted bool
}

// Peek returns up to limit messages from an offset on, or from the oldest if that is later. It returns
// fewer if they are very large. It joins no group, and does not wait for messages.
func (c *Client) Peek(ctx context.Context, topic string, partition int32, from int64, limit int) ([]Message, error) {
	return call(ctx, c, topic, func(client sarama.Client) ([]Message, error) {
		found, err := extents(ctx, client, topic, partition)
		if err != nil {
			return nil, err
		}
		request := fetchRequest{
			topic: topic, partition: partition, from: max(from, found[0].Oldest), bytes: defaultBatchBytes,
			isolation: sarama.ReadCommitted,
		}
		return c.peek(ctx, client, request, found[0].End, limit)
	})
}

func (c *Client) peek(ctx context.Context, client sarama.Client, request fetchRequest, end int64, limit int) ([]Message, error) {
	life, stop := context.WithCancel(c.life)
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	r := &reader{client: client, dialer: dialer{life}, request: request}
	defer r.close()

	var messages []Message
	for at, size := request.from, 0; at < end && len(messages) < limit && size < peekBytes; {
		got, err := r.read(life, at)
		if err != nil {
			return nil, fmt.Errorf("partition %d, offset %d: %w", request.partition, at, err)
		}
		if got.next == at {
			return nil, fmt.Errorf("partition %d: the broker gave nothing for offset %d", request.partition, at)
		}
		for _, m := range got.messages[:min(len(got.messages), limit-len(messages))] {
			messages = append(messages, m)
			size += m.size()
		}
		at = got.next
	}
	return messages, nil
}

// reader fetches one partition over a connection of its own, as a broker answers
// a connection's requests in turn and an idle partition would hold up the others.
//
// Sarama's consumer is not used because it hides how far it has read past transaction markers
// and aborted messages. Without that, nothing can tell an idle partition from a slow fetch.
type reader struct {
	client   sarama.Client
	dialer   dialer
	request  fetchRequest
	leader   *link
	expander expander
	// rest is what the last read left of its fetch, or nil.
	rest *unpacker
	// compacted is the last unpacker's, since the message after a hole may come with the next fetch.
	compacted bool
	// topicID, if set, is that of the topic which the offsets belong to. The leader last confirmed it at checked.
	topicID string
	checked time.Time
}

// newReader returns a reader whose requests are interrupted when life ends.
func newReader(life context.Context, client sarama.Client, topic string, partition int32, bytes int) *reader {
	bytes = min(max(bytes, minFetchBytes), maxFetchBytes)
	request := fetchRequest{topic: topic, partition: partition, bytes: int32(bytes), isolation: sarama.ReadCommitted}
	return &reader{client: client, dialer: dialer{life}, request: request}
}

// restart forgets what has been fetched, and expects the topic with this id from now on.
func (r *reader) restart(topicID string) {
	r.rest, r.compacted = nil, false
	r.topicID, r.checked = topicID, time.Now()
}

func (r *reader) close() {
	if r.leader != nil {
		r.leader.close()
		r.leader = nil
	}
}

// read returns what lies at and after an offset. If there is nothing, it waits up to fetchWait.
func (r *reader) read(ctx context.Context, from int64) (stretch, error) {
	if r.rest != nil && r.rest.next == from {
		got, err := r.unpack(ctx, r.rest)
		if err != nil || got.next > from {
			return got, err
		}
	}
	f, err := persist(ctx, r.client, r.request.topic, func() (fetched, error) {
		f, err := r.fetch(from)
		if err != nil {
			r.close()
		}
		return f, err
	})
	if err != nil {
		return stretch{}, err
	}
	got, err := r.unpack(ctx, newUnpacker(f, from, &r.expander))
	if err == nil && got.next == from && len(f.batches) > 0 {
		err = errors.New("the broker sent only part of a batch")
	}
	return got, err
}

func (r *reader) unpack(ctx context.Context, u *unpacker) (stretch, error) {
	u.compacted = r.compacted
	got, err := u.stretch(ctx)
	r.rest, r.compacted = u, u.compacted
	if err != nil || u.done {
		r.rest = nil
	}
	return got, err
}

func (r *reader) fetch(from int64) (fetched, error) {
	if r.leader == nil {
		leader, err := r.client.Leader(r.request.topic, r.request.partition)
		if err != nil {
			return fetched{}, err
		}
		if r.leader, err = openLink(r.dialer, leader.Addr(), *r.client.Config()); err != nil {
			return fetched{}, err
		}
	}
	if err := r.checkTopic(); err != nil {
		return fetched{}, err
	}
	r.request.from = from
	return r.leader.fetch(r.request)
}

// checkTopic asks now and then whether the topic is still the same. A fetch goes by name, so it would read a new one from the middle.
func (r *reader) checkTopic() error {
	if r.topicID == "" || time.Since(r.checked) < partitionsEvery {
		return nil
	}
	id, err := askTopicID(r.leader.broker, r.client.Config().Version, r.request.topic)
	if err != nil {
		return err
	}
	if id != r.topicID {
		return errTopicReplaced
	}
	r.checked = time.Now()
	return nil
}
