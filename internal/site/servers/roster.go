package servers

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"feeder/internal/kafka/consumer"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

const (
	reportEvery = 2 * time.Second
	// GoneAfter is how long a worker may be silent before it is taken for dead.
	GoneAfter = 4 * reportEvery
	// identifyEvery bounds how long a report names the ids of a server that has since restarted.
	identifyEvery = 10 * time.Second
)

// Report tells the site's ledger what config a worker runs, until ctx ends. Refused says why the worker has not taken up an edit, if so.
func (s Site) Report(ctx context.Context, worker string, refused func() string) {
	l, err := s.Stores.Ledger(ctx, "")
	if err != nil {
		return // the worker has opened the ledger already, so it is closing
	}
	var pipelines atomic.Pointer[map[string]spec.Pipeline]
	pipelines.Store(new(s.describe(ctx, false)))
	var identifier sync.WaitGroup
	defer identifier.Wait()
	// A store that is slow to answer must not make the worker look dead.
	identifier.Go(func() {
		for ctx.Err() == nil {
			pipelines.Store(new(s.describe(ctx, true)))
			consumer.Pause(ctx, identifyEvery)
		}
	})
	var stored ledger.WorkerConfig
	for ; ctx.Err() == nil; consumer.Pause(ctx, reportEvery) {
		current := ledger.WorkerConfig{Pipelines: *pipelines.Load(), Text: s.Config.TextHash(), Refused: refused()}
		news := &current
		if reflect.DeepEqual(current, stored) {
			news = nil
		}
		// After a failure, or if the ledger has lost it, the config is sent again.
		stored = ledger.WorkerConfig{}
		if known, _ := l.ReportWorker(ctx, worker, news); known {
			stored = current
		}
	}
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = l.WorkerLeft(leaving, worker) // or else its silence tells
}

func (s Site) describe(ctx context.Context, identify bool) map[string]spec.Pipeline {
	pipelines, known := map[string]spec.Pipeline{}, map[string][]string{}
	for _, name := range s.Config.Names() {
		p, err := s.Config.Pipeline(name)
		if err != nil {
			continue
		}
		p.Servers = s.Addresses(p)
		for i, server := range p.Servers {
			if identify {
				p.Servers[i].IDs = s.idsOnce(ctx, p, server, known)
			}
		}
		pipelines[name] = p
	}
	return pipelines
}

// idsOnce asks a server that many pipelines share only once, unless it is known by a pipeline's versions.
func (s Site) idsOnce(ctx context.Context, p spec.Pipeline, server spec.Server, known map[string][]string) []string {
	if s.knownByVersions(p, server.Role) {
		return s.lastingIDs(ctx, p)
	}
	if _, asked := known[server.Address]; !asked {
		known[server.Address], _ = s.ids(ctx, p, server.Role) // it is then known by its address alone
	}
	return known[server.Address]
}

// lastingIDs has none before the first publish, as the target's versions, or its lack of any, may then change at any moment.
func (s Site) lastingIDs(ctx context.Context, p spec.Pipeline) []string {
	h, err := s.Stores.Unchecked(ctx, p)
	if err != nil {
		return nil
	}
	if published, _ := h.HasPublished(ctx); !published {
		return nil
	}
	ids, _ := s.ids(ctx, p, spec.TargetRole) // it is then known by its address alone
	return ids
}
