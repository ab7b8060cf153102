package realtime

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"feeder/internal/fault"
	"feeder/internal/kafka"
	"feeder/internal/kafka/consumer"
	"feeder/internal/kafka/message"
	"feeder/internal/kind/features"
	"feeder/internal/record"
	"feeder/internal/run/dlq"
	"feeder/internal/spec"
)

// applyMessages writes messages as each of the views reads them.
// It returns the dead letters of all, and the counts and the newest time of the first.
func (c Consumer) applyMessages(
	ctx context.Context, p *plan, views []*view, trail *features.Trail, partition int32, messages []kafka.Message,
) (all tally, _ error) {
	if err := c.noteCompaction(ctx, p, partition, messages); err != nil {
		return all, err
	}
	for i, v := range views {
		b := c.newBatch(p, v, trail)
		if err := b.decodeMessages(ctx, c.Topic, partition, messages); err != nil {
			return all, err
		}
		if err := b.write(ctx); err != nil {
			return all, err
		}
		if i == 0 {
			all = b.tally
		} else {
			all.letters = append(all.letters, b.letters...)
		}
	}
	return all, nil
}

// decodeMessages fails only if a message should be tried again, as when the schema registry is down.
func (b *batch) decodeMessages(ctx context.Context, topic *consumer.Topic, partition int32, messages []kafka.Message) error {
	for _, m := range messages {
		from := func() dlq.StreamLetter { return topic.Letter(partition, m) }
		decoded, err := topic.Decode(ctx, m, b.view.zone)
		if err == nil {
			err = b.tombstones.Check(ctx, topic, partition, m, decoded)
		}
		switch {
		case fault.KindOf(err) == fault.BadInput:
			b.reject(from, err.Error())
		case err != nil:
			return err
		case len(decoded.Records) == 0:
			b.counts.Read++
			b.counts.Filtered++
		}
		// The time tells a message from one at the same offset of a topic that was made anew.
		place, nth := func() string { return fmt.Sprint(partition, " ", m.Offset, " ", m.Time.UnixMilli()) }, counter()
		for _, item := range decoded.Records {
			r := reading{
				get: b.fields(decoded, item), verbatim: b.fields(message.Decoded{}, item),
				arrival: m.Time, place: place, nth: nth, sequence: m.Offset, image: decoded.Image, messageKey: m.Key,
			}
			if decoded.Deleted {
				r.deletedAt = cmp.Or(decoded.Time, m.Time)
			}
			if decoded.Deleted || decoded.Image && len(b.view.Sum)+len(b.view.Recent) > 0 {
				r.change = changeOf(decoded, item, r)
				if r.change.mayRepeat, err = b.mayRepeat(ctx, topic, partition, m, decoded); err != nil {
					return err
				}
			}
			b.add(r, from)
		}
	}
	return nil
}

func (b *batch) fields(decoded message.Decoded, item gjson.Result) func(string, record.Type) (record.Value, error) {
	v := b.view
	return func(path string, as record.Type) (_ record.Value, err error) {
		value, isKey := lookup(item, path), as == record.String && v.holdsKeys(path)
		if isKey {
			value, err = decoded.Key(path, value)
		} else {
			value, err = decoded.Value(path, value, as)
		}
		switch {
		case err != nil:
			return record.Value{}, err
		case isKey && b.Pipeline.Source.Type() == spec.DatabaseSource && decoded.IsDate(path):
			// A database source spells a date as its first instant.
			day, err := record.ParseJSON(value, record.Timestamp, b.keyZone)
			if err != nil {
				return day, err
			}
			return record.Convert(day, as, nil)
		case as == record.Unknown:
			var guess record.Guess
			guess.AddJSON(value)
			as = guess.Type()
		case as == record.String && value.Type == gjson.Number && strings.Contains(value.Raw, "."):
			// As in a file, 7.0 is the key 7.
			if whole, err := record.ParseJSON(value, record.Int64, nil); err == nil {
				return record.Convert(whole, as, nil)
			}
		}
		return record.ParseJSON(value, as, v.zone)
	}
}

// holdsKeys reports whether a field is a part of the key, or has the ids that a recent column lists.
func (v *view) holdsKeys(path string) bool {
	return slices.Contains(v.KeyFrom, path) || slices.ContainsFunc(v.Recent, func(r spec.Recent) bool { return r.From == path })
}

// lookup follows a dotted path, in which no other character is special. A key that itself holds the dots wins.
func lookup(object gjson.Result, path string) gjson.Result {
	value := object.Get(gjson.Escape(path))
	if head, rest, dotted := strings.Cut(path, "."); dotted && !value.Exists() {
		parent := object.Get(gjson.Escape(head))
		if message.Unchanged(parent) {
			return parent
		}
		if gjson.Valid(parent.Str) {
			parent = gjson.Parse(parent.Str) // a JSON column is held as text
		}
		return lookup(parent, rest)
	}
	return value
}
