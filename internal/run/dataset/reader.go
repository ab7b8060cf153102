package dataset

import (
	"context"
	"errors"
	"fmt"

	"feeder/internal/fault"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
)

// maxPins bounds how often one read starts over because its version went away.
const maxPins = 4

// Pin calls read with the live version, and again with the next if read fails with ErrVersionGone.
func Pin(ctx context.Context, view View, read func(*catalog.Version) error) error {
	var gone string
	for range maxPins {
		version, err := view.Live(ctx)
		if err != nil {
			return err
		}
		if err := read(version); !errors.Is(err, ErrVersionGone) {
			return err
		}
		gone = version.ID
	}
	return fmt.Errorf("read live version %s: %w", gone, ErrVersionGone)
}

// Result is the answer to one read. All of it comes from one version.
type Result struct {
	Version  *catalog.Version
	Entities []Entity
}

// Get reads keys from the live version. It is the only way in which serving,
// `feeder get` and a run's confirmation read, so they cannot disagree.
func Get(ctx context.Context, view View, keys []string) (result Result, err error) {
	err = Pin(ctx, view, func(v *catalog.Version) (err error) {
		result.Version = v
		result.Entities, err = view.Read(ctx, v.ID, keys)
		return err
	})
	return result, err
}

// Verify reads the probes' keys from v, and fails as Match does.
func Verify(ctx context.Context, view View, v *catalog.Version, probes []checks.Probe) error {
	entities, err := view.Read(ctx, v.ID, checks.Keys(probes))
	if err != nil {
		return err
	}
	return Match(v, probes, entities)
}

// Match fails with fault.Corrupt unless each probe's entity is as it was written.
func Match(v *catalog.Version, probes []checks.Probe, entities []Entity) error {
	for i, probe := range probes {
		if !entities[i].Found || checks.Digest(v.StoredSchema(), entities[i].Values) != probe.Digest {
			return fault.Corrupt.Errorf("key %q of version %s is no longer as it was written", probe.Key, v.ID)
		}
	}
	return nil
}
