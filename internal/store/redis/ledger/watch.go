package ledger

import (
	"context"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/run/receipt"
	"feeder/internal/store/redis/rediskey"
)

// Latest outlasts the receipts, so that a hundred runs with nothing to do hide no publish.
type Latest struct {
	// Delays has each of the latest run that had it.
	receipt.Delays
	// Applied is the seconds from the newest event of a topic's last batch until the target had it.
	Applied *float64
	// Started has, for each action, when the last run that has ended began.
	Started map[receipt.Action]time.Time
}

const startedField = "started:"

func (l *Latest) delays() map[string]**float64 {
	return map[string]**float64{"sync": &l.Sync, "publish": &l.Publish, "end_to_end": &l.EndToEnd, "applied": &l.Applied}
}

func latestFields(r receipt.Receipt) []any {
	latest := Latest{Delays: r.Delays()}
	if r.Action != receipt.Run && r.Action != receipt.Realtime {
		latest.Sync = nil // an operator's action is no sync
	}
	fields := []any{startedField + string(r.Action), r.Times.Start}
	for field, seconds := range latest.delays() {
		if *seconds != nil {
			fields = append(fields, field, **seconds)
		}
	}
	return fields
}

// NoteApplied records the delay of an event from a topic.
func (l *Ledger) NoteApplied(ctx context.Context, event, applied time.Time) error {
	return failed("note a delay", l.client.HSet(ctx, l.key("latest"), "applied", max(0, applied.Sub(event).Seconds())).Err())
}

// Latest returns what AddReceipt and NoteApplied have left.
func (l *Ledger) Latest(ctx context.Context) (Latest, error) {
	stored, err := l.client.HGetAll(ctx, l.key("latest")).Result()
	latest := Latest{Started: map[receipt.Action]time.Time{}}
	for field, target := range latest.delays() {
		if seconds, err := strconv.ParseFloat(stored[field], 64); err == nil {
			*target = &seconds
		}
	}
	for field, text := range stored {
		if action, ok := strings.CutPrefix(field, startedField); ok {
			latest.Started[receipt.Action(action)], _ = time.Parse(time.RFC3339Nano, text) // one that is damaged is as if missing
		}
	}
	return latest, failed("read the latest times", err)
}

// Probe is how a read of real keys through the serving path went.
type Probe struct {
	At    time.Time `json:"at"`
	OK    bool      `json:"ok"`
	Error string    `json:"error,omitempty"`
	// NothingLive says that it failed as nothing had been published.
	NothingLive bool `json:"nothing_live,omitempty"`
	// Keys is how many it read, and Since when probes began to fail.
	Keys  int       `json:"keys"`
	Since time.Time `json:"failing_since,omitzero"`
}

// Sample is a count, and when it was first seen to have that value.
type Sample struct {
	At    time.Time `json:"at"`
	Value int64     `json:"value"`
}

// Counts has the recent past of some counts by their names, oldest first.
type Counts map[string][]Sample

var setEvenWhenFull = redis.NewScript(evenWhenFull + `
return redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])`)

// SaveProbe replaces the last probe.
func (l *Ledger) SaveProbe(ctx context.Context, p Probe) error {
	return failed("save the probe", setEvenWhenFull.Run(ctx, l.client, []string{l.key("watch")}, "probe", document{p}).Err())
}

// Probe returns the last probe, or nil.
func (l *Ledger) Probe(ctx context.Context) (*Probe, error) { return watched[*Probe](ctx, l, "probe") }

// SaveCounts replaces them.
func (l *Ledger) SaveCounts(ctx context.Context, c Counts) error {
	return failed("save the counts", setEvenWhenFull.Run(ctx, l.client, []string{l.key("watch")}, "counts", document{c}).Err())
}

// Counts returns what SaveCounts stored.
func (l *Ledger) Counts(ctx context.Context) (Counts, error) {
	return watched[Counts](ctx, l, "counts")
}

func watched[T any](ctx context.Context, l *Ledger, field string) (T, error) {
	return readOne[T]("read the "+field, l.client.HGet(ctx, l.key("watch"), field), nil)
}

// LeaderLease returns the ledger of a job that one of a site's monitors does for all.
// It has a lease, and for a receiver what that was told.
func (l *Ledger) LeaderLease(name string) *Ledger {
	return &Ledger{client: l.client, site: l.site, prefix: rediskey.Join(l.site, "monitor") + ":{" + url.QueryEscape(name) + "}"}
}

// SaveTold records, in a leader lease's ledger, that its receiver has heard of an alert.
func SaveTold[T any](ctx context.Context, l *Ledger, subject string, notice T) error {
	return failed("record an alert", setEvenWhenFull.Run(ctx, l.client, []string{l.key("told")}, subject, document{notice}).Err())
}

// ForgetTold records that the receiver has heard of an alert's end.
func (l *Ledger) ForgetTold(ctx context.Context, subject string) error {
	return failed("record an alert's end", l.client.HDel(ctx, l.key("told"), subject).Err())
}

// Told returns the alerts that the receiver knows to be firing.
func Told[T any](ctx context.Context, l *Ledger) ([]T, error) {
	return readAll[T]("read the alerts that were sent", l.client.HVals(ctx, l.key("told")))
}

// SaveProject records the path of the config that works on the pipeline from a machine.
func (l *Ledger) SaveProject(ctx context.Context, host, path string) error {
	err := setEvenWhenFull.Run(ctx, l.client, []string{l.key("watch")}, "project:"+host, document{path}).Err()
	return failed("record the project", err)
}

// Project returns what SaveProject stored for a machine, or "".
func (l *Ledger) Project(ctx context.Context, host string) (path string, _ error) {
	return watched[string](ctx, l, "project:"+host)
}

// SaveApplied records that Temporal has been given the pipeline's schedules and resident workflow.
func (l *Ledger) SaveApplied(ctx context.Context) error {
	return failed("record the schedules", setEvenWhenFull.Run(ctx, l.client, []string{l.key("watch")}, "applied", document{true}).Err())
}

// Applied reports whether SaveApplied has been called.
func (l *Ledger) Applied(ctx context.Context) (bool, error) { return watched[bool](ctx, l, "applied") }
