package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"feeder/internal/featureapi"
	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/dataset"
)

const (
	// countTimeout keeps status from waiting long for a collection that was found unloaded, and goes on loading.
	countTimeout = 30 * time.Second
	probeKeys    = 8
)

// A versionsEngine reads features, vectors or lists, which are published as whole versions.
type versionsEngine struct{ pipeline }

func (e versionsEngine) Catalog(ctx context.Context) (catalog.Catalog, error) {
	return e.stores.Versions.Catalog(ctx)
}

func (e versionsEngine) Ping(ctx context.Context) error {
	_, err := e.Catalog(ctx)
	if err == nil && e.stores.Vectors != nil {
		_, err = e.stores.Vectors.Exposed(ctx)
	}
	return err
}

func (e versionsEngine) Get(ctx context.Context, keys []string) ([]Entity, error) {
	read, err := featureapi.Answer(ctx, e.spec, e.stores.Versions, keys)
	if err != nil {
		return nil, err
	}
	entities := make([]Entity, len(read.Results))
	for i, r := range read.Results {
		entities[i] = Entity{Key: r.Key, Found: r.Found, Version: read.Version, Value: r.Value, Refused: r.Refused, Watermark: read.Watermark}
	}
	return entities, nil
}

func (e versionsEngine) Probe(ctx context.Context, serving *featureapi.Client) (int, error) {
	store := e.stores.Versions
	live, err := store.Live(ctx)
	if err != nil {
		return 0, err
	}
	probes := live.Review.Profile.Probes
	probes = probes[:min(len(probes), probeKeys)]
	keys := checks.Keys(probes)
	if err := dataset.Verify(ctx, store, live, probes); err != nil {
		return 0, err
	}
	if e.stores.Vectors != nil {
		return len(keys), e.stores.Vectors.Searchable(ctx, live)
	}
	if _, err := featureapi.Answer(ctx, e.spec, store, keys); err != nil || serving == nil {
		return len(keys), err
	}
	if err := serving.Expect(ctx, e.spec.Name, live.ID, keys); err != nil {
		return 0, fmt.Errorf("%s: %w", serving.URL, err)
	}
	return len(keys), nil
}

func (e versionsEngine) DeadLetters(ctx context.Context, version string) (DeadLetters, error) {
	c, err := e.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	v := cmp.Or(latestLoad(&c), &catalog.Version{})
	if version != "" {
		v = c.Find(version)
	}
	if v == nil {
		return nil, fmt.Errorf("there is no version %s (see: feeder versions %s)", version, e.spec.Name)
	}
	letters := DeadLetters{loadQueue{e.stores.Ledger.Load(v.ID), v}}
	if e.spec.Realtime.IsSet() && version == "" {
		letters = append(letters, streamQueue{e.stores.Ledger.Realtime()})
	}
	return letters, nil
}

// latestLoad returns the version whose dead letters matter now: the held one, or else the live one.
func latestLoad(c *catalog.Catalog) *catalog.Version {
	return cmp.Or(c.Newest(catalog.Held), c.Newest(catalog.Live))
}

func (e versionsEngine) Status(ctx context.Context, now time.Time) (status.Pipeline, error) {
	return e.gather(ctx, now, func(ctx context.Context, r *report) error {
		err := r.addVersions(ctx)
		if err == nil && e.spec.Realtime.IsSet() {
			err = r.addEvents(ctx)
		}
		if err != nil {
			return err
		}
		return r.checkLostVersion(ctx)
	})
}

func (r *report) addVersions(ctx context.Context) error {
	c, err := r.stores.Versions.Catalog(ctx)
	if err != nil {
		return err
	}
	live := c.Newest(catalog.Live)
	r.Paused, r.Live = c.Paused, status.Describe(live)
	r.Held, r.Loading = status.Describe(c.Newest(catalog.Held)), status.Describe(c.Newest(catalog.Loading))
	if v := latestLoad(&c); v != nil {
		r.DeadLetters, err = r.stores.Ledger.Load(v.ID).CountDeadLetters(ctx)
	}
	switch {
	case err != nil:
	case r.stores.Vectors != nil:
		err = r.checkCollection(ctx, live)
	case live != nil:
		ctx, cancel := context.WithTimeout(ctx, countTimeout)
		defer cancel()
		_, err = r.checkRows(ctx, live)
	}
	return err
}

// checkRows alerts if the target has lost rows of the live version.
func (r *report) checkRows(ctx context.Context, live *catalog.Version) (intact bool, _ error) {
	count, err := r.stores.Versions.Count(ctx, live.ID)
	if errors.Is(err, dataset.ErrVersionGone) || err == nil && count.Rows != live.Review.Keys {
		r.damaged("the target has lost rows of the live version")
		return false, nil
	}
	return err == nil, err
}

// checkCollection alerts unless the alias of a vectors pipeline serves all of the live version, which may be nil.
func (r *report) checkCollection(ctx context.Context, live *catalog.Version) (err error) {
	store := r.stores.Vectors
	r.AliasServes, err = store.Stray(ctx)
	if r.AliasServes != "" {
		r.damaged("the alias serves " + r.AliasServes + ", which the catalog in Redis does not know: it was lost, or has gone back in time")
		return nil
	}
	if err != nil || live == nil {
		return err
	}
	r.Live.Alias, r.Live.Collection = store.Alias(), store.CollectionName(live.ID)
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	if intact, err := r.checkRows(ctx, live); !intact {
		return err
	}
	r.AliasServes, err = store.Served(ctx, live)
	if err == nil && r.AliasServes != r.Live.Collection {
		r.damaged("the alias serves " + cmp.Or(r.AliasServes, "nothing") + ", not the live collection")
	}
	return err
}

// checkLostVersion alerts if the store is behind what the ledger remembers.
func (r *report) checkLostVersion(ctx context.Context) error {
	standing, err := r.stores.Standing(ctx)
	if err == nil && standing.Lost != nil {
		const format = "Redis was restored or wiped: expected %s, found %s (see: feeder run %s, then feeder approve %[3]s)"
		r.alert(alerting.Restored, r.now, format, standing.Expected(), standing.Found(), r.Name)
	}
	return err
}
