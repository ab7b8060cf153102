package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/dustin/go-humanize"
)

const (
	minPublishRatio = 0.5
	// maxGrowth bounds a row's time against that on a tenth of the rows.
	maxGrowth    = 1.5
	commandsFile = "users.resp"
)

// generateFeatures uses another process, because a child's peak memory starts from that of its parent.
func (b *bench) generateFeatures(ctx context.Context, rows int) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	child := exec.CommandContext(ctx, self, "-generate", b.dir, "-rows", strconv.Itoa(rows))
	child.Stderr = os.Stderr
	return errors.Join(child.Run(), b.configure(featuresConfig("")))
}

// features measures a publish beside `redis-cli --pipe` writing the same bytes to the same Redis.
func (b *bench) features(ctx context.Context, rows, rounds int) error {
	if err := b.generateFeatures(ctx, rows/10); err != nil {
		return err
	}
	small, err := b.publish(ctx, rows/10)
	if err != nil {
		return err
	}
	if err := b.generateFeatures(ctx, rows); err != nil {
		return err
	}
	pipe, publish, err := alternate(rounds,
		func() (measurement, error) { return b.pipe(ctx, rows) },
		func() (measurement, error) { return b.publish(ctx, rows) })
	if err != nil {
		return err
	}
	title := humanize.Comma(int64(rows)) + " rows of 20 features from Parquet to Redis"
	return errors.Join(
		report(title, minPublishRatio, pipe.named("redis-cli --pipe"),
			publish.named("feeder run, with its worker"), small.named("the same on a tenth of the rows")),
		atMost("time per row against a tenth of the rows", publish.took.Seconds()/10/small.took.Seconds(), maxGrowth))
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
	m, err := b.intoEmptyRedis(ctx, func() (measurement, error) {
		m, _, err := measure(command)
		return m, err
	})
	if keys := b.redis.DBSize(ctx).Val(); err == nil && keys != int64(rows) {
		err = fmt.Errorf("redis-cli wrote %d keys, not %d", keys, rows)
	}
	m.rows, m.peak = rows, 0
	return m, err
}

// publish times the whole command, from its start to its exit, with every check on.
func (b *bench) publish(ctx context.Context, rows int) (measurement, error) {
	return b.intoEmptyRedis(ctx, func() (measurement, error) {
		m, _, err := b.run(ctx, "users", rows)
		return m, err
	})
}

func (b *bench) intoEmptyRedis(ctx context.Context, load func() (measurement, error)) (measurement, error) {
	if err := b.wipe(ctx); err != nil {
		return measurement{}, err
	}
	before, err := b.dataMemory(ctx)
	if err != nil {
		return measurement{}, err
	}
	m, err := load()
	if err != nil {
		return m, err
	}
	after, err := b.dataMemory(ctx)
	m.stored = after - min(before, after)
	return m, err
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
