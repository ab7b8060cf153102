// Package peers calls one of several replicas of a server, so that a dead or frozen one costs no answer.
// It links no store client.
package peers

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"feeder/serving/guard"
)

// defaultTimeout is for a context with no deadline.
const defaultTimeout = 30 * time.Second

// Call is a request that is safe to repeat. Do not change or reuse its Body afterwards:
// a replica that lost a hedge may still be reading it.
type Call struct {
	// Path starts with a slash, and may have a query.
	Method, Path string
	Header       http.Header
	Body         []byte
	// Lenient says that a 5xx is about what was asked for, and does not count against the replica.
	Lenient bool
}

// Reply is a replica's whole answer.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Group is the replicas of one server. It is safe for concurrent use.
type Group struct {
	name, token string
	replicas    []replica
	client      *http.Client
	minTimeout  time.Duration
	turn        atomic.Uint64
	life        context.Context
	end         context.CancelFunc
}

type replica struct {
	url   string
	guard *guard.Guard
}

// New takes base URLs with no final slash. The token may be empty, and secure nil.
// A replica has at least minTimeout before it is held to have failed, however soon its caller stops waiting.
func New(name string, urls []string, token string, secure *tls.Config, minTimeout time.Duration, log *slog.Logger) *Group {
	g := &Group{name: name, token: token, client: Client(secure), minTimeout: minTimeout}
	g.life, g.end = context.WithCancel(context.Background())
	for _, base := range urls {
		host := Host(base)
		g.replicas = append(g.replicas, replica{base, guard.New(guard.Settings{
			Name:     name + " " + host,
			Harmless: func(err error) bool { return errors.Is(err, errExcused) },
			OnChange: func(open bool, cause error) {
				if open {
					log.Warn("replica is skipped", "peer", name, "replica", host, "error", cause)
				} else {
					log.Info("replica is back", "peer", name, "replica", host)
				}
			},
		})})
	}
	return g
}

// Host names a replica in logs and labels, without any password in its URL.
func Host(base string) string {
	if u, err := url.Parse(base); err == nil {
		return u.Host
	}
	return "?"
}

type outcome struct {
	reply Reply
	err   error
}

// Do returns the first reply that is not a 5xx. It moves on to another replica as soon as one fails or
// has used half of the time left, and tries each at most once.
//
// With an error it returns the last 5xx, if there was one. The error wraps ctx's if that ended first,
// and guard.ErrOpen if every replica is being skipped. It may hold addresses.
func (g *Group) Do(ctx context.Context, call Call) (Reply, error) {
	if len(g.replicas) == 0 {
		return Reply{}, fmt.Errorf("%s: no replica is configured (see: serving.peers)", g.name)
	}
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultTimeout)
		defer cancel()
	}
	deadline, _ := ctx.Deadline()
	call.Header = g.header(ctx, call.Header)

	turn := g.turn.Add(1)
	outcomes := make(chan outcome, len(g.replicas))
	hedge := time.NewTimer(defaultTimeout)
	defer hedge.Stop()
	last := outcome{err: guard.ErrOpen}
	for started, failed := 0, 0; failed < len(g.replicas); {
		if started < len(g.replicas) && ctx.Err() == nil {
			r := g.pick(turn, started)
			go func() { outcomes <- g.attempt(r, call, deadline) }()
			started++
			hedge.Reset(time.Until(deadline) / 2)
		}
		select {
		case <-ctx.Done():
			return last.reply, fmt.Errorf("%s: %w", g.name, ctx.Err())
		case <-hedge.C:
		case o := <-outcomes:
			if o.err == nil {
				return o.reply, nil
			}
			failed++
			if o.reply.Status != 0 || last.reply.Status == 0 && !errors.Is(o.err, guard.ErrOpen) {
				last = o
			}
		}
	}
	return last.reply, fmt.Errorf("%s: %w", g.name, last.err)
}

// All makes the call to every replica that is not being skipped, and waits for them until ctx's deadline, which must be set.
func (g *Group) All(ctx context.Context, call Call) {
	deadline, _ := ctx.Deadline()
	call.Header = g.header(ctx, call.Header)
	var calls sync.WaitGroup
	for _, r := range g.replicas {
		calls.Go(func() { g.attempt(r, call, deadline) })
	}
	calls.Wait()
}

// pick returns a turn's nth choice. The later choices rotate too, so that the others share a dead replica's load.
func (g *Group) pick(turn uint64, nth int) replica {
	n := uint64(len(g.replicas))
	if nth == 0 {
		return g.replicas[turn%n]
	}
	return g.replicas[(turn+1+(turn/n+uint64(nth))%(n-1))%n]
}

func (g *Group) header(ctx context.Context, given http.Header) http.Header {
	header := given.Clone()
	if header == nil {
		header = http.Header{}
	}
	if g.token != "" && header.Get("Authorization") == "" {
		header.Set("Authorization", "Bearer "+g.token)
	}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
	// This is not sent. It lets net/http repeat a POST whose kept-alive connection had been closed.
	header["Idempotency-Key"] = nil
	return header
}

// Stats has an entry for each replica, named by the group and its host.
func (g *Group) Stats() []guard.Stats {
	stats := make([]guard.Stats, len(g.replicas))
	for i, r := range g.replicas {
		stats[i] = r.guard.Stats()
	}
	return stats
}

// Close ends the calls in flight and the idle connections.
func (g *Group) Close() {
	g.end()
	g.client.CloseIdleConnections()
}
