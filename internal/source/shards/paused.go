package shards

import (
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"feeder/internal/source"
)

const (
	// A process keeps so many passes open, each for so long.
	maxPaused = 3
	pausedFor = 5 * time.Minute
)

// A pass reads one input's shards in order, and can outlast the call of Scan that began it. A sync stops after each
// chunk. To begin anew each time would decode the plan and a Parquet footer again, and the shard up to the chunk's start.
type pass struct {
	// key tells the scan and its input.
	key  string
	plan source.Plan
	open source.Opener
	// unverified counts the calls of Scan since the whole input was last verified.
	unverified int

	// next is nil until reading begins. The shard before shard has left more records, and position is that of the last one read.
	next           func() (*source.Batch, error, bool)
	stop           func()
	cancel         context.CancelFunc
	shard          int
	left, position int64

	expiry *time.Timer
}

// seek goes back or ahead to the start of the place's shard, unless the pass is in that shard and has not passed the place.
func (p *pass) seek(ctx context.Context, reader source.Source, at place) (err error) {
	if p.next != nil && p.current() == at.shard && p.position <= at.position {
		return nil
	}
	p.close()
	if p.open == nil {
		if p.open, err = reader.Opener(p.plan); err != nil {
			return err
		}
	}
	ctx, p.cancel = context.WithCancel(context.WithoutCancel(ctx))
	p.next, p.stop = iter.Pull2(p.open.Batches(ctx, p.plan, at.shard, len(p.plan.Shards)))
	p.shard, p.left, p.position = at.shard, 0, 0
	return nil
}

// read returns nil after the last batch.
func (p *pass) read() (*source.Batch, error) {
	batch, err, more := p.next()
	if !more || err != nil {
		return nil, err
	}
	for ; p.left == 0 && p.shard < len(p.plan.Shards); p.shard++ {
		p.left = p.plan.Shards[p.shard].Rows
	}
	p.left -= int64(len(batch.Rows) + len(batch.Rejects))
	if n := len(batch.Rows); n > 0 {
		p.position = batch.Rows[n-1].Position
	}
	if n := len(batch.Rejects); n > 0 {
		p.position = max(p.position, batch.Rejects[n-1].Position)
	}
	return batch, nil
}

// current returns the first shard with records left.
func (p *pass) current() int {
	if p.left == 0 {
		return p.shard
	}
	return p.shard - 1
}

func (p *pass) close() {
	if p.next != nil {
		p.cancel()
		p.stop()
		p.next = nil
	}
}

// pausedPasses are those that wait for their scan's next call, the oldest first. One that is missing is only begun again.
type pausedPasses struct {
	mu     sync.Mutex
	passes []*pass
}

var paused pausedPasses

func (ps *pausedPasses) put(p *pass) {
	ps.mu.Lock()
	p.expiry = time.AfterFunc(pausedFor, func() { ps.drop(p) })
	ps.passes = append(ps.passes, p)
	surplus := slices.Clone(ps.passes[:max(len(ps.passes)-maxPaused, 0)])
	ps.mu.Unlock()
	for _, old := range surplus {
		ps.drop(old)
	}
}

func (ps *pausedPasses) drop(p *pass) {
	if ps.remove(func(other *pass) bool { return other == p }) != nil {
		p.close()
	}
}

// take returns nil if no pass has the key.
func (ps *pausedPasses) take(key string) *pass {
	return ps.remove(func(p *pass) bool { return p.key == key })
}

func (ps *pausedPasses) remove(matches func(*pass) bool) *pass {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	i := slices.IndexFunc(ps.passes, matches)
	if i < 0 {
		return nil
	}
	p := ps.passes[i]
	ps.passes = slices.Delete(ps.passes, i, i+1)
	p.expiry.Stop()
	return p
}
