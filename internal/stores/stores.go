// Package stores opens a site's stores on the connections that its config names.
package stores

import (
	"context"
	"io"
	"sync"

	"feeder/internal/config"
	"feeder/internal/connect"
	"feeder/internal/features"
	"feeder/internal/features/redisstore"
	"feeder/internal/ledger"
	"feeder/internal/spec"
	"feeder/internal/stack"
	"feeder/internal/tagstore"
)

// Stores hands out stores that share their connections. It is safe for concurrent use.
type Stores struct {
	cfg  *config.Config
	pool *connect.Pool

	mu       sync.Mutex
	features map[spec.Target]features.Store
}

// Open makes no call. A connection set to `local` is started when first needed, with a line on log.
func Open(cfg *config.Config, log io.Writer) *Stores {
	local := func(ctx context.Context, service string) (string, error) {
		return Local(ctx, stack.Service(service), log)
	}
	return &Stores{cfg: cfg, pool: connect.NewPool(cfg, local), features: map[spec.Target]features.Store{}}
}

// Features returns the feature store of a target.
func (s *Stores) Features(ctx context.Context, target spec.Target) (features.Store, error) {
	client, err := s.pool.Redis(ctx, target.Connection)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.features[target] == nil {
		s.features[target] = redisstore.New(client, s.cfg.Site, spec.Features, target.Name)
	}
	return s.features[target], nil
}

// Ledger returns a pipeline's ledger.
func (s *Stores) Ledger(ctx context.Context, pipeline string) (*ledger.Ledger, error) {
	client, err := s.pool.Redis(ctx, s.cfg.Ledger)
	if err != nil {
		return nil, err
	}
	return ledger.New(client, s.cfg.Site, pipeline), nil
}

// Index returns the tag store of a target.
func (s *Stores) Index(ctx context.Context, target spec.Target) (*tagstore.Store, error) {
	transport, err := s.pool.Elasticsearch(ctx, target.Connection)
	if err != nil {
		return nil, err
	}
	return tagstore.New(transport, s.cfg.Site, target.Name), nil
}

// Pipeline is a pipeline's ledger, and the one store that its kind writes to.
type Pipeline struct {
	Ledger   *ledger.Ledger
	Features features.Store
	Index    *tagstore.Store
}

// Of opens all that p writes to.
func (s *Stores) Of(ctx context.Context, p spec.Pipeline) (h Pipeline, err error) {
	if h.Ledger, err = s.Ledger(ctx, p.Name); err != nil {
		return h, err
	}
	if p.Kind == spec.Tags {
		h.Index, err = s.Index(ctx, p.Target)
	} else {
		h.Features, err = s.Features(ctx, p.Target)
	}
	return h, err
}

// Close closes every connection.
func (s *Stores) Close() error { return s.pool.Close() }
