package monitor

import (
	"cmp"
	"context"
	"time"

	"feeder/internal/kafka/consumer"
	"feeder/internal/ops/engine"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

const (
	probeTimeout = 10 * time.Second
	// secondTryAfter lets a switch, or a blip, pass.
	secondTryAfter = 5 * time.Second
)

func (w Watcher) probeAll(ctx context.Context, lease *leaderLease) {
	if mine, err := lease.claim(ctx); !mine || err != nil {
		return
	}
	names := w.Site.Config.Names()
	sideBySide(len(names), func(i int) {
		if err := w.probe(ctx, names[i]); err != nil && ctx.Err() == nil {
			w.Log.Warn("the probe was not recorded", "pipeline", names[i], "error", err)
		}
	})
}

// probe records how a read went. Its error is that of the recording.
func (w Watcher) probe(ctx context.Context, name string) error {
	p, err := w.Site.Config.Outline(name)
	if err != nil {
		return err
	}
	h, err := w.Site.Stores.Of(ctx, p)
	if err != nil {
		return err
	}
	keys, failure := w.read(ctx, p, h)
	if failure != nil && consumer.Pause(ctx, min(secondTryAfter, w.Site.Config.Monitor().ProbeEvery)) {
		keys, failure = w.read(ctx, p, h)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	probe := ledger.Probe{At: time.Now().UTC(), OK: failure == nil, Keys: keys}
	if failure != nil {
		last, err := h.Ledger.Probe(ctx)
		if err != nil {
			return err
		}
		probe.Error, probe.Since = failure.Error(), cmp.Or(cmp.Or(last, &ledger.Probe{}).Since, probe.At)
		probe.NothingLive = engine.IsNothingLive(failure)
		if probe.NothingLive {
			probe.Error = "nothing has been published (see: feeder run " + name + ")"
		}
	}
	return h.Ledger.SaveProbe(ctx, probe)
}

// read gets real keys with the readers that serving uses, and returns how many.
func (w Watcher) read(ctx context.Context, p spec.Pipeline, h stores.Pipeline) (keys int, _ error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return engine.New(p, h).Probe(ctx, w.Serving)
}
