// Package memory bounds what one read of features holds, and what all requests in hand hold together.
// It links no store client.
package memory

import (
	"fmt"
	"net/http"
	"sync/atomic"

	"feeder/serving/api"
)

const (
	// MaxRows bounds the rows that one request reads, and MaxReply its reply.
	MaxRows  = 128 << 20
	MaxReply = 64 << 20
	// MaxTotal bounds all requests in hand.
	MaxTotal = 320 << 20
	// The last reserved bytes are only for requests that hold at most small, so that large ones cannot shut those out.
	reserved = 64 << 20
	small    = 1 << 20
)

// The refusals.
var (
	ErrRows = &api.Problem{
		Status:  http.StatusRequestEntityTooLarge,
		Message: fmt.Sprintf("keys: their rows take over %d MiB of memory; ask for fewer keys in each request", MaxRows>>20),
	}
	ErrReply = &api.Problem{
		Status:  http.StatusRequestEntityTooLarge,
		Message: fmt.Sprintf("keys: the reply would be over %d MiB; ask for fewer keys in each request", MaxReply>>20),
	}
	ErrBusy = &api.Problem{
		Status:  http.StatusServiceUnavailable,
		Message: "features: other requests hold the memory that this one needs; try again, or ask for fewer keys in each request",
	}
)

// Budget is the memory of a process's requests. Its zero value is ready, and it is safe for concurrent use.
type Budget struct {
	held atomic.Int64
	// watched says that giveBack is due, and bursting that much has been held since it last looked.
	watched, bursting atomic.Bool
}

// Claim is one request's part of a Budget. Its errors are the refusals above. It never waits, as
// requests that each hold a part could wait for one another.
type Claim struct {
	budget *Budget
	// rows is a part of held.
	held, rows int64
	chunks     []*chunk
	written    int
}

// Claim starts with nothing. The caller must Release it.
func (b *Budget) Claim() *Claim { return &Claim{budget: b} }

// Take adds to what the request holds. A negative number gives some back.
func (c *Claim) Take(bytes int64) error {
	limit := int64(MaxTotal)
	if c.held+bytes > small {
		limit -= reserved
	}
	for {
		total := c.budget.held.Load()
		if bytes > 0 && total+bytes > limit {
			return ErrBusy
		}
		if c.budget.held.CompareAndSwap(total, total+bytes) {
			c.held += bytes
			if total+bytes >= burstBytes {
				c.budget.noteBurst()
			}
			return nil
		}
	}
}

// TakeRows is Take for rows that are read from a store.
func (c *Claim) TakeRows(bytes int64) error {
	if c.rows+bytes > MaxRows {
		return ErrRows
	}
	if err := c.Take(bytes); err != nil {
		return err
	}
	c.rows += bytes
	return nil
}

// Release gives everything back.
func (c *Claim) Release() {
	for _, used := range c.chunks {
		chunks.Put(used)
	}
	c.budget.held.Add(-c.held)
	*c = Claim{budget: c.budget}
}
