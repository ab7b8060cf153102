package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"feeder/internal/featureapi"
	"feeder/internal/kafka/consumer"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/run/checks"
	"feeder/internal/run/dataset"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

const (
	probeKeys    = 8
	probeTimeout = 10 * time.Second
	// secondTryAfter lets a switch, or a blip, pass.
	secondTryAfter = 5 * time.Second
)

func (w Watcher) probeAll(ctx context.Context, d *duty) {
	if mine, err := d.claim(ctx); !mine || err != nil {
		return
	}
	var probes errgroup.Group
	probes.SetLimit(atOnce)
	for _, name := range w.Site.Config.Names() {
		probes.Go(func() error {
			if err := w.probe(ctx, name); err != nil && ctx.Err() == nil {
				w.Log.Warn("the probe was not recorded", "pipeline", name, "error", err)
			}
			return nil
		})
	}
	_ = probes.Wait() // each logs its own error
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
		if probe.NothingLive = errors.Is(failure, dataset.ErrNothingLive) || errors.Is(failure, docstore.ErrNothingLive); probe.NothingLive {
			probe.Error = "nothing has been published (see: feeder run " + name + ")"
		}
	}
	return h.Ledger.SaveProbe(ctx, probe)
}

// read gets real keys with the readers that serving uses, and returns how many.
func (w Watcher) read(ctx context.Context, p spec.Pipeline, h stores.Pipeline) (keys int, _ error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	switch p.Kind {
	case spec.Tags:
		return readIndex(ctx, h.Index)
	case spec.Rules:
		seen, err := h.Rules.Probe(ctx)
		if err == nil && seen.Revision == 0 && !seen.Reconciled {
			err = dataset.ErrNothingLive
		}
		return 0, err
	default:
		return w.readVersion(ctx, p, h)
	}
}

func (w Watcher) readVersion(ctx context.Context, p spec.Pipeline, h stores.Pipeline) (int, error) {
	live, err := h.Versions.Live(ctx)
	if err != nil {
		return 0, err
	}
	probes := live.Review.Profile.Probes
	probes = probes[:min(len(probes), probeKeys)]
	keys := checks.Keys(probes)
	if err := dataset.Verify(ctx, h.Versions, live, probes); err != nil {
		return 0, err
	}
	if h.Vectors != nil {
		return len(keys), h.Vectors.Searchable(ctx, live)
	}
	if _, err := featureapi.Answer(ctx, p, h.Versions, keys); err != nil || w.Serving == nil {
		return len(keys), err
	}
	if err := w.Serving.Expect(ctx, p.Name, live.ID, keys); err != nil {
		return 0, fmt.Errorf("%s: %w", w.Serving.URL, err)
	}
	return len(keys), nil
}

func readIndex(ctx context.Context, index docstore.Store) (int, error) {
	pin, err := index.Pin(ctx)
	if err != nil {
		return 0, err
	}
	keys, err := index.Some(ctx, pin, probeKeys)
	if err != nil || len(keys) == 0 {
		return 0, err
	}
	_, entities, err := index.Get(ctx, keys)
	// A sync may have deleted some meanwhile.
	if err == nil && !slices.ContainsFunc(entities, func(e docstore.Entity) bool { return e.Found }) {
		err = fmt.Errorf("a search finds key %q, but a read does not", keys[0])
	}
	return len(keys), err
}
