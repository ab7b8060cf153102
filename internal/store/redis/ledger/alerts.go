package ledger

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// AlertName names a state that needs an operator. A pipeline has at most one alert of each name.
type AlertName string

const (
	// AlertFailed fires from a failed run until a run succeeds or is held.
	AlertFailed AlertName = "failed"
	// AlertStuck takes its place where a step spent its budget.
	AlertStuck AlertName = "stuck"
	// AlertReconcile fires from a failed reconcile, or one that found differences, until one that leaves none.
	AlertReconcile AlertName = "reconcile"
	// AlertHeld fires while something waits for approval.
	AlertHeld AlertName = "held"
	// AlertStale is never stored. Readers work it out, so it shows when every worker is dead.
	AlertStale AlertName = "stale"
	// AlertDamaged is worked out likewise: the live version no longer has all its rows.
	AlertDamaged AlertName = "damaged"

	// AlertStream fires while a consumer keeps failing, and AlertGap after Kafka's retention has removed what it needed.
	AlertStream AlertName = "stream"
	AlertGap    AlertName = "gap"
	// AlertLag is worked out by readers: a message has waited too long.
	AlertLag AlertName = "consumer_lag"
	// AlertLateTakedown is stored by a bridge that cannot apply one, and worked out by readers where no bridge runs.
	AlertLateTakedown AlertName = "late_takedown"

	// The rest follow from a sync's stored state.

	// AlertSilent fires when nothing has changed for too long.
	AlertSilent AlertName = "silent"
	// AlertBreaker fires when scheduled runs have stopped, as one window fails again and again.
	AlertBreaker AlertName = "breaker"
	// AlertLate fires when rows arrive nearly too late for the overlap, or sums leave out changes that the baseline may lack.
	AlertLate AlertName = "late"

	// These are worked out by internal/ops/monitor.

	// AlertNoProgress fires while a run gets no further, and AlertOverlapping once one was skipped for another.
	AlertNoProgress  AlertName = "no_progress"
	AlertOverlapping AlertName = "overlapping"
	// AlertDeadLetters fires while they have lately grown.
	AlertDeadLetters AlertName = "dead_letters_growing"
	// AlertProbe fires while the last probe has failed.
	AlertProbe AlertName = "probe_failed"
	// AlertUnreadable fires while the other alerts cannot all be known.
	AlertUnreadable AlertName = "unreadable"
	// AlertRestored fires while a store is behind what the ledger remembers of it.
	AlertRestored AlertName = "restored"
	// AlertUnconfirmed fires while a live version has no run left to confirm it.
	AlertUnconfirmed AlertName = "unconfirmed"
	// AlertEvicting fires while a Redis that the pipeline uses may evict its keys.
	AlertEvicting AlertName = "evicting"
	// AlertSchedule fires while Temporal lacks a schedule that the config has.
	AlertSchedule AlertName = "schedule_missing"
	// AlertConfig fires while a worker runs another config for the pipeline.
	AlertConfig AlertName = "config_differs"
	// AlertScene fires while a scene cannot rank with the pipeline's live version.
	AlertScene AlertName = "cannot_rank"
)

// AlertNames lists them all.
func AlertNames() []AlertName {
	return []AlertName{
		AlertFailed, AlertStuck, AlertHeld, AlertStale, AlertNoProgress, AlertOverlapping, AlertSilent, AlertDeadLetters, AlertLag,
		AlertLateTakedown, AlertProbe, AlertUnreadable, AlertDamaged, AlertReconcile, AlertStream, AlertGap, AlertBreaker, AlertLate,
		AlertRestored, AlertUnconfirmed, AlertEvicting, AlertSchedule, AlertConfig, AlertScene,
	}
}

// Severity is how urgent an alert is.
type Severity string

// The severities.
const (
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

// Severity is Warning where readers are still served as they should be.
func (n AlertName) Severity() Severity {
	if slices.Contains([]AlertName{AlertHeld, AlertReconcile, AlertSilent, AlertLate, AlertLag, AlertOverlapping, AlertDeadLetters}, n) {
		return Warning
	}
	return Critical
}

// Alert is a firing alert.
type Alert struct {
	Name    AlertName `json:"name"`
	Message string    `json:"message"`
	// Since is when it began to fire. Raising it again does not change that.
	Since time.Time `json:"since"`
	// Workflow and Run find the run that it is about, if there is one.
	Workflow string `json:"workflow_id,omitempty"`
	Run      string `json:"run_id,omitempty"`
	// Realtime says that it is about the pipeline's events, and not its baseline.
	Realtime bool `json:"realtime,omitempty"`
}

var raiseAlert = redis.NewScript(evenWhenFull + `
local alert, firing = cjson.decode(ARGV[2]), redis.call('HGET', KEYS[1], ARGV[1])
if firing then alert.since = cjson.decode(firing).since end
redis.call('HSET', KEYS[1], ARGV[1], cjson.encode(alert))
return 0`)

// Raise makes an alert fire, even when Redis is full.
func (l *Ledger) Raise(ctx context.Context, alert Alert) error {
	return failed("raise an alert", raiseAlert.Run(ctx, l.client, []string{l.key("alerts")}, string(alert.Name), document[Alert]{alert}).Err())
}

// Clear ends an alert, if it fires.
func (l *Ledger) Clear(ctx context.Context, name AlertName) error {
	return failed("clear an alert", l.client.HDel(ctx, l.key("alerts"), string(name)).Err())
}

// ClearBefore ends an alert if it began to fire before t.
func (l *Ledger) ClearBefore(ctx context.Context, name AlertName, t time.Time) error {
	alerts, err := l.Alerts(ctx)
	if slices.ContainsFunc(alerts, func(a Alert) bool { return a.Name == name && a.Since.Before(t) }) {
		return l.Clear(ctx, name)
	}
	return err
}

// Alerts returns the firing alerts by name.
func (l *Ledger) Alerts(ctx context.Context) ([]Alert, error) {
	documents, err := l.client.HVals(ctx, l.key("alerts")).Result()
	if err != nil {
		return nil, failed("read the alerts", err)
	}
	alerts, err := decodeAll[Alert](documents)
	slices.SortFunc(alerts, func(a, b Alert) int { return strings.Compare(string(a.Name), string(b.Name)) })
	return alerts, err
}
