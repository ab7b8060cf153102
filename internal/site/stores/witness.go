package stores

import (
	"context"
	"fmt"
	"time"
)

const (
	memoryNote = "memory"
	// witnessTimeout keeps a Temporal that is down from holding up a look at the stores.
	witnessTimeout = 2 * time.Second
	// runTimeout is for a run, which cannot do without the answer.
	runTimeout = 15 * time.Second
)

// Notes keeps small values for each pipeline outside Redis.
type Notes interface {
	// Read leaves value alone if there is no such note.
	Read(ctx context.Context, pipeline, name string, value any) error
	Write(ctx context.Context, pipeline, name string, value any) error
}

// A Witness knows a site apart from its Redis.
type Witness interface {
	Notes
	// Polled returns when each of the site's workers last asked for a task.
	Polled(ctx context.Context) (map[string]time.Time, error)
}

// SetWitness keeps a copy of the ledger's memory in w's notes, for a restore that takes the ledger back
// along with the data. It must be called before the stores are shared.
func (s *Stores) SetWitness(w Witness) { s.witness = w }

// Witness returns nil in a process that does not use Temporal.
func (s *Stores) Witness() Witness { return s.witness }

// A testimony is the witness's copy of a memory.
type testimony[T any] struct {
	Target string `json:"target"`
	Memory *T     `json:"memory"`
}

// askWitness returns the witness's memory of the target, which may be nil. It leaves at least half of the time to the ledger.
func askWitness[T any](ctx context.Context, h Pipeline) (*T, error) {
	if h.witness == nil {
		return nil, nil
	}
	timeout := h.witnessLimit()
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var said testimony[T]
	if err := h.witness.Read(ctx, h.name, memoryNote, &said); err != nil {
		return nil, fmt.Errorf("cannot tell whether Redis was restored: %w", err)
	}
	if said.Target != h.target {
		return nil, nil
	}
	return said.Memory, nil
}

// Glancing returns h for a caller that publishes nothing. It goes by the ledger alone if the witness does not answer soon.
func (h Pipeline) Glancing() Pipeline {
	h.unwitnessed = new(bool)
	return h
}

// Unwitnessed reports whether a glance has gone by the ledger alone.
func (h Pipeline) Unwitnessed() bool { return h.unwitnessed != nil && *h.unwitnessed }

func (h Pipeline) witnessLimit() time.Duration {
	if h.unwitnessed != nil {
		return witnessTimeout
	}
	return runTimeout
}

// unlessGlancing returns the witness's failure, of which a glance only takes note.
func (h Pipeline) unlessGlancing(silence error) error {
	if silence == nil || h.unwitnessed == nil {
		return silence
	}
	*h.unwitnessed = true
	return nil
}

func tellWitness[T any](ctx context.Context, h Pipeline, memory *T) error {
	ctx, cancel := context.WithTimeout(ctx, h.witnessLimit())
	defer cancel()
	return h.witness.Write(ctx, h.name, memoryNote, testimony[T]{Target: h.target, Memory: memory})
}
