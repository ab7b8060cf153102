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
	err := raiseAlert.Run(ctx, l.client, []string{l.key("alerts")}, string(alert.Name), document{alert}).Err()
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
	alerts, err := readAll[alerting.Alert]("read the alerts", l.client.HVals(ctx, l.key("alerts")))
	slices.SortFunc(alerts, func(a, b alerting.Alert) int { return strings.Compare(string(a.Name), string(b.Name)) })
	return alerts, err
}

var keepLatestGap = redis.NewScript(evenWhenFull + `
if tonumber(ARGV[1]) >= (tonumber(redis.call('HGET', KEYS[1], 'at')) or -math.huge) then
  redis.call('HSET', KEYS[1], 'at', ARGV[1], 'alert', ARGV[2])
end
return 0`)

// RaiseGap alerts that events from before a time may be missing. The latest such time is remembered for ReviewGap.
func (l *Ledger) RaiseGap(ctx context.Context, message string, until time.Time) error {
	alert := alerting.Alert{Name: alerting.Gap, Message: message, Since: until}
	if err := keepLatestGap.Run(ctx, l.client, []string{l.key("gap")}, until.UnixMicro(), document{alert}).Err(); err != nil {
		return failed("note a gap", err)
	}
	return l.Raise(ctx, alert)
}

// ReviewGap has the alert fire for as long as the live baseline does not cover the latest gap,
// and again after a rollback to one that does not.
func (l *Ledger) ReviewGap(ctx context.Context, covers time.Time) error {
	alert, err := readOne[*alerting.Alert]("read the latest gap", l.client.HGet(ctx, l.key("gap"), "alert"), nil)
	if err != nil {
		return err
	}
	if alert == nil || alert.Since.Before(covers) {
		return l.ClearBefore(ctx, alerting.Gap, covers)
	}
	return l.Raise(ctx, *alert)
}
