package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/run/alerting"
)

var keepLatestGap = redis.NewScript(evenWhenFull + `
if tonumber(ARGV[1]) >= (tonumber(redis.call('HGET', KEYS[1], 'at')) or -math.huge) then
  redis.call('HSET', KEYS[1], 'at', ARGV[1], 'alert', ARGV[2])
end
return 0`)

// RaiseGap alerts that events from before a time may be missing. The latest such time is remembered for ReviewGap.
func (l *Ledger) RaiseGap(ctx context.Context, message string, until time.Time) error {
	alert := alerting.Alert{Name: alerting.Gap, Message: message, Since: until}
	if err := keepLatestGap.Run(ctx, l.client, []string{l.key("gap")}, until.UnixMicro(), document[alerting.Alert]{alert}).Err(); err != nil {
		return failed("note a gap", err)
	}
	return l.Raise(ctx, alert)
}

// ReviewGap has the alert fire for as long as the live baseline does not cover the latest gap,
// and again after a rollback to one that does not.
func (l *Ledger) ReviewGap(ctx context.Context, covers time.Time) error {
	stored, err := l.client.HGet(ctx, l.key("gap"), "alert").Result()
	if errors.Is(err, redis.Nil) {
		return l.ClearBefore(ctx, alerting.Gap, covers)
	} else if err != nil {
		return failed("read the latest gap", err)
	}
	alerts, err := decodeAll[alerting.Alert]([]string{stored})
	if err != nil {
		return err
	}
	if alerts[0].Since.Before(covers) {
		return l.ClearBefore(ctx, alerting.Gap, covers)
	}
	return l.Raise(ctx, alerts[0])
}
