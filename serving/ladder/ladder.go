// Package ladder decides how much work a request may have, from the process's load and an operator's word.
// The steps that a failing dependency brings on are the funnel's.
package ladder

import (
	"cmp"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"feeder/serving/api"
)

const (
	// The step Light begins at the utilisation high, and ends once that has been under low for calm.
	high, low = 0.75, 0.5
	calm      = 2 * time.Second
	// memory is the time over which utilisation is smoothed.
	memory = 500 * time.Millisecond
)

// Ladder admits requests. It is safe for concurrent use.
type Ladder struct {
	mu       sync.Mutex
	limit    int
	limiter  *rate.Limiter
	forced   api.Step
	inFlight int
	// occupancy is the mean of inFlight, and arrivals the requests each second, both as of at.
	occupancy, arrivals float64
	at                  time.Time
	light               bool
	// strained is when utilisation was last above low.
	strained time.Time
}

// Limit sets how many requests may be worked on at once, and how many each second, where zero is any number.
// It must be called before Enter.
func (l *Ladder) Limit(requests int, perSecond float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limit, l.limiter = requests, nil
	if perSecond > 0 {
		l.limiter = rate.NewLimiter(rate.Limit(perSecond), int(math.Ceil(perSecond/4)))
	}
}

// Force puts every answer on a step, or on a lower one where there is trouble. Normal lifts that.
func (l *Ladder) Force(step api.Step) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.forced = step
}

// Admission is what a request may do.
type Admission struct {
	// Forced is the operator's step, or Normal.
	Forced api.Step
	// Light says that the process is overloaded, and Shed that the request is past the limit.
	Light, Shed bool
}

// Enter admits a request. Unless it is shed, the caller must Leave.
func (l *Ladder) Enter() Admission {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.advance()
	l.arrivals += 1 / memory.Seconds()
	a := Admission{Forced: cmp.Or(l.forced, api.Normal), Light: l.light}
	if a.Shed = l.inFlight >= l.limit || l.limiter != nil && !l.limiter.AllowN(now, 1); !a.Shed {
		l.inFlight++
	}
	return a
}

// Leave ends a request.
func (l *Ladder) Leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.advance()
	l.inFlight--
}

// State is the ladder at one moment.
type State struct {
	Forced   api.Step
	Light    bool
	InFlight int
	// Utilisation is 1 at the limit.
	Utilisation float64
}

// State returns the state now.
func (l *Ladder) State() State {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.advance()
	return State{Forced: cmp.Or(l.forced, api.Normal), Light: l.light, InFlight: l.inFlight, Utilisation: l.utilisation()}
}

func (l *Ladder) advance() time.Time {
	now := time.Now()
	kept := math.Exp(-now.Sub(l.at).Seconds() / memory.Seconds())
	l.occupancy, l.arrivals, l.at = kept*l.occupancy+(1-kept)*float64(l.inFlight), kept*l.arrivals, now
	used := l.utilisation()
	if used > low {
		l.strained = now
	}
	l.light = used >= high || l.light && now.Sub(l.strained) < calm
	return now
}

func (l *Ladder) utilisation() float64 {
	used := l.occupancy / float64(l.limit)
	if l.limiter != nil {
		used = max(used, l.arrivals/float64(l.limiter.Limit()))
	}
	return used
}
