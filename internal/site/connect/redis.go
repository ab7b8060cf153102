package connect

import (
	"context"
	"fmt"
	"sync"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"feeder/internal/config"
)

// silenceRedis keeps go-redis off standard error. What it logs also comes back as a command's error.
var silenceRedis = sync.OnceFunc(logging.Disable)

// Redis returns the client of the named connection. It does not dial, so a server that
// is down shows in the first command. The caller must not close the client.
func (p *Pool) Redis(ctx context.Context, name string) (redis.UniversalClient, error) {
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

func newRedisClient(r config.Redis) (redis.UniversalClient, error) {
	tlsConfig, err := r.TLS.Config()
	if err != nil {
		return nil, err
	}
	silenceRedis()
	client := redis.NewUniversalClient(&redis.UniversalOptions{
		Addrs:            r.Addresses,
		Username:         r.Username,
		Password:         r.Password.Reveal(),
		DB:               r.DB,
		IsClusterMode:    r.Cluster,
		MasterName:       r.Sentinel.Master,
		SentinelUsername: r.Sentinel.Username,
		SentinelPassword: r.Sentinel.Password.Reveal(),
		TLSConfig:        tlsConfig,

		ContextTimeoutEnabled: true,
		// While a slot moves, a script on two of its keys is told to try again.
		MaxRedirects: 8,
		// Each of these adds a CLIENT command to the handshake, which older servers, proxies and ACLs refuse.
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
	client.AddHook(redisTracer{})
	return client, nil
}
