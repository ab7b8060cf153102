package stacktest

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"feeder/internal/localstack"
)

// RedisVersion is that of `feeder up`.
const RedisVersion = "8.8.0"

// Redis starts a further Redis server in s, and returns its address. The settings are lines of its config file, where
// {bus} stands for a second port. With a `sentinel` line, it is a sentinel. It keeps nothing on disk unless they say so.
func Redis(tb testing.TB, s *localstack.Stack, name localstack.Service, version string, settings ...string) string {
	tb.Helper()
	return RedisFrom(tb, s, name, localstack.CondaProgram("redis", "redis-server", version), settings...)
}

// RedisFrom is Redis for any program that has a redis-server.
func RedisFrom(tb testing.TB, s *localstack.Stack, name localstack.Service, program localstack.Program, settings ...string) string {
	tb.Helper()
	text := strings.Join(settings, "\n")
	definition := localstack.Definition{
		Service:   name,
		Program:   program,
		Ports:     localstack.Ports{localstack.MainPort: 0, "bus": 0},
		Listening: "Ready to accept connections",
		// The line in its log is proof enough, and a probe would need the test's password and certificate.
		Probe: func(context.Context, localstack.Ports) error { return nil },
	}
	var mode []string
	if strings.Contains(text, "sentinel monitor") {
		definition.Listening, mode = "+monitor", []string{"--sentinel"}
	}
	definition.Command = func(_ context.Context, in localstack.Instance) (localstack.Command, error) {
		path := filepath.Join(in.Data, "redis.conf")
		config := "bind " + localstack.Host + "\nport " + in.Ports.Number(localstack.MainPort) + "\nsave ''\n" +
			strings.ReplaceAll(text, "{bus}", in.Ports.Number("bus"))
		args := append([]string{in.Path(program, "bin", "redis-server"), path}, mode...)
		return localstack.Command{Args: args}, os.WriteFile(path, []byte(config+"\n"), 0o600)
	}
	s.Extra = append(s.Extra, definition)
	return Up(tb, s, name)[0].Address
}
