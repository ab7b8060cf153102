package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize/english"

	"feeder/internal/kafka/consumer"
	"feeder/internal/kind/features"
	"feeder/internal/kind/rule/ruleconsumer"
	"feeder/internal/run/alerting"
	"feeder/internal/run/catalog"
	"feeder/internal/run/receipt"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

const (
	// maxEventLag is how long an event may wait in Kafka before that alerts.
	maxEventLag  = 5 * time.Minute
	kafkaTimeout = 5 * time.Second
)

// Stream is the state of a pipeline's events, or of its changes of rules.
type Stream struct {
	consumer.Lag
	// Totals counts deliveries since the start, so a message that came twice is read twice.
	Totals receipt.Counts `json:"totals"`
	// DeadLetters is the stream's part of the pipeline's.
	DeadLetters int64 `json:"dead_letters,omitempty"`

	Watermark time.Time `json:"watermark,omitzero"`
	// Horizon is the time of the oldest event that can still be added to a sum.
	Horizon time.Time `json:"horizon,omitzero"`
	// LateDropped counts the stored events that the live version's sums leave out as late.
	LateDropped int64 `json:"late_dropped,omitempty"`
	// LastRun is the last that applied partitions.
	LastRun *receipt.Receipt `json:"last_run,omitempty"`

	LateTakedowns ledger.Late `json:"late_takedowns,omitzero"`
}

func (s *Pipeline) addEvents(ctx context.Context, limit time.Duration, h stores.Pipeline, now time.Time) error {
	l := h.Ledger.Realtime()
	alerts, err := l.Alerts(ctx)
	if err != nil {
		return err
	}
	for _, alert := range alerts {
		alert.Message, alert.Realtime = "realtime: "+alert.Message, true
		s.Alerts = append(s.Alerts, alert)
	}
	s.Stream = &Stream{}
	if s.Stream.LastRun, err = lastRun(ctx, l); err != nil {
		return err
	}
	// A consumer counts a batch before it moves its offset, so counts that are read second are never behind the offsets.
	return cmp.Or(s.addProgress(ctx, limit, h, now), s.addLedger(ctx, l))
}

func (s *Pipeline) addProgress(ctx context.Context, limit time.Duration, h stores.Pipeline, now time.Time) error {
	c, err := h.Features.Catalog(ctx)
	if err != nil {
		return err
	}
	progress, err := h.Features.Progress(ctx)
	if err != nil {
		return err
	}
	s.Stream.Watermark, s.Stream.Horizon = features.Watermark(progress), c.Increments.Horizon
	live := c.Newest(catalog.Live)
	if live == nil || live.Realtime == nil {
		return nil
	}
	if since := cmp.Or(s.Stream.Watermark, live.PublishedAt); limit > 0 && now.Sub(since) > limit {
		message := fmt.Sprintf("realtime: no event is dated within the last %s, and the limit is %s", now.Sub(since).Truncate(time.Second), limit)
		s.Alerts = append(s.Alerts, alerting.Alert{Name: alerting.Silent, Message: message, Since: since.Add(limit), Realtime: true})
	}
	if err := s.addLate(ctx, h.Features, live); err != nil || h.Topic == nil {
		return err
	}
	offsets := map[string]int64{}
	for part, at := range progress {
		offsets[part] = at.Offset
	}
	return s.askKafka(ctx, h, maxEventLag, now, func(ctx context.Context, topic *consumer.Topic) (consumer.Lag, error) {
		return topic.Lag(ctx, offsets, 1, nil)
	})
}

// addLate alerts for changes to old rows, since those that a switch has made late have no dead letter.
func (s *Pipeline) addLate(ctx context.Context, store features.Store, live *catalog.Version) error {
	boundary := live.Realtime
	if !boundary.HasSums() {
		return nil
	}
	var changes int64
	counts, err := store.CountEvents(ctx)
	for _, count := range counts {
		if !boundary.Late(count.Bucket) || boundary.Adds(count.Bucket) {
			continue
		}
		s.Stream.LateDropped += count.Events
		if count.Bucket.Amends {
			changes += count.Events
		}
	}
	if changes > 0 {
		message := fmt.Sprintf("realtime: the sums leave out %s to rows from before the cut, which the batch job may not have seen; %s",
			english.Plural(int(changes), "change", ""), catalog.StateArrivedUntil)
		s.Alerts = append(s.Alerts, alerting.Alert{Name: alerting.Late, Message: message, Since: live.PublishedAt, Realtime: true})
	}
	return err
}

func (s *Pipeline) addLedger(ctx context.Context, l *ledger.Ledger) error {
	letters, err := l.CountStreamLetters(ctx)
	s.Stream.DeadLetters = letters
	s.DeadLetters += letters
	if err != nil {
		return err
	}
	if s.Stream.Totals, err = l.Totals(ctx); err != nil {
		return err
	}
	latest, err := l.Latest(ctx)
	s.Times.EndToEnd = cmp.Or(latest.Applied, latest.EndToEnd, s.Times.EndToEnd)
	return err
}

func (s *Pipeline) askKafka(ctx context.Context, h stores.Pipeline, limit time.Duration, now time.Time, ask func(context.Context, *consumer.Topic) (consumer.Lag, error)) error {
	topic, err := h.Topic(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, kafkaTimeout)
	defer cancel()
	s.Stream.Lag, err = ask(ctx, topic)
	advice := "see: feeder worker"
	if err == nil {
		var blocked bool
		if blocked, err = s.Stream.addUncommitted(ctx, topic); blocked {
			advice = "a producer has left a transaction open"
		}
	}
	if oldest := s.Stream.Oldest; !oldest.IsZero() && now.Sub(oldest) > limit {
		message := fmt.Sprintf("%s waiting in %s, the oldest for %s (%s)",
			english.Plural(int(s.Stream.Waiting), "message is", "messages are"), topic.Name, now.Sub(oldest).Truncate(time.Second), advice)
		s.Alerts = append(s.Alerts, alerting.Alert{Name: alerting.Lag, Message: message, Since: oldest.Add(limit)})
	}
	return err
}

// addUncommitted counts what an open transaction keeps from every consumer, and reports whether that has waited longest.
func (s *Stream) addUncommitted(ctx context.Context, topic *consumer.Topic) (longest bool, _ error) {
	offsets, oldest, err := topic.Client.Uncommitted(ctx, topic.Name)
	s.Waiting += offsets
	longest = offsets > 0 && (s.Oldest.IsZero() || oldest.Before(s.Oldest))
	if longest {
		s.Oldest = oldest
	}
	return longest, err
}

func (s *Pipeline) addRules(ctx context.Context, p spec.Pipeline, h stores.Pipeline, now time.Time) (err error) {
	if s.DeadLetters, err = h.Ledger.Snapshot().CountStreamLetters(ctx); err != nil {
		return err
	}
	state, err := h.Rules.State(ctx)
	if err != nil {
		return err
	}
	if state.Revision > 0 || state.Reconciled != nil {
		s.Live = &Version{ID: strconv.FormatInt(state.Revision, 10), State: catalog.Live, Rows: state.Rules, PublishedAt: state.ChangedAt, Key: []string{"id"}}
	}
	if s.Reconciled = state.Reconciled; s.Reconciled != nil {
		s.Live.Covers = cmp.Or(s.Reconciled.AsOf, s.Reconciled.At)
		if s.Reconciled.UnreadBlocks > 0 {
			s.Live.Covers = cmp.Or(state.Covers, s.Live.Covers)
		}
	}
	if state.Held != nil {
		s.Held = &Version{ID: state.Held.ID, State: catalog.Held, Failed: state.Held.Failed}
	}
	if h.Topic == nil {
		return nil
	}
	s.Stream = &Stream{}
	if err := s.addLedger(ctx, h.Ledger); err != nil {
		return err
	}
	return s.addTakedowns(ctx, p, h, now)
}

func (s *Pipeline) addTakedowns(ctx context.Context, p spec.Pipeline, h stores.Pipeline, now time.Time) (err error) {
	var overdue, recent *alerting.Alert
	if s.Stream.LateTakedowns, err = h.Ledger.Late(ctx); err != nil {
		return err
	}
	// One that was applied late shows for a while, or nobody would see it.
	if late := s.Stream.LateTakedowns; now.Sub(late.At) < p.Rules.Deadline {
		recent = &alerting.Alert{Name: alerting.LateTakedown, Message: late.Last, Since: late.At}
	}
	unread, err := s.unreadChange(ctx, h.Ledger, p.Rules.Deadline, now)
	if err != nil {
		return err
	}
	err = s.askKafka(ctx, h, p.Rules.Deadline, now, func(ctx context.Context, topic *consumer.Topic) (lag consumer.Lag, err error) {
		feed, err := ruleconsumer.New(p, topic, h.Rules, h.Ledger)
		if err == nil {
			lag, overdue, err = feed.Backlog(ctx, now)
		}
		return lag, err
	})
	stored := slices.ContainsFunc(s.Alerts, func(a alerting.Alert) bool { return a.Name == alerting.LateTakedown })
	if alert := cmp.Or(overdue, unread, recent); alert != nil && !stored {
		s.Alerts = append(s.Alerts, *alert)
	}
	return err
}

// unreadChange takes a message that was set aside for a takedown, until it is replayed or dropped.
// No snapshot makes up for it, since the source need not list what the topic carries.
func (s *Pipeline) unreadChange(ctx context.Context, l *ledger.Ledger, deadline time.Duration, now time.Time) (*alerting.Alert, error) {
	letters, err := l.StreamLetters(ctx, 0, 1)
	if len(letters) == 0 || now.Sub(letters[0].Arrival) < deadline {
		return nil, err
	}
	letter := letters[0]
	message := fmt.Sprintf("%s was set aside, and may be a takedown (see: feeder dlq list %s)", letter.Place, s.Name)
	return &alerting.Alert{Name: alerting.LateTakedown, Message: message, Since: letter.Arrival.Add(deadline)}, nil
}
