// Package connect turns the config's named connections into clients that a process shares.
package connect

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/redis/go-redis/v9"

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

	mu            sync.Mutex
	redis         map[string]redis.UniversalClient
	elasticsearch map[string]*elasticsearchClient
	closed        bool
}

// NewPool returns a pool of cfg's connections. For one that is set to `local`, it calls local with
// a service such as "redis" to get host:port: one call at a time, and again only after an error.
func NewPool(cfg *config.Config, local func(ctx context.Context, service string) (address string, err error)) *Pool {
	return &Pool{
		cfg:           cfg,
		local:         local,
		resolving:     make(chan struct{}, 1),
		addresses:     map[string]string{},
		redis:         map[string]redis.UniversalClient{},
		elasticsearch: map[string]*elasticsearchClient{},
	}
}

// Redis returns the client of the named connection. It does not dial, so a server that
// is down shows in the first command. The caller must not close the client.
func (p *Pool) Redis(ctx context.Context, name string) (redis.UniversalClient, error) {
	p.mu.Lock()
	client, closed := p.redis[name], p.closed
	p.mu.Unlock()
	if closed {
		return nil, ErrClosed
	}
	if client != nil {
		return client, nil
	}

	settings, err := p.cfg.Redis(name)
	if err != nil {
		return nil, err
	}
	if settings.Local {
		address, err := p.localAddress(ctx, "redis")
		if err != nil {
			return nil, fmt.Errorf("connection %s: %w", name, err)
		}
		settings.Addresses = []string{address}
	}
	options, err := redisOptions(settings)
	if err != nil {
		return nil, fmt.Errorf("connection %s: %w", name, err)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, ErrClosed
	}
	if p.redis[name] == nil {
		p.redis[name] = redis.NewUniversalClient(options)
	}
	return p.redis[name], nil
}

// localAddress runs outside p.mu: it may install and start a server, and other connections need not wait for that.
func (p *Pool) localAddress(ctx context.Context, service string) (string, error) {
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
	var errs []error
	for name, client := range p.redis {
		if err := client.Close(); err != nil {
			errs = append(errs, fmt.Errorf("connection %s: %w", name, err))
		}
	}
	for name, client := range p.elasticsearch {
		if err := client.close(); err != nil {
			errs = append(errs, fmt.Errorf("connection %s: %w", name, err))
		}
	}
	clear(p.redis)
	clear(p.elasticsearch)
	p.closed = true
	return errors.Join(errs...)
}
