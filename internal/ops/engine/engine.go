// Package engine reads a pipeline in the same way whatever its kind. There are three engines: versions,
// for features, vectors and lists; sync, for tags; and rules. None of them needs Temporal or a worker.
package engine

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"feeder/internal/featureapi"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/ops/status"
	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
)

// Engine is one pipeline on its stores.
type Engine interface {
	// Status returns what is live, what is held, and the alerts. With an error, it returns as much as it could read.
	Status(ctx context.Context, now time.Time) (status.Pipeline, error)
	// DeadLetters returns those of a version or, with no version, those that matter now.
	DeadLetters(ctx context.Context, version string) (DeadLetters, error)

	// The other methods use only the target, so the stores may lack their ledger.

	// Get reads keys from what is live, through the reader that serving uses.
	Get(ctx context.Context, keys []string) ([]Entity, error)
	// Probe reads real keys as serving does, and returns how many. If serving is set and has the pipeline's rows, it is asked too.
	Probe(ctx context.Context, serving *featureapi.Client) (keys int, _ error)
	// Ping calls each of the target's servers.
	Ping(ctx context.Context) error
	// Catalog is empty for an engine that keeps no versions.
	Catalog(ctx context.Context) (catalog.Catalog, error)
}

// New returns the engine of p's kind. It makes no call.
func New(p spec.Pipeline, h stores.Pipeline) Engine {
	on := pipeline{p, h}
	switch p.Kind {
	case spec.Tags:
		return syncEngine{on}
	case spec.Rules:
		return rulesEngine{on}
	default:
		return versionsEngine{on}
	}
}

// A pipeline is what every engine works on.
type pipeline struct {
	spec   spec.Pipeline
	stores stores.Pipeline
}

func (pipeline) Catalog(context.Context) (catalog.Catalog, error) { return catalog.Catalog{}, nil }

// Entity is what is online for a key.
type Entity struct {
	Key       string            `json:"key"`
	Found     bool              `json:"found"`
	Version   string            `json:"version"`
	Value     json.RawMessage   `json:"value"`
	Refused   map[string]string `json:"refused,omitempty"`
	Watermark time.Time         `json:"watermark,omitzero"`
}

// IsNothingLive reports whether Get or Probe failed because nothing has been published.
func IsNothingLive(err error) bool {
	return errors.Is(err, dataset.ErrNothingLive) || errors.Is(err, docstore.ErrNothingLive)
}
