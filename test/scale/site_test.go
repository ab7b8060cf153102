// Package scale runs Feeder on Redis as it is deployed at scale, and on servers that ask for TLS and a password.
package scale

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/tidwall/gjson"

	"feeder/internal/cli"
	"feeder/internal/config"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/site/connect"
	"feeder/internal/store/redis/redisclient"
)

var full = flag.Bool("full", false, "also run the tests that start an Elasticsearch and a Milvus of their own")

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A site is a folder with a config.
type site struct {
	t         *testing.T
	name, dir string
}

func newSite(t *testing.T) site {
	t.Helper()
	return site{t, stacktest.Site(t), t.TempDir()}
}

// configure takes the config from the connections on, of which the first is to the shared Temporal.
func (s site) configure(format string, args ...any) {
	s.write("feeder.yaml", fmt.Sprintf("site: %s\nconnections:\n  temporal: %s\n", s.name, stacktest.Address(s.t, localstack.Temporal))+fmt.Sprintf(format, args...))
}

func (s site) write(name, text string) {
	must(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

// writeUsers makes every row tell its edition.
func (s site) writeUsers(rows int, edition string) {
	text := []byte("id,edition\n")
	for id := range rows {
		text = fmt.Appendf(text, "%d,%s\n", id, edition)
	}
	s.write("users.csv", string(text))
}

// redis returns the client that Feeder makes of the connection of that name.
func (s site) redis() redisclient.Client {
	cfg, err := config.Load(filepath.Join(s.dir, "feeder.yaml"))
	must(s.t, err)
	pool := connect.NewPool(cfg, nil)
	s.t.Cleanup(func() { _ = pool.Close() })
	client, err := pool.Redis(s.t.Context(), "redis")
	must(s.t, err)
	return client
}

func (s site) feeder(stderr io.Writer, args ...string) (code int, output string) {
	var out bytes.Buffer
	code = cli.Main(s.t.Context(), append([]string{"--json", "-c", filepath.Join(s.dir, "feeder.yaml")}, args...), &out, stderr)
	return code, out.String()
}

// start begins a command with a worker of its own. What it returns waits for the receipt.
func (s site) start(args ...string) (wait func(outcome string) gjson.Result) {
	done := make(chan string, 1)
	go func() {
		_, output := s.feeder(s.t.Output(), append(args, "--worker")...)
		done <- output
	}()
	return func(outcome string) gjson.Result {
		s.t.Helper()
		receipt := gjson.Parse(<-done)
		if receipt.Get("outcome").Str != outcome {
			s.t.Fatalf("feeder %s should have been %s: %s", args, outcome, receipt)
		}
		return receipt
	}
}

// served reads some hundreds of users from all over, and returns the one edition that they are all of.
func (s site) served(rows int) string {
	s.t.Helper()
	args := []string{"get", "users"}
	for id := 0; id < rows; id += rows / 300 {
		args = append(args, fmt.Sprint(id))
	}
	code, output := s.feeder(s.t.Output(), args...)
	edition := gjson.Get(output, "value.edition").Str
	if code != 0 || strings.Count(output, `"edition":"`+edition+`"`) != len(args)-2 {
		s.t.Fatalf("exit code %d, and not one edition:\n%.2000s", code, output)
	}
	return edition
}

func dial(t *testing.T, address string) *redis.Client {
	t.Helper()
	client := redis.NewClient(&redis.Options{Addr: address})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// buckets returns the keys on one server that hold the rows of users.
func (s site) buckets(server *redis.Client, version string) []string {
	keys, err := server.Keys(s.t.Context(), "feeder:"+s.name+":features:users:{"+version+":*}").Result()
	must(s.t, err)
	return keys
}

// stored counts the rows of users on one server, over the versions that match.
func (s site) stored(server *redis.Client, version string) (rows int) {
	for _, key := range s.buckets(server, version) {
		rows += max(int(server.HLen(s.t.Context(), key).Val())-1, 0)
	}
	return rows
}

// startWorker runs a worker until the test ends.
func (s site) startWorker() {
	ctx, stop := context.WithCancel(s.t.Context())
	stopped := make(chan int)
	go func() {
		stopped <- cli.Main(ctx, []string{"-c", filepath.Join(s.dir, "feeder.yaml"), "worker"}, s.t.Output(), s.t.Output())
	}()
	s.t.Cleanup(func() {
		stop()
		<-stopped
	})
}
