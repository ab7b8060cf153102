package connect_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/store/redis/redisclient"
)

// startRedis returns the address of a server with settings that the shared one lacks.
func startRedis(t *testing.T, settings ...string) string {
	t.Helper()
	return stacktest.Redis(t, stacktest.Private(t), localstack.Redis, stacktest.RedisVersion, settings...)
}

func wantClient(t *testing.T, client redisclient.Client, user string, db int) {
	t.Helper()
	reply := redis.NewClientInfoCmd(t.Context(), "client", "info")
	must(t, client.Process(t.Context(), reply))
	info := reply.Val()
	if info.User != user || info.DB != db {
		t.Errorf("connected as %s to db %d, want %s and %d", info.User, info.DB, user, db)
	}
}

func TestPasswordAndDatabase(t *testing.T) {
	address := startRedis(t, "requirepass p/w\nuser app on >other ~* +@all")
	wantClient(t, open(t, "redis://:p%%2Fw@%s/3", address), "default", 3)
	wantClient(t, open(t, "{address: %s, username: app, password: other, db: 2}", address), "app", 2)

	err := open(t, "redis://:hunter2@%s", address).Do(t.Context(), "ping").Err()
	if !redis.IsAuthError(err) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a wrong password gave %v", err)
	}
}

func TestHandshakeSendsNothingThatAnACLRefuses(t *testing.T) {
	address := startRedis(t, "user app on >pw ~* +ping")
	must(t, open(t, "redis://app:pw@%s", address).Do(t.Context(), "ping").Err())
	stats, err := open(t, "%s", address).Do(t.Context(), "info", "errorstats").Text()
	must(t, err)
	if strings.Contains(stats, "errorstat_") {
		t.Errorf("the server refused a command:\n%s", stats)
	}
}

func TestDeadlineEndsARead(t *testing.T) {
	client := open(t, "%s", stacktest.Address(t, localstack.Redis))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := client.Do(ctx, "blpop", stacktest.Site(t), 10).Err(); !os.IsTimeout(err) {
		t.Errorf("got %v, want a timeout", err)
	}
}

func TestCluster(t *testing.T) {
	address := startRedis(t, "cluster-enabled yes\ncluster-announce-ip 127.0.0.1\ncluster-port {bus}")
	slots := []any{"cluster", "addslots"}
	for slot := range 16384 {
		slots = append(slots, slot)
	}
	must(t, open(t, "%s", address).Do(t.Context(), slots...).Err())
	testwait.Until(t, "the cluster is up", func() bool {
		info, _ := open(t, "%s", address).Do(t.Context(), "cluster", "info").Text()
		return strings.Contains(info, "cluster_state:ok")
	})

	client := open(t, "{address: %s, cluster: true}", address)
	master, err := client.MasterOf(t.Context(), "k")
	must(t, err)
	if master == client {
		t.Fatal("got the client of one server")
	}
	must(t, client.Set(t.Context(), "k", "v", 0).Err())
}

func TestSentinel(t *testing.T) {
	master := startRedis(t, "requirepass data")
	sentinel := startRedis(t, "requirepass watch", "sentinel monitor main "+strings.Replace(master, ":", " ", 1)+" 1", "sentinel auth-pass main data")
	wantClient(t, open(t, "{addresses: [%s], password: data, db: 1, sentinel: {master: main, password: watch}}", sentinel), "default", 1)
}

func TestMutualTLS(t *testing.T) {
	identity, _, err := stacktest.SelfSigned()
	must(t, err)
	pem := filepath.Join(t.TempDir(), "identity.pem")
	must(t, os.WriteFile(pem, identity, 0o600))
	plain := startRedis(t, "tls-port {bus}", "tls-cert-file "+pem, "tls-ca-cert-file "+pem, "tls-key-file "+pem)
	setting := redis.NewMapStringStringCmd(t.Context(), "config", "get", "tls-port")
	must(t, open(t, "%s", plain).Process(t.Context(), setting))
	port := setting.Val()["tls-port"]

	wantClient(t, open(t, "{address: localhost:%s, tls: {ca: %q, cert: %[2]q, key: %[2]q, server_name: 127.0.0.1}}", port, pem), "default", 0)
	if err := open(t, "rediss://127.0.0.1:%s", port).Do(t.Context(), "ping").Err(); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("an untrusted server gave %v", err)
	}
}
