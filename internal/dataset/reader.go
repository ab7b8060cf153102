package dataset

import (
	"context"
	"errors"
	"fmt"

	"feeder/internal/catalog"
)

// maxPins bounds how often one read starts over because its version went away.
const maxPins = 4

// Result is the answer to one read. All of it comes from one version.
type Result struct {
	Version  *catalog.Version
	Entities []Entity
}

// Get reads keys from the live version. It is the only way in which serving,
// `feeder get` and a run's confirmation read, so they cannot disagree.
func Get(ctx context.Context, view View, keys []string) (Result, error) {
	var gone string
	for range maxPins {
		version, err := view.Live(ctx)
		if err != nil {
			return Result{}, err
		}
		entities, err := view.Read(ctx, version.ID, keys)
		if !errors.Is(err, ErrVersionGone) {
			return Result{Version: version, Entities: entities}, err
		}
		gone = version.ID
	}
	return Result{}, fmt.Errorf("read live version %s: %w", gone, ErrVersionGone)
}
