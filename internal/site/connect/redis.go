package connect

import (
	"context"

	"feeder/internal/config"
	"feeder/internal/store/redis/redisclient"
)

// Redis returns the client of the named connection. It does not dial, so a server that
// is down shows in the first command. The caller must not close the client.
func (p *Pool) Redis(ctx context.Context, name string) (redisclient.Client, error) {
	return shared(ctx, p, name, p.cfg.Redis, newRedisClient)
}

func newRedisClient(r config.Redis, local string) (redisclient.Client, error) {
	if r.Local {
		r.Addresses = []string{local}
	}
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
