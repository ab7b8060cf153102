// Package consumer is what every pipeline that reads a Kafka topic shares: naming its
// parts, staying in its group, setting messages aside and replaying them, and measuring lag.
package consumer

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kafka"
	"feeder/internal/kafka/message"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
)

const (
	// A dead letter shows the start of its message, and keeps all of one that is not too long.
	maxShownBytes = 512
	maxKeptBytes  = 64 << 10

	replayLetters = 500
)

// Topic is a pipeline's view of a topic.
type Topic struct {
	Name string
	// Group is the site's own, so that every site gets every message.
	Group   string
	Client  *kafka.Client
	Decoder *message.Decoder
}

// Group returns a pipeline's consumer group. No site or pipeline name holds a slash.
func Group(site, pipeline string) string { return "feeder/" + site + "/" + pipeline }

// Part names a partition where its offset is stored.
func (t *Topic) Part(partition int32) string { return t.Name + "/" + strconv.Itoa(int(partition)) }

// Decode is the Decoder's, but does not let a delete that names no row pass for a message with nothing in it.
func (t *Topic) Decode(ctx context.Context, m kafka.Message, zone *time.Location) (message.Decoded, error) {
	if m.Err != nil {
		return message.Decoded{}, m.Err
	}
	decoded, err := t.Decoder.Decode(ctx, m.Value, zone)
	if err == nil && decoded.Deleted && len(decoded.Records) == 0 {
		err = fault.BadInput.Errorf("a delete has no `before` image, so it names no row")
	}
	return decoded, err
}

// Letter returns a message's dead letter, but for its reason.
func (t *Topic) Letter(partition int32, m kafka.Message) dlq.StreamLetter {
	letter := dlq.StreamLetter{Arrival: m.Time, DeadLetter: dlq.DeadLetter{
		Position: m.Offset, Place: fmt.Sprintf("%s offset %d", t.Part(partition), m.Offset),
		Record: strings.ToValidUTF8(string(m.Value[:min(len(m.Value), maxShownBytes)]), "\ufffd"),
	}}
	if len(m.Value) <= maxKeptBytes {
		letter.Message = m.Value
	}
	return letter
}

// An Apply deals with messages of one partition, and returns the dead letters that it has filed.
type Apply func(ctx context.Context, partition int32, messages []kafka.Message) (receipt.Counts, []dlq.StreamLetter, error)

// Replay applies the topic's dead letters again. It removes those that now pass, once confirm has found that what was applied is safe.
func (t *Topic) Replay(
	ctx context.Context, l Ledger, apply Apply, confirm func(context.Context) error, progress func(done int),
) (total receipt.Counts, err error) {
	for kept := int64(0); ; progress(int(total.Read)) {
		letters, err := l.StreamLetters(ctx, kept, replayLetters)
		if err != nil || len(letters) == 0 {
			return total, err
		}
		var passed []string
		for _, letter := range letters {
			partition, m, err := t.messageOf(ctx, letter)
			if err != nil {
				return total, err
			} else if m == nil {
				continue
			}
			counts, again, err := apply(ctx, partition, []kafka.Message{*m})
			if err != nil {
				return total, err
			}
			total.Add(counts)
			if len(again) == 0 {
				passed = append(passed, letter.Place)
			}
		}
		if err := confirm(ctx); err != nil {
			return total, err
		}
		if err := l.RemoveStreamLetters(ctx, passed); err != nil {
			return total, err
		}
		kept += int64(len(letters) - len(passed))
	}
}

// messageOf returns nil if the letter is of another topic, or if its message is kept nowhere.
func (t *Topic) messageOf(ctx context.Context, letter dlq.StreamLetter) (partition int32, _ *kafka.Message, _ error) {
	rest, ours := strings.CutPrefix(letter.Place, t.Name+"/")
	if read, _ := fmt.Sscan(rest, &partition); !ours || read == 0 {
		return 0, nil, nil
	}
	if letter.Message != nil {
		return partition, &kafka.Message{Offset: letter.Position, Time: letter.Arrival, Value: letter.Message}, nil
	}
	found, err := t.Client.Peek(ctx, t.Name, partition, letter.Position, 1)
	if err != nil || len(found) == 0 || found[0].Offset != letter.Position {
		return 0, nil, err
	}
	return partition, &found[0], nil
}

// Tail gives see up to count of the topic's last messages.
func (t *Topic) Tail(ctx context.Context, count int, see func(partition int32, m kafka.Message) error) error {
	extents, err := t.Client.Extents(ctx, t.Name)
	for _, extent := range extents {
		messages, err := t.Client.Peek(ctx, t.Name, extent.Partition, max(extent.End-int64(count), 0), count)
		if err != nil {
			return err
		}
		for _, m := range messages {
			if err := see(extent.Partition, m); err != nil {
				return err
			}
		}
		if count -= len(messages); count <= 0 {
			break
		}
	}
	return err
}

// Lag is how far a pipeline is behind its topic.
type Lag struct {
	Topic      string     `json:"topic,omitempty"`
	Partitions []Position `json:"partitions,omitempty"`
	// Waiting counts the offsets that are still to be applied, and Oldest is the time of the first message among them.
	Waiting int64     `json:"waiting"`
	Oldest  time.Time `json:"oldest_waiting,omitzero"`
}

// Position is where a pipeline stands in a partition.
type Position struct {
	Partition int32 `json:"partition"`
	// Offset is the next to be applied.
	Offset int64 `json:"offset"`
	End    int64 `json:"end"`
}

// Lag compares stored offsets, by Part, with the topic. It gives see, if set, the first depth waiting messages of each partition.
func (t *Topic) Lag(ctx context.Context, offsets map[string]int64, depth int, see func(kafka.Message)) (Lag, error) {
	lag := Lag{Topic: t.Name}
	extents, err := t.Client.Extents(ctx, t.Name)
	for _, extent := range extents {
		at := Position{Partition: extent.Partition, Offset: max(offsets[t.Part(extent.Partition)], extent.Oldest), End: extent.End}
		if at.Offset > at.End {
			at.Offset = extent.Oldest // the offset is of a topic that has been deleted
		}
		lag.Partitions = append(lag.Partitions, at)
		if at.Offset == at.End {
			continue
		}
		waiting, peekErr := t.Client.Peek(ctx, t.Name, at.Partition, at.Offset, depth)
		if peekErr != nil {
			lag.Waiting += at.End - at.Offset
			err = peekErr
			continue
		} else if len(waiting) == 0 {
			continue // only transaction markers are left
		}
		lag.Waiting += at.End - at.Offset
		if lag.Oldest.IsZero() || waiting[0].Time.Before(lag.Oldest) {
			lag.Oldest = waiting[0].Time.UTC()
		}
		for _, m := range waiting {
			if see != nil {
				see(m)
			}
		}
	}
	return lag, err
}
