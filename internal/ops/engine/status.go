package engine

import (
	"context"
	"fmt"
	"time"

	"feeder/internal/fault"
	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
	"feeder/internal/run/receipt"
	"feeder/internal/store/redis/ledger"
)

// A report is a status while it is gathered.
type report struct {
	status.Pipeline
	pipeline
	now time.Time
}

// gather reads the part of a status that all engines share, and has addOwn read the rest.
func (p pipeline) gather(ctx context.Context, now time.Time, addOwn func(context.Context, *report) error) (status.Pipeline, error) {
	r := &report{Pipeline: status.Unknown(p.spec), pipeline: p, now: now}
	err := r.addRuns(ctx)
	if err == nil {
		err = addOwn(ctx, r)
	}
	if err == nil {
		err = r.checkEviction(ctx)
	}
	if r.Live != nil {
		r.checkFreshness()
	} else if err == nil && p.spec.Freshness > 0 {
		r.alert(alerting.Stale, now, "nothing is live, and the limit is %s (see: feeder run %s)", p.spec.Freshness, r.Name)
	}
	return r.Pipeline, err
}

func (r *report) alert(name alerting.Name, since time.Time, format string, args ...any) {
	r.Alerts = append(r.Alerts, alerting.Alert{Name: name, Message: fmt.Sprintf(format, args...), Since: since})
}

func (r *report) damaged(how string) {
	r.alert(alerting.Damaged, r.now, "%s (see: feeder run %s)", how, r.Name)
}

func (r *report) addRuns(ctx context.Context) (err error) {
	l := r.stores.Ledger
	if r.Alerts, err = l.Alerts(ctx); err != nil {
		return err
	}
	if r.LastRun, err = lastRun(ctx, l); err != nil {
		return err
	}
	latest, err := l.Latest(ctx)
	r.Times = latest.Delays
	return err
}

func lastRun(ctx context.Context, l *ledger.Ledger) (*receipt.Receipt, error) {
	receipts, err := l.Receipts(ctx, 1)
	if len(receipts) == 0 {
		return nil, err
	}
	return &receipts[0], err
}

// checkEviction alerts for a Redis that may lose what was published.
func (r *report) checkEviction(ctx context.Context) error {
	err := r.stores.RefuseEviction(ctx)
	if fault.KindOf(err) != fault.Refused {
		return err
	}
	r.alert(alerting.Evicting, r.now, "%v", err)
	return nil
}

func (r *report) checkFreshness() {
	covers, limit := r.Live.Covers, r.spec.Freshness
	if covers.IsZero() {
		if limit > 0 {
			r.alert(alerting.Stale, r.Live.PublishedAt, "freshness is set, but nothing says what time the data covers; set covers")
		}
		return
	}
	age := max(r.now.Sub(covers), 0).Truncate(time.Second)
	r.FreshnessSeconds = new(int64(age.Seconds()))
	if limit > 0 && age > limit {
		r.alert(alerting.Stale, covers.Add(limit), "the live data is %s old, and the limit is %s", age, limit)
	}
}
