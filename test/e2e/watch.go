package e2e

import (
	"io"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"feeder/internal/config"
	"feeder/internal/localstack/testwait"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
)

// Open connects to the project's stores as serving does, and returns them with the pipeline's target.
func (p *Project) Open() (*stores.Stores, spec.Target) {
	p.T.Helper()
	cfg, err := config.Load(filepath.Join(p.Dir, "feeder.yaml"))
	Must(p.T, err)
	pipeline, err := cfg.Pipeline(p.Name)
	Must(p.T, err)
	opened := stores.Open(cfg, io.Discard)
	p.T.Cleanup(func() { _ = opened.Close() })
	return opened, pipeline.Target
}

// A Watch reads without a break, and fails the test if a read fails or a version gives two editions.
type Watch struct {
	t        *testing.T
	Editions sync.Map
	Stop     func()
}

func Watching(t *testing.T, read func() (version string, edition int, err error)) *Watch {
	t.Helper()
	var (
		reader  sync.WaitGroup
		stopped atomic.Bool
	)
	w := &Watch{t: t, Stop: func() {
		stopped.Store(true)
		reader.Wait()
	}}
	reader.Go(func() {
		for !stopped.Load() {
			version, edition, err := read()
			if err != nil {
				t.Error(err)
				return
			}
			if first, _ := w.Editions.LoadOrStore(version, edition); first != edition {
				t.Errorf("version %s gave edition %d, and %d before", version, edition, first)
				return
			}
		}
	})
	return w
}

// Sees waits for a further read of the version, and checks its edition.
func (w *Watch) Sees(version string, edition int) {
	w.t.Helper()
	for range 2 {
		testwait.Until(w.t, "a reader has seen version "+version, func() bool {
			got, seen := w.Editions.LoadAndDelete(version)
			if w.t.Failed() || seen && got != edition {
				w.t.Fatalf("version %s gave edition %v, want %d", version, got, edition)
			}
			return seen
		})
	}
}
