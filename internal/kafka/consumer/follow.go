package consumer

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"

	"feeder/internal/fault"
	"feeder/internal/run/alerting"
)

const (
	firstPause = 100 * time.Millisecond
	lastPause  = 5 * time.Second
	// steady is how long a consumer must have run to count as working, and how long it may fail before that alerts.
	steady = 10 * time.Second
	// ledgerTimeout keeps a ledger that is down from holding up what it only reports on.
	ledgerTimeout = time.Second
)

var (
	// ErrRestart asks to read on from the stored offsets, which are no longer where the consumer is.
	ErrRestart = errors.New("the stored offsets have changed")
	// ErrNotYet asks to be tried again without an alert.
	ErrNotYet = errors.New("waiting")
)

// Follow calls consume until ctx ends. While it keeps failing, or once it fails for good reason, an alert says why.
func (t *Topic) Follow(ctx context.Context, l Ledger, log *slog.Logger, consume func(context.Context) error) {
	var (
		failingSince time.Time
		last         string
	)
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		worked, err := t.attend(ctx, l, consume)
		if worked || failingSince.IsZero() {
			failingSince, pause, last = time.Now(), firstPause, ""
		}
		if ctx.Err() != nil {
			return
		}
		expected := errors.Is(err, ErrRestart) || errors.Is(err, ErrNotYet)
		if err.Error() != last {
			last = err.Error()
			log.Warn("not consuming", "reason", last)
		}
		if expected {
			failingSince, pause = time.Now(), min(pause, time.Second)
		} else if fault.KindOf(err) != "" || time.Since(failingSince) > steady {
			alert := alerting.Alert{Name: alerting.Stream, Message: last, Since: failingSince.UTC()}
			Note(ctx, func(ctx context.Context) error { return l.Raise(ctx, alert) })
		}
		if !Pause(ctx, pause) {
			return
		}
	}
}

// attend runs consume, and meanwhile asks Kafka now and then: a consumer that hangs looks just like one that is idle.
func (t *Topic) attend(ctx context.Context, l Ledger, consume func(context.Context) error) (worked bool, _ error) {
	ended := make(chan error, 1)
	go func() { ended <- consume(ctx) }()
	for {
		select {
		case err := <-ended:
			return worked, err
		case <-time.After(steady):
		}
		asking, cancel := context.WithTimeout(ctx, steady/2)
		_, err := t.Client.Extents(asking, t.Name)
		cancel()
		worked = worked || err == nil
		if err == nil {
			Note(ctx, func(ctx context.Context) error { return l.Clear(ctx, alerting.Stream) })
		} else if ctx.Err() == nil {
			alert := alerting.Alert{Name: alerting.Stream, Message: "Kafka does not answer: " + err.Error(), Since: time.Now().UTC()}
			Note(ctx, func(ctx context.Context) error { return l.Raise(ctx, alert) })
		}
	}
}

// Note makes a write to the ledger that nothing depends on, and waits only briefly for it.
func Note(ctx context.Context, write func(context.Context) error) {
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	_ = write(ctx)
}

// Pause returns false if ctx ended first.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Persist repeats try through a short outage, since giving up costs the whole group a rebalance.
func Persist(ctx context.Context, try func() error) error {
	pauses := &backoff.ExponentialBackOff{InitialInterval: firstPause, Multiplier: 2, MaxInterval: time.Second}
	_, err := backoff.Retry(ctx, func() (none struct{}, err error) {
		err = try()
		if EndsStay(err) {
			err = backoff.Permanent(err)
		}
		return none, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(steady/2+pauses.MaxInterval))
	return err
}

// EndsStay reports whether a consumer that meets the error must leave its group, since no retry in place can mend it.
func EndsStay(err error) bool {
	return fault.KindOf(err) != "" || errors.Is(err, ErrRestart) || errors.Is(err, ErrNotYet)
}

// watchEvery is how often a consumer is checked against its store. An idle one would otherwise never notice that it is wiped.
const watchEvery = 2 * time.Second

// Watched runs consume, and ends it with ErrRestart once stale says so.
func Watched(ctx context.Context, consume func(context.Context) error, stale func(context.Context) bool) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		for Pause(ctx, watchEvery) {
			if stale(ctx) {
				stop(ErrRestart)
			}
		}
	}()
	err := consume(ctx)
	if ctx.Err() == nil {
		return err
	}
	return context.Cause(ctx)
}
