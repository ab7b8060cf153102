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
	// Under a low rate, arrivals are smoothed over the time of so many requests, or a single one would be an overload.
	fewestArrivals = 10
)

// Ladder admits requests. It is safe for concurrent use.
type Ladder struct {
	mu       sync.Mutex
	limit    int
	limiter  *rate.Limiter
	forced   api.Step
	inFlight int
	shed     int64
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
	l.limit = requests
	// A new limiter starts with a full burst, which a reload that keeps the rate must not give.
	if perSecond <= 0 {
		l.limiter = nil
	} else if l.limiter == nil || l.limiter.Limit() != rate.Limit(perSecond) {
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
	l.arrivals += 1 / l.arrivalMemory()
	a := Admission{Forced: cmp.Or(l.forced, api.Normal), Light: l.light}
	if a.Shed = l.inFlight >= l.limit || l.limiter != nil && !l.limiter.AllowN(now, 1); a.Shed {
		l.shed++
	} else {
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
	// Shed counts the requests that were past the limit.
	Shed int64
}

// State returns the state now.
func (l *Ladder) State() State {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.advance()
	return State{Forced: cmp.Or(l.forced, api.Normal), Light: l.light, InFlight: l.inFlight, Utilisation: l.utilisation(), Shed: l.shed}
}

func (l *Ladder) advance() time.Time {
	now := time.Now()
	passed := now.Sub(l.at).Seconds()
	kept := math.Exp(-passed / memory.Seconds())
	l.occupancy, l.at = kept*l.occupancy+(1-kept)*float64(l.inFlight), now
	l.arrivals *= math.Exp(-passed / l.arrivalMemory())
	used := l.utilisation()
	if used > low {
		l.strained = now
	}
	l.light = used >= high || l.light && now.Sub(l.strained) < calm
	return now
}

// arrivalMemory is in seconds.
func (l *Ladder) arrivalMemory() float64 {
	if l.limiter == nil {
		return memory.Seconds()
	}
	return max(memory.Seconds(), fewestArrivals/float64(l.limiter.Limit()))
}

func (l *Ladder) utilisation() float64 {
	used := l.occupancy / float64(l.limit)
	if l.limiter != nil {
		used = max(used, l.arrivals/float64(l.limiter.Limit()))
	}
	return used
}
