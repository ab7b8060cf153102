package funnel

import (
	"math"
	"sync/atomic"
)

const (
	// lossWeight is how much one request moves the rate.
	lossWeight = 0.1
	// maxLoss bounds the over-fetch of a first round at five times the quota.
	maxLoss = 0.8
)

// loss is the running share of a source's candidates that the filters drop. Of two updates at once, one may be lost.
type loss struct{ bits atomic.Uint64 }

func (l *loss) rate() float64 { return math.Float64frombits(l.bits.Load()) }

func (l *loss) observe(dropped, of int) {
	if of > 0 {
		rate := l.rate()
		l.bits.Store(math.Float64bits(rate + lossWeight*(min(float64(dropped)/float64(of), maxLoss)-rate)))
	}
}

// needed returns how many candidates leave so many places filled, at a rate of loss.
func needed(places int, loss float64) int {
	// A rate that is dying away must not cost a candidate for ever.
	return int(math.Ceil(float64(places)/(1-loss) - 0.01))
}
