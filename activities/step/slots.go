package step

import (
	"context"
	"errors"
	"runtime/metrics"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"

	"feeder/internal/spec"
)

const (
	// spareSlots are for pipelines that have no step under way, and shortSlots further ones for Short steps.
	spareSlots = 2
	shortSlots = 1

	// When long steps fill those, a pipeline with no step under way gets an extra slot, while the live heap is under extraBelow.
	// They are given one at a time, so that the memory of each step shows before the next begins.
	extraEvery = 500 * time.Millisecond
	extraBelow = 200 << 20

	// slotTimeout is how long a task waits at one worker, before it is handed back for any worker to take.
	slotTimeout     = 10 * time.Second
	handedBackPause = 100 * time.Millisecond
)

// Slots bounds the heavy steps that a worker runs at once, and so its memory, and shares them among the pipelines.
type Slots struct {
	loads int
	heap  func() uint64

	mu sync.Mutex
	// total leaves the extra slots out, and running counts them.
	total     int
	running   map[string]int
	waiting   []*slotRequest
	lastExtra time.Time
}

type slotRequest struct {
	pipeline string
	short    bool
	asked    time.Time
	granted  chan struct{}
	extra    bool
}

// NewSlots returns slots of which one pipeline can fill no more than loads.
func NewSlots(loads int) *Slots {
	return &Slots{loads: loads, heap: liveHeap, running: map[string]int{}}
}

// liveHeap returns the bytes that the last garbage collection kept.
func liveHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// acquire waits for a slot, and fails only if ctx ends first.
func (s *Slots) acquire(ctx context.Context, pipeline string, short bool) (release func(), _ error) {
	request := &slotRequest{pipeline: pipeline, short: short, asked: time.Now(), granted: make(chan struct{})}
	s.mu.Lock()
	s.waiting = append(s.waiting, request)
	s.grant()
	s.mu.Unlock()
	s.await(ctx, request)
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.waiting, request); i >= 0 {
		s.waiting = slices.Delete(s.waiting, i, i+1)
		return nil, ctx.Err()
	}
	return func() { s.release(request) }, nil
}

func (s *Slots) await(ctx context.Context, request *slotRequest) {
	for {
		select {
		case <-request.granted:
			return
		case <-ctx.Done():
			return
		case <-time.After(extraEvery / 5):
			s.grantExtra()
		}
	}
}

func (s *Slots) release(request *slotRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !request.extra {
		s.total--
	}
	s.running[request.pipeline]--
	s.grant()
}

// grant gives each free slot to the pipeline that has the fewest, and among equals to the earliest request.
func (s *Slots) grant() {
	for {
		next := -1
		for i, request := range s.waiting {
			if s.total < s.limit(request) && (next < 0 || s.running[request.pipeline] < s.running[s.waiting[next].pipeline]) {
				next = i
			}
		}
		if next < 0 {
			return
		}
		s.total++
		s.start(next)
	}
}

// grantExtra gives an extra slot, if one is due, to the earliest request of a pipeline that has no step under way.
func (s *Slots) grantExtra() {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := slices.IndexFunc(s.waiting, func(r *slotRequest) bool { return s.running[r.pipeline] == 0 })
	if next < 0 || min(time.Since(s.waiting[next].asked), time.Since(s.lastExtra)) < extraEvery || s.heap() >= extraBelow {
		return
	}
	s.waiting[next].extra, s.lastExtra = true, time.Now()
	s.start(next)
}

func (s *Slots) start(waiting int) {
	request := s.waiting[waiting]
	s.waiting = slices.Delete(s.waiting, waiting, waiting+1)
	s.running[request.pipeline]++
	close(request.granted)
}

// limit returns how many steps may be under way once the request is granted.
func (s *Slots) limit(request *slotRequest) int {
	switch {
	case request.short:
		return s.loads + spareSlots + shortSlots
	case s.running[request.pipeline] == 0:
		return s.loads + spareSlots
	}
	return s.loads
}

// admit gets a heavy step its slot, or hands the task back.
func (s Definition) admit(ctx context.Context, slots *Slots, p spec.Pipeline, tries *Tally) (release func(), _ error) {
	if !s.Is(Heavy) || slots == nil {
		tries.begin()
		return func() {}, nil
	}
	budget, asked := p.BudgetFor(s.Budget), time.Now()
	waiting, cancel := context.WithTimeout(ctx, min(slotTimeout, budget.Stall/3, budget.Attempt/3))
	defer cancel()
	go func() {
		select {
		case <-activity.GetWorkerStopChannel(ctx):
			cancel()
		case <-waiting.Done():
		}
	}()
	release, err := slots.acquire(waiting, p.Name, s.Is(Short))
	if err == nil {
		// The wait must not count towards the silence after which Temporal gives the attempt up.
		tries.begin()
		if time.Since(asked) > quietStart {
			activity.RecordHeartbeat(ctx, Heartbeat{Progress: tries.earlier, Began: tries.began, Sent: time.Now().UTC()})
		}
		return release, nil
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, ctx.Err()
	}
	last := tries.earlier
	last.Doing, last.At = "waiting for a free worker", time.Now().UTC()
	last.Best.Attempt++ // so that this attempt is not counted among those without progress
	activity.RecordHeartbeat(ctx, Heartbeat{Progress: last, Began: tries.began, Sent: last.At, Waiting: true})
	return nil, retryAfter(handedBackPause, Busy, "the worker is busy with other steps")
}
