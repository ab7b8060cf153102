package connect

import (
	"context"
	"fmt"

	"feeder/internal/config"
	"feeder/internal/store/redis/redisclient"
)

// Redis returns the client of the named connection. It does not dial, so a server that
// is down shows in the first command. The caller must not close the client.
func (p *Pool) Redis(ctx context.Context, name string) (redisclient.Client, error) {
	return shared(ctx, p, p.redis, name, p.redisSettings, newRedisClient)
}

func (p *Pool) redisSettings(ctx context.Context, name string) (config.Redis, error) {
	settings, err := p.cfg.Redis(name)
	if err != nil || !settings.Local {
		return settings, err
	}
	address, err := p.localAddress(ctx, "redis")
	if err != nil {
		return settings, fmt.Errorf("connection %s: %w", name, err)
	}
	settings.Addresses = []string{address}
	return settings, nil
}

func newRedisClient(r config.Redis) (redisclient.Client, error) {
	tlsConfig, err := r.TLS.Config()
	if err != nil {
		return nil, err
	}
	return redisclient.Open(redisclient.Options{
		Addresses:        r.Addresses,
		Username:         r.Username,
		Password:         r.Password.Reveal(),
		DB:               r.DB,
		Cluster:          r.Cluster,
		TLS:              tlsConfig,
		SentinelMaster:   r.Sentinel.Master,
		SentinelUsername: r.Sentinel.Username,
		SentinelPassword: r.Sentinel.Password.Reveal(),
		Hook:             redisTracer{},
	}), nil
}
