package ledger

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/run/alerting"
)

var raiseAlert = redis.NewScript(evenWhenFull + `
local alert, firing = cjson.decode(ARGV[2]), redis.call('HGET', KEYS[1], ARGV[1])
if firing then alert.since = cjson.decode(firing).since end
redis.call('HSET', KEYS[1], ARGV[1], cjson.encode(alert))
return 0`)

// Raise makes an alert fire, even when Redis is full.
func (l *Ledger) Raise(ctx context.Context, alert alerting.Alert) error {
	err := raiseAlert.Run(ctx, l.client, []string{l.key("alerts")}, string(alert.Name), document[alerting.Alert]{alert}).Err()
	return failed("raise an alert", err)
}

// Clear ends an alert, if it fires.
func (l *Ledger) Clear(ctx context.Context, name alerting.Name) error {
	return failed("clear an alert", l.client.HDel(ctx, l.key("alerts"), string(name)).Err())
}

// ClearBefore ends an alert if it began to fire before t.
func (l *Ledger) ClearBefore(ctx context.Context, name alerting.Name, t time.Time) error {
	alerts, err := l.Alerts(ctx)
	if slices.ContainsFunc(alerts, func(a alerting.Alert) bool { return a.Name == name && a.Since.Before(t) }) {
		return l.Clear(ctx, name)
	}
	return err
}

// Alerts returns the firing alerts by name.
func (l *Ledger) Alerts(ctx context.Context) ([]alerting.Alert, error) {
	documents, err := l.client.HVals(ctx, l.key("alerts")).Result()
	if err != nil {
		return nil, failed("read the alerts", err)
	}
	alerts, err := decodeAll[alerting.Alert](documents)
	slices.SortFunc(alerts, func(a, b alerting.Alert) int { return strings.Compare(string(a.Name), string(b.Name)) })
	return alerts, err
}
