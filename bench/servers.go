package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/milvus-io/milvus-sdk-go/v2/client"
	"github.com/redis/go-redis/v9"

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
	dir               string
	stack             *localstack.Stack
	redis             *redis.Client
	milvus            client.Client
	temporal, elastic string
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
	b.temporal, b.redis = up[0].Address, redis.NewClient(&redis.Options{Addr: up[1].Address, ReadTimeout: 5 * time.Minute})
	// Persistence would slow Redis for both contenders, and so flatter the ratio.
	return errors.Join(b.redis.ConfigSet(ctx, "appendonly", "no").Err(), b.configure(featuresConfig("")))
}

func (b *bench) configure(rest string) error {
	text := fmt.Sprintf("connections:\n  temporal: %s\n  redis: %s\n%s", b.temporal, b.redis.Options().Addr, rest)
	return os.WriteFile(filepath.Join(b.dir, "feeder.yaml"), []byte(text), 0o600)
}

func (b *bench) tearDown() error {
	_, err := b.stack.Down(context.Background())
	return errors.Join(err, os.RemoveAll(b.dir))
}

// run measures `feeder run` with a worker of its own, and checks that it wrote every row.
func (b *bench) run(ctx context.Context, pipeline string, rows int, flags ...string) (m measurement, r receipt.Receipt, err error) {
	args := append([]string{"run", pipeline, "--worker", "--json", "-c", filepath.Join(b.dir, "feeder.yaml")}, flags...)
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
