// Package connect turns the config's named connections into clients that a process shares.
package connect

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/kafka"
	"feeder/internal/store/milvus"
	"feeder/internal/store/redis/redisclient"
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

	mu             sync.Mutex
	redis          map[string]redisclient.Client
	elasticsearch  map[string]*elasticsearchClient
	milvus         map[string]*milvus.Client
	kafka          map[string]*kafka.Client
	featureServers map[string]FeatureServer
	closed         bool
}

// NewPool returns a pool of cfg's connections. For one that is set to `local`, it calls local with
// a service such as "redis" to get host:port: one call at a time, and again only after an error.
func NewPool(cfg *config.Config, local func(ctx context.Context, service string) (address string, err error)) *Pool {
	return &Pool{
		cfg:            cfg,
		local:          local,
		resolving:      make(chan struct{}, 1),
		addresses:      map[string]string{},
		redis:          map[string]redisclient.Client{},
		elasticsearch:  map[string]*elasticsearchClient{},
		milvus:         map[string]*milvus.Client{},
		kafka:          map[string]*kafka.Client{},
		featureServers: map[string]FeatureServer{},
	}
}

// shared returns clients[name], and opens it first if need be. Settings are read outside
// p.mu, since that may start a local server; open must not wait for the network.
func shared[S, C any](ctx context.Context, p *Pool, clients map[string]C, name string,
	settings func(context.Context, string) (S, error), open func(S) (C, error),
) (none C, _ error) {
	p.mu.Lock()
	client, made := clients[name]
	closed := p.closed
	p.mu.Unlock()
	if closed {
		return none, ErrClosed
	}
	if made {
		return client, nil
	}
	s, err := settings(ctx, name)
	if err != nil {
		return none, err
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return none, ErrClosed
	}
	if client, made = clients[name]; !made {
		if client, err = open(s); err != nil {
			return none, fmt.Errorf("connection %s: %w", name, err)
		}
		clients[name] = client
	}
	return client, nil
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
	p.closed = true
	return errors.Join(
		closeAll(p.redis, redisclient.Client.Close),
		closeAll(p.elasticsearch, (*elasticsearchClient).close),
		closeAll(p.milvus, (*milvus.Client).Close),
		closeAll(p.kafka, (*kafka.Client).Close),
		closeAll(p.featureServers, FeatureServer.close),
	)
}

func closeAll[C any](clients map[string]C, closeOne func(C) error) error {
	var errs []error
	for name, client := range clients {
		if err := closeOne(client); err != nil {
			errs = append(errs, fmt.Errorf("connection %s: %w", name, err))
		}
	}
	clear(clients)
	return errors.Join(errs...)
}
