package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const (
	// maxRefusals is how many times one page is asked for again under Retry-After.
	maxRefusals   = 5
	maxRetryAfter = 3 * time.Minute
	// tick is the longest that a wait stays silent.
	tick = time.Second
)

// delay is the waiting that a scan owes, which a resumed one still honours.
type delay struct {
	// Until is in Unix nanoseconds.
	Until    int64 `json:"until,omitempty"`
	Refusals int   `json:"refusals,omitempty"`
}

// pace spaces out the requests of all calls to one feed.
type pace struct {
	interval time.Duration
	mu       sync.Mutex
	next     time.Time
}

// take claims a request and returns zero, or returns how long to wait before trying again.
func (p *pace) take(notBefore time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if wait := max(time.Until(p.next), time.Until(notBefore)); wait > 0 {
		return wait
	}
	p.next = time.Now().Add(p.interval)
	return 0
}

// get makes a request once the rate limit allows, and repeats it as Retry-After asks.
// It calls waiting after each tick of a wait, and gives up if that fails.
func (c *client) get(ctx context.Context, url string, d *delay, waiting func() error) (reply, error) {
	for {
		if err := c.await(ctx, d, waiting); err != nil {
			return reply{}, err
		}
		d.Until = 0
		if c.pace.interval > 0 {
			d.Until = time.Now().Add(c.pace.interval).UnixNano()
		}
		r, err := c.once(ctx, url)
		wait, asked := retryAfter(r)
		switch {
		case !asked:
			d.Refusals = 0
			return r, err
		case wait > maxRetryAfter:
			return reply{}, fmt.Errorf("%s, and Retry-After asks for %s, which is more than %s", statusText(r.status), wait, maxRetryAfter)
		case d.Refusals >= maxRefusals:
			return reply{}, fmt.Errorf("%s, still, after waiting %d times as Retry-After asked; set or lower `rate_limit:`",
				statusText(r.status), maxRefusals)
		}
		d.Refusals++
		d.Until = max(d.Until, time.Now().Add(wait).UnixNano())
	}
}

func (c *client) await(ctx context.Context, d *delay, waiting func() error) error {
	// Another worker's clock may have set the time.
	d.Until = min(d.Until, time.Now().Add(max(maxRetryAfter, c.pace.interval)).UnixNano())
	for {
		wait := c.pace.take(time.Unix(0, d.Until))
		if wait == 0 {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(wait, tick)):
		}
		// Short refusals are reported too, or several in a row would be a long silence.
		if wait < tick && d.Refusals == 0 {
			continue
		}
		if err := waiting(); err != nil {
			return err
		}
	}
}

func retryAfter(r reply) (wait time.Duration, asked bool) {
	if r.status != http.StatusTooManyRequests && r.status != http.StatusServiceUnavailable {
		return 0, false
	}
	value := r.header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds >= 0 {
		const longest = 1e9 // keeps the product within a Duration
		return time.Duration(min(seconds, longest) * float64(time.Second)), true
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0, false
	}
	// The date is on the server's clock.
	if now, err := http.ParseTime(r.header.Get("Date")); err == nil {
		return max(0, until.Sub(now)), true
	}
	return max(0, time.Until(until)), true
}
