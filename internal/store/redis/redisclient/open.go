package redisclient

import (
	"crypto/tls"
	"sync"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// Options says where Redis is, and who calls.
type Options struct {
	Addresses          []string
	Username, Password string
	DB                 int
	Cluster            bool
	TLS                *tls.Config
	// SentinelMaster is set if Addresses are those of sentinels.
	SentinelMaster, SentinelUsername, SentinelPassword string
	// Hook sees every command.
	Hook redis.Hook
}

// silence keeps go-redis off standard error. What it logs also comes back as a command's error.
var silence = sync.OnceFunc(logging.Disable)

// Open does not dial, so a server that is down shows in the first command.
func Open(o Options) Client {
	silence()
	full := redis.NewUniversalClient(&redis.UniversalOptions{
		Addrs:            o.Addresses,
		Username:         o.Username,
		Password:         o.Password,
		DB:               o.DB,
		IsClusterMode:    o.Cluster,
		MasterName:       o.SentinelMaster,
		SentinelUsername: o.SentinelUsername,
		SentinelPassword: o.SentinelPassword,
		TLSConfig:        o.TLS,

		ContextTimeoutEnabled: true,
		// While a slot moves, a script on two of its keys is told to try again.
		MaxRedirects: 8,
		// Each of these adds a CLIENT command to the handshake, which older servers, proxies and ACLs refuse.
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
	full.AddHook(o.Hook)
	return Wrap(full)
}
