package milvus

import (
	"context"
	"errors"
	"math/rand/v2"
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

const (
	firstLimitPause   = 50 * time.Millisecond
	longestLimitPause = time.Second
	// limitTimeout outlasts the slowest usual rate, one request in ten seconds. It ends before a step is taken
	// for stalled, so that the step's error has the server's words.
	limitTimeout = 20 * time.Second
)

type waitingKey struct{}

// whileLimited returns a context whose calls wait out the server's rate limit for as long as it lasts.
// They call waiting each time that they are turned away.
func whileLimited(ctx context.Context, waiting func()) context.Context {
	return context.WithValue(ctx, waitingKey{}, waiting)
}

// resending repeats a request that the server turns away for its rate, which it does before it has acted on any of it.
// A caller with little time left, as in serving, is told at once, and can turn to something else.
func resending[Reply any](ctx context.Context, send func() (Reply, error)) (Reply, error) {
	began := time.Now()
	for pause := firstLimitPause; ; pause = min(2*pause, longestLimitPause) {
		reply, err := send()
		if !errors.Is(err, errRateLimited) {
			return reply, err
		}
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < longestLimitPause {
			return reply, err
		}
		if waiting, ok := ctx.Value(waitingKey{}).(func()); ok {
			waiting()
		} else if time.Since(began) > limitTimeout {
			return reply, err
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
		case <-ctx.Done():
			return reply, errors.Join(err, ctx.Err())
		}
	}
}
