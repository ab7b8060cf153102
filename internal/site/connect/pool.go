// Package connect turns the config's named connections into clients that a process shares.
package connect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"feeder/internal/config"
	"feeder/internal/fault"
)

// ErrClosed is returned by a Pool after Close.
var ErrClosed = errors.New("the connection pool is closed")

// Pool makes each client when it is first asked for, and owns it. It is safe for concurrent use.
type Pool struct {
	cfg   *config.Config
	local func(ctx context.Context, service string) (string, error)
	// resolving is held while local runs. It is a channel so that a waiter can give up.
	resolving chan struct{}
	addresses map[string]string

	mu      sync.Mutex
	clients map[string]io.Closer
	closed  bool
}

// NewPool returns a pool of cfg's connections. For one that is set to `local`, it calls local with
// a service such as "redis" to get host:port: one call at a time, and again only after an error.
func NewPool(cfg *config.Config, local func(ctx context.Context, service string) (address string, err error)) *Pool {
	return &Pool{cfg: cfg, local: local, resolving: make(chan struct{}, 1), addresses: map[string]string{}, clients: map[string]io.Closer{}}
}

// shared returns the client of the named connection, and opens it first if need be.
// Open is given host:port if the connection is to the local stack, and must not wait for the network.
func shared[S any, C io.Closer](ctx context.Context, p *Pool, name string,
	read func(name string) (S, error), open func(settings S, local string) (C, error),
) (none C, _ error) {
	p.mu.Lock()
	client, made := p.clients[name].(C)
	closed := p.closed
	p.mu.Unlock()
	if closed {
		return none, ErrClosed
	}
	if made {
		return client, nil
	}
	settings, err := read(name)
	if err != nil {
		return none, err
	}
	local, err := p.localAddress(ctx, p.cfg.LocalService(name))
	if err != nil {
		return none, fmt.Errorf("connection %s: %w", name, err)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return none, ErrClosed
	}
	if client, made = p.clients[name].(C); !made {
		if client, err = open(settings, local); err != nil {
			return none, fmt.Errorf("connection %s: %w", name, err)
		}
		p.clients[name] = client
	}
	return client, nil
}

// localAddress runs outside p.mu: it may install and start a server, and other connections need not wait for that.
func (p *Pool) localAddress(ctx context.Context, service string) (string, error) {
	if service == "" {
		return "", nil
	}
	if p.local == nil {
		return "", fault.Config.Errorf("this program has no local stack: give the address of a %s server", service)
	}
	select {
	case p.resolving <- struct{}{}:
		defer func() { <-p.resolving }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if address, ok := p.addresses[service]; ok {
		return address, nil
	}
	address, err := p.local(ctx, service)
	if err != nil {
		return "", err
	}
	p.addresses[service] = address
	return address, nil
}

// Close closes every client that the pool has made.
func (p *Pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	var errs []error
	for name, client := range p.clients {
		if err := client.Close(); err != nil {
			errs = append(errs, fmt.Errorf("connection %s: %w", name, err))
		}
	}
	clear(p.clients)
	return errors.Join(errs...)
}
