package milvus

import (
	"context"
	"strconv"
	"time"

	"github.com/milvus-io/milvus-proto/go-api/v2/milvuspb"
)

const (
	firstPoll   = 20 * time.Millisecond
	slowestPoll = time.Second
)

// poll repeats check, ever less often, until it is done or fails.
func poll(ctx context.Context, check func() (done bool, err error)) error {
	for pause := firstPoll; ; pause = min(pause*5/4, slowestPoll) {
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// begin sends a request that starts long work. Lite answers only when the work is done,
// so the request has no time limit for as long as the server answers others.
func begin[Request, Reply any](
	ctx context.Context, c *Client, collection string, send method[Request, Reply], request Request, alive func(),
) (Reply, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var reply Reply
	done := make(chan error, 1)
	go func() {
		done <- c.alone(ctx, collection, func() (err error) {
			// The step that waits here has its own bound on how long nothing may change.
			reply, err = resending(whileLimited(ctx, func() {}), func() (Reply, error) { return callUnbounded(ctx, c, send, request) })
			return err
		})
	}()
	for {
		select {
		case err := <-done:
			if err == nil {
				alive()
			}
			return reply, err
		case <-time.After(slowestPoll):
		}
		if _, err := call(ctx, c, c.service.GetVersion, &milvuspb.GetVersionRequest{}); err != nil {
			cancel()
			<-done
			return reply, err
		}
		alive()
	}
}

// grouped writes a count with commas between the thousands.
func grouped(n int64) string {
	text := strconv.FormatInt(n, 10)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}
