package connect_test

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/stack"
	"feeder/internal/stack/stacktest"
)

const ready = "Ready to accept connections"

// server is the local stack's Redis program, run with settings that the stack does not offer.
type server struct {
	address, port string
	log           *bufio.Scanner
}

func freePort(t *testing.T) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func startRedis(t *testing.T, settings string, args ...string) server {
	t.Helper()
	info := open(t, "%s", stacktest.Address(t, stack.Redis)).InfoMap(t.Context(), "server")
	must(t, info.Err())

	port, dir := freePort(t), t.TempDir()
	file := filepath.Join(dir, "redis.conf")
	must(t, os.WriteFile(file, fmt.Appendf(nil, "bind 127.0.0.1\nport %s\nsave \"\"\n%s\n", port, settings), 0o600))
	ctx, kill := context.WithTimeout(t.Context(), time.Minute)
	cmd := exec.CommandContext(ctx, info.Item("Server", "executable"), append([]string{file}, args...)...)
	cmd.Dir = dir
	out, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	t.Cleanup(func() {
		kill()
		_ = cmd.Wait()
	})
	return server{"127.0.0.1:" + port, port, bufio.NewScanner(out)}
}

func (s server) await(t *testing.T, text string) server {
	t.Helper()
	var seen []string
	for s.log.Scan() {
		if seen = append(seen, s.log.Text()); strings.Contains(s.log.Text(), text) {
			return s
		}
	}
	t.Fatalf("Redis ended without logging %q:\n%s", text, strings.Join(seen, "\n"))
	return s
}

func wantClient(t *testing.T, client redis.UniversalClient, user string, db int) {
	t.Helper()
	info, err := client.ClientInfo(t.Context()).Result()
	must(t, err)
	if info.User != user || info.DB != db {
		t.Errorf("connected as %s to db %d, want %s and %d", info.User, info.DB, user, db)
	}
}

func TestPasswordAndDatabase(t *testing.T) {
	s := startRedis(t, "requirepass p/w\nuser app on >other ~* +@all").await(t, ready)
	wantClient(t, open(t, "redis://:p%%2Fw@%s/3", s.address), "default", 3)
	wantClient(t, open(t, "{address: %s, username: app, password: other, db: 2}", s.address), "app", 2)

	err := open(t, "redis://:hunter2@%s", s.address).Ping(t.Context()).Err()
	if !redis.IsAuthError(err) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a wrong password gave %v", err)
	}
}

func TestHandshakeSendsNothingThatAnACLRefuses(t *testing.T) {
	s := startRedis(t, "user app on >pw ~* +ping").await(t, ready)
	must(t, open(t, "redis://app:pw@%s", s.address).Ping(t.Context()).Err())
	stats, err := open(t, "%s", s.address).Info(t.Context(), "errorstats").Result()
	must(t, err)
	if strings.Contains(stats, "errorstat_") {
		t.Errorf("the server refused a command:\n%s", stats)
	}
}

func TestDeadlineEndsARead(t *testing.T) {
	client := open(t, "%s", stacktest.Address(t, stack.Redis))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := client.BLPop(ctx, 10*time.Second, stacktest.Site(t)).Err(); !os.IsTimeout(err) {
		t.Errorf("got %v, want a timeout", err)
	}
}

func TestCluster(t *testing.T) {
	s := startRedis(t, "cluster-enabled yes\ncluster-announce-ip 127.0.0.1\ncluster-port "+freePort(t)).await(t, ready)
	must(t, open(t, "%s", s.address).ClusterAddSlotsRange(t.Context(), 0, 16383).Err())
	s.await(t, "Cluster state changed: ok")

	client := open(t, "{address: %s, cluster: true}", s.address)
	if _, ok := client.(*redis.ClusterClient); !ok {
		t.Fatalf("got a %T", client)
	}
	must(t, client.Set(t.Context(), "k", "v", 0).Err())
}

func TestSentinel(t *testing.T) {
	master := startRedis(t, "requirepass data").await(t, ready)
	settings := fmt.Sprintf("requirepass watch\nsentinel monitor main 127.0.0.1 %s 1\nsentinel auth-pass main data", master.port)
	sentinel := startRedis(t, settings, "--sentinel").await(t, "+monitor")
	wantClient(t, open(t, "{addresses: [%s], password: data, db: 1, sentinel: {master: main, password: watch}}", sentinel.address), "default", 1)
}

// selfSigned writes a certificate for redis.test, which serves as authority, server and client.
func selfSigned(t *testing.T) (cert, key string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{"redis.test"}, NotAfter: time.Now().Add(time.Hour)}
	template.Subject.CommonName = "redis.test"
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	cert, key = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	must(t, os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600))
	must(t, os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	return cert, key
}

func TestMutualTLS(t *testing.T) {
	cert, key := selfSigned(t)
	port := freePort(t)
	startRedis(t, fmt.Sprintf("tls-port %s\ntls-cert-file %q\ntls-ca-cert-file %[2]q\ntls-key-file %q", port, cert, key)).await(t, ready)

	wantClient(t, open(t, "{address: 127.0.0.1:%s, tls: {ca: %q, cert: %[2]q, key: %q, server_name: redis.test}}", port, cert, key), "default", 0)
	if err := open(t, "rediss://127.0.0.1:%s", port).Ping(t.Context()).Err(); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("an untrusted server gave %v", err)
	}
}
