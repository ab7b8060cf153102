package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"feeder/internal/kafka/consumer"
	"feeder/internal/kind/features"
	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
	"feeder/internal/run/catalog"
)

// maxEventLag is how long an event may wait in Kafka before that alerts.
const maxEventLag = 5 * time.Minute

// addEvents adds the real-time part of a features pipeline.
func (r *report) addEvents(ctx context.Context) error {
	l := r.stores.Ledger.Realtime()
	alerts, err := l.Alerts(ctx)
	if err != nil {
		return err
	}
	for _, alert := range alerts {
		r.addEventsAlert(alert)
	}
	r.Stream = &status.Stream{}
	if r.Stream.LastRun, err = lastRun(ctx, l); err != nil {
		return err
	}
	// A consumer counts a batch before it moves its offset, so counts that are read second are never behind the offsets.
	return cmp.Or(r.addProgress(ctx), r.addTotals(ctx, l))
}

func (r *report) addEventsAlert(alert alerting.Alert) {
	alert.Message, alert.Realtime = "realtime: "+alert.Message, true
	r.Alerts = append(r.Alerts, alert)
}

func (r *report) addProgress(ctx context.Context) error {
	c, err := r.stores.Features.Catalog(ctx)
	if err != nil {
		return err
	}
	progress, err := r.stores.Features.Progress(ctx)
	if err != nil {
		return err
	}
	r.Stream.Watermark, r.Stream.Horizon = features.Watermark(progress), c.Increments.Horizon
	live := c.Newest(catalog.Live)
	if live == nil || live.Realtime == nil {
		return nil
	}
	since, limit := cmp.Or(r.Stream.Watermark, live.PublishedAt), r.spec.Realtime.Freshness
	if silence := r.now.Sub(since); limit > 0 && silence > limit {
		message := fmt.Sprintf("no event is dated within the last %s, and the limit is %s", silence.Truncate(time.Second), limit)
		r.addEventsAlert(alerting.Alert{Name: alerting.Silent, Message: message, Since: since.Add(limit)})
	}
	if err := r.addLateEvents(ctx, live); err != nil || r.stores.Topic == nil {
		return err
	}
	offsets := map[string]int64{}
	for part, at := range progress {
		offsets[part] = at.Offset
	}
	return r.addLag(ctx, maxEventLag, func(ctx context.Context, topic *consumer.Topic) (consumer.Lag, error) {
		return topic.Lag(ctx, offsets, 1, nil)
	})
}

// addLateEvents alerts for changes to old rows, since those that a switch has made late have no dead letter.
func (r *report) addLateEvents(ctx context.Context, live *catalog.Version) error {
	boundary := live.Realtime
	if !boundary.HasSums() {
		return nil
	}
	var changes int64
	counts, err := r.stores.Features.CountEvents(ctx)
	for _, count := range counts {
		if !boundary.Late(count.Bucket) || boundary.Adds(count.Bucket) {
			continue
		}
		r.Stream.LateDropped += count.Events
		if count.Bucket.Amends {
			changes += count.Events
		}
	}
	if changes > 0 {
		message := fmt.Sprintf("the sums leave out %s to rows from before the cut, which the batch job may not have seen; %s",
			english.Plural(int(changes), "change", ""), catalog.StateArrivedUntil)
		r.addEventsAlert(alerting.Alert{Name: alerting.Late, Message: message, Since: live.PublishedAt})
	}
	return err
}
