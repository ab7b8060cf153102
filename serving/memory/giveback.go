package memory

import (
	"runtime"
	"runtime/debug"
	"time"
)

const (
	// A burst is over once the requests in hand have held less than burstBytes for a whole calm.
	burstBytes = 32 << 20
	calm       = 2 * time.Second
)

// noteBurst has the memory of a burst returned to the system after it. Go would keep that for many
// minutes: an idle process collects only every two, and the pool of chunks outlasts a collection.
func (b *Budget) noteBurst() {
	b.bursting.Store(true)
	if b.watched.CompareAndSwap(false, true) {
		time.AfterFunc(calm, b.giveBack)
	}
}

func (b *Budget) giveBack() {
	if b.bursting.Swap(false) || b.held.Load() >= burstBytes {
		time.AfterFunc(calm, b.giveBack)
		return
	}
	b.watched.Store(false)
	runtime.GC()
	debug.FreeOSMemory()
}
