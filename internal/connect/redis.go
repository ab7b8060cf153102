package connect

import (
	"sync"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"feeder/internal/config"
)

// silenceRedis keeps go-redis off standard error. What it logs also comes back as a command's error.
var silenceRedis = sync.OnceFunc(logging.Disable)

func redisOptions(r config.Redis) (*redis.UniversalOptions, error) {
	tlsConfig, err := r.TLS.Config()
	if err != nil {
		return nil, err
	}
	silenceRedis()
	return &redis.UniversalOptions{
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
		// Each of these adds a CLIENT command to the handshake, which older servers, proxies and ACLs refuse.
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}, nil
}
