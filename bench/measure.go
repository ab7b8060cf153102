package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/receipt"
	"feeder/internal/stack"
)

const (
	dataFile     = "users.parquet"
	commandsFile = "users.resp"
	configText   = `connections: {temporal: %q, redis: %q}
pipelines:
  users: {kind: features, source: {file: ` + dataFile + `}, key: ID}
`
)

type measurement struct {
	took time.Duration
	// peak is the process's, and stored is what Redis grew by.
	peak, stored uint64
}

// A bench has servers of its own, since it empties Redis before each measurement.
type bench struct {
	dir, feeder string
	stack       *stack.Stack
	redis       *redis.Client
}

func setUp(ctx context.Context, feeder string) (*bench, error) {
	usual, err := stack.Default(nil)
	if err != nil {
		return nil, err
	}
	b := &bench{feeder: feeder}
	if b.dir, err = os.MkdirTemp("", "feeder-bench-"); err != nil {
		return nil, err
	}
	b.stack = &stack.Stack{Home: b.dir, Programs: filepath.Join(usual.Home, "programs"), Log: os.Stderr}
	if err := os.WriteFile(filepath.Join(b.dir, stack.FreePortsFile), nil, 0o600); err != nil {
		return nil, errors.Join(err, b.tearDown())
	}
	up, err := b.stack.Up(ctx, stack.Temporal, stack.Redis)
	if err == nil {
		b.redis = redis.NewClient(&redis.Options{Addr: up[1].Address, ReadTimeout: 5 * time.Minute})
		// Persistence would slow Redis for both contenders, and so flatter the ratio.
		err = b.redis.ConfigSet(ctx, "appendonly", "no").Err()
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(b.dir, "feeder.yaml"), fmt.Appendf(nil, configText, up[0].Address, up[1].Address), 0o600)
	}
	if err != nil {
		return nil, errors.Join(err, b.tearDown())
	}
	return b, nil
}

func (b *bench) tearDown() error {
	_, err := b.stack.Down(context.Background())
	return errors.Join(err, os.RemoveAll(b.dir))
}

func (b *bench) pipe(ctx context.Context, rows int) (measurement, error) {
	programs, _ := filepath.Glob(filepath.Join(b.stack.Programs, "redis-*", "bin", "redis-cli"))
	if len(programs) == 0 {
		return measurement{}, fmt.Errorf("no redis-cli under %s", b.stack.Programs)
	}
	commands, err := os.Open(filepath.Join(b.dir, commandsFile))
	if err != nil {
		return measurement{}, err
	}
	defer commands.Close()
	command := exec.CommandContext(ctx, programs[0], "-u", "redis://"+b.redis.Options().Addr, "--pipe")
	command.Stdin = commands
	m, _, err := b.measure(ctx, command)
	if keys := b.redis.DBSize(ctx).Val(); err == nil && keys != int64(rows) {
		err = fmt.Errorf("redis-cli wrote %d keys, not %d", keys, rows)
	}
	return m, err
}

// publish times the whole command, from its start to its exit, with every check on.
func (b *bench) publish(ctx context.Context, rows int) (measurement, error) {
	m, output, err := b.measure(ctx, exec.CommandContext(ctx, b.feeder, "run", "users", "--worker", "--json", "-c", filepath.Join(b.dir, "feeder.yaml")))
	if err != nil {
		return m, err
	}
	var r receipt.Receipt
	if err := json.Unmarshal(output, &r); err != nil {
		return m, err
	}
	if r.Outcome != receipt.Published || r.Counts.Written != int64(rows) {
		return m, fmt.Errorf("the run was %s with %d of %d rows", r.Outcome, r.Counts.Written, rows)
	}
	return m, nil
}

func (b *bench) measure(ctx context.Context, command *exec.Cmd) (m measurement, output []byte, err error) {
	if err := b.redis.FlushAll(ctx).Err(); err != nil {
		return m, nil, err
	}
	before, err := b.dataMemory(ctx)
	if err != nil {
		return m, nil, err
	}
	start := time.Now()
	output, err = command.Output()
	m.took = time.Since(start)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return m, nil, fmt.Errorf("%s: %w\n%s", command, err, exit.Stderr)
	} else if err != nil {
		return m, nil, err
	}
	if usage, ok := command.ProcessState.SysUsage().(*syscall.Rusage); ok {
		if m.peak = uint64(usage.Maxrss); runtime.GOOS != "darwin" {
			m.peak *= 1024
		}
	}
	after, err := b.dataMemory(ctx)
	m.stored = after - min(before, after)
	return m, output, err
}

// dataMemory is what Redis uses, less its buffers.
func (b *bench) dataMemory(ctx context.Context) (uint64, error) {
	info := b.redis.InfoMap(ctx, "memory")
	var bytes [3]uint64
	for i, name := range []string{"used_memory", "mem_not_counted_for_evict", "mem_clients_normal"} {
		bytes[i], _ = strconv.ParseUint(info.Item("Memory", name), 10, 64)
	}
	return bytes[0] - bytes[1] - bytes[2], info.Err()
}
