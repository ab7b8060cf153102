package localstack

import (
	"context"
	"fmt"
)

func redis() Definition {
	program := CondaProgram("redis", "redis-server", "8.8.0")
	return Definition{
		Service:   Redis,
		Program:   program,
		Ports:     Ports{MainPort: 6379},
		Listening: "Server initialized",
		Probe:     probeRedis,
		Command: func(_ context.Context, in Instance) (Command, error) {
			return Command{Args: []string{
				in.Path(program, "bin", "redis-server"),
				"--bind", Host, "--port", in.Ports.Number(MainPort), "--dir", in.Data,
				"--maxmemory-policy", "noeviction",
				"--appendonly", "yes", "--appendfsync", "everysec",
				// The append-only file is enough. Snapshots, and rewrites from the default
				// 64 MB on, would fork and write the same data again during a bulk load.
				"--save", "", "--auto-aof-rewrite-min-size", "1gb",
			}}, nil
		},
	}
}

// probeRedis fails while Redis is loading its data, when PING gives -LOADING.
func probeRedis(ctx context.Context, ports Ports) error {
	const pong = "+PONG\r\n"
	reply, err := Exchange(ctx, ports.Address(MainPort), []byte("PING\r\n"), len(pong))
	if err == nil && string(reply) != pong {
		return fmt.Errorf("PING gave %q", reply)
	}
	return err
}
