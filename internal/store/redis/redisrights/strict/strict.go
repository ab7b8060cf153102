// Package strict runs a package's tests again on the other servers that Feeder supports. There, the code
// under test has only the documented rights, and a script's call only as many arguments as managed servers take.
package strict

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/store/redis/redisargs"
	"feeder/internal/store/redis/redisrights"
)

const (
	// In a test process that Rerun starts, these have the name of a server and the address of the shared one.
	serverVariable  = "FEEDER_TEST_REDIS"
	addressVariable = "FEEDER_TEST_REDIS_ADDRESS"

	user, password = "feeder", "pw-for-tests"
)

// Servers are the programs that Feeder is tested on, beside that of `feeder up`.
var Servers = map[string]localstack.Program{
	"redis-6.2": localstack.CondaProgram("redis", "redis-server", "6.2.6"),
	"valkey":    localstack.CondaProgram("valkey", "valkey-server", "9.1.0"),
}

// Rerun runs the package's tests on each of Servers, but for those whose names have one of the given words.
func Rerun(t *testing.T, skip ...string) {
	t.Helper()
	t.Parallel()
	skipped := strings.Join(append(skip, t.Name()), "|")
	for name := range Servers {
		t.Run(name, func(sub *testing.T) {
			sub.Parallel()
			tests := exec.CommandContext(sub.Context(), os.Args[0], "-test.skip", skipped)
			tests.Env = append(os.Environ(), serverVariable+"="+name, addressVariable+"="+start(sub, name))
			if output, err := tests.CombinedOutput(); err != nil || strings.Contains(string(output), "no tests to run") {
				sub.Errorf("%v\n%s", err, output)
			}
		})
	}
}

func start(tb testing.TB, server string) string {
	tb.Helper()
	rights := "user " + user + " on >" + password + " ~feeder:* resetchannels &feeder:* +info +publish +subscribe +" +
		strings.Join(redisrights.Commands(), " +")
	return stacktest.RedisFrom(tb, stacktest.Private(tb), localstack.Redis, Servers[server], rights)
}

// Shared returns the address of the server that the process's tests share.
func Shared(tb testing.TB) string {
	tb.Helper()
	if address := os.Getenv(addressVariable); address != "" {
		return address
	}
	return stacktest.Address(tb, localstack.Redis)
}

// Private returns the address of a server of the test's own.
func Private(tb testing.TB) string {
	tb.Helper()
	if server := os.Getenv(serverVariable); server != "" {
		return start(tb, server)
	}
	return stacktest.Up(tb, stacktest.Private(tb), localstack.Redis)[0].Address
}

// Client returns one for the code under test. A script's call with too many arguments fails the test.
func Client(tb testing.TB, address string) *redis.Client {
	tb.Helper()
	options := &redis.Options{Addr: address}
	if os.Getenv(serverVariable) != "" {
		options.Username, options.Password = user, password
	}
	client := redis.NewClient(options)
	client.AddHook(argumentLimit{tb})
	tb.Cleanup(func() { _ = client.Close() })
	return client
}

type argumentLimit struct{ tb testing.TB }

func (argumentLimit) DialHook(next redis.DialHook) redis.DialHook { return next }

func (a argumentLimit) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, command redis.Cmder) error {
		a.check(command)
		return next(ctx, command)
	}
}

func (a argumentLimit) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		for _, command := range commands {
			a.check(command)
		}
		return next(ctx, commands)
	}
}

func (a argumentLimit) check(command redis.Cmder) {
	if n := len(command.Args()); n > redisargs.Max && strings.HasPrefix(command.Name(), "eval") {
		a.tb.Errorf("a script's call has %d arguments", n)
	}
}
