package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/milvus-io/milvus-sdk-go/v2/client"
	"github.com/redis/go-redis/v9"
	"go.temporal.io/api/serviceerror"
	temporal "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"feeder/internal/config"
	"feeder/internal/localstack"
	"feeder/internal/run/receipt"
)

// Each config goes on from the connections to Temporal and Redis.
const (
	dataFile   = "users.parquet"
	tagsConfig = `  elasticsearch: %s
pipelines:
  movies: {kind: tags, source: {file: movies.csv}, key: id, tags: [genres, keywords], fields: [year, studio], cursor: updated_at}
`
)

func featuresConfig(more string) string {
	return fmt.Sprintf("pipelines:\n  users: {kind: features, source: {file: %s}, key: ID, select: [%s], %s}\nserving: {cache: false}\n",
		dataFile, strings.Join(featureNames(), ", "), more)
}

// A bench has servers of its own, since it empties them before each measurement.
type bench struct {
	dir      string
	stack    *localstack.Stack
	redis    *redis.Client
	milvus   client.Client
	temporal temporal.Client
	// connections starts each config, and elastic is a URL.
	connections, elastic string
}

func setUp(ctx context.Context) (*bench, error) {
	usual, err := localstack.Default(nil)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "feeder-bench-")
	if err != nil {
		return nil, err
	}
	b := &bench{dir: dir, stack: &localstack.Stack{Home: dir, Programs: filepath.Join(usual.Home, "programs"), Log: os.Stderr}}
	if err := b.start(ctx); err != nil {
		return nil, errors.Join(err, b.tearDown())
	}
	return b, nil
}

func (b *bench) start(ctx context.Context) error {
	if err := os.WriteFile(filepath.Join(b.dir, localstack.FreePortsFile), nil, 0o600); err != nil {
		return err
	}
	up, err := b.stack.Up(ctx, localstack.Temporal, localstack.Redis)
	if err != nil {
		return err
	}
	b.connections = fmt.Sprintf("connections:\n  temporal: %s\n  redis: %s\n", up[0].Address, up[1].Address)
	b.redis = redis.NewClient(&redis.Options{Addr: up[1].Address, ReadTimeout: 5 * time.Minute})
	b.temporal, err = temporal.DialContext(ctx, temporal.Options{
		HostPort: up[0].Address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
		ConnectionOptions: temporal.ConnectionOptions{GrpcCompression: &temporal.GrpcCompressionNone{}}, // as Feeder's
	})
	if err != nil {
		return err
	}
	// Persistence would slow Redis for both contenders, and so flatter the ratio.
	return errors.Join(b.redis.ConfigSet(ctx, "appendonly", "no").Err(), b.configure(featuresConfig("")))
}

func (b *bench) configPath() string { return filepath.Join(b.dir, "feeder.yaml") }

func (b *bench) configure(rest string) error { return b.write("feeder.yaml", b.connections+rest) }

func (b *bench) tearDown() error {
	_, err := b.stack.Down(context.Background())
	return errors.Join(err, os.RemoveAll(b.dir))
}

// run measures `feeder run` with a worker of its own, and checks that it wrote every row.
func (b *bench) run(ctx context.Context, pipeline string, rows int, flags ...string) (m measurement, r receipt.Receipt, err error) {
	args := append([]string{"run", pipeline, "--worker", "--json", "-c", b.configPath()}, flags...)
	m, output, err := measure(exec.CommandContext(ctx, *feeder, args...))
	if err == nil {
		err = json.Unmarshal(output, &r)
	}
	m.rows = rows
	if err == nil && (r.Outcome != receipt.Published || r.Counts.Written != int64(rows)) {
		err = fmt.Errorf("the run was %s with %d of %d rows", r.Outcome, r.Counts.Written, rows)
	}
	return m, r, err
}

// wipe empties Redis, and has Temporal forget what the config's pipelines have published, so that the next run is a first one.
func (b *bench) wipe(ctx context.Context) error {
	cfg, err := config.Load(b.configPath())
	if err != nil {
		return err
	}
	for _, name := range cfg.Names() {
		err := b.temporal.TerminateWorkflow(ctx, cfg.Site+"/"+name+"/memory", "", "a new measurement")
		if _, none := errors.AsType[*serviceerror.NotFound](err); err != nil && !none {
			return err
		}
	}
	return b.redis.FlushAll(ctx).Err()
}
