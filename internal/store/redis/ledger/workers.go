package ledger

import (
	"context"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/spec"
)

// workersKept is longer than Temporal lists a worker that has ended.
const workersKept = 10 * time.Minute

// WorkerConfig is the config that a worker runs.
type WorkerConfig struct {
	// Pipelines have their servers.
	Pipelines map[string]spec.Pipeline `json:"pipelines"`
	// Text is the hash of its config's file.
	Text string `json:"text_hash,omitempty"`
	// Refused says why the worker has not taken up its edited file.
	Refused string `json:"refused,omitempty"`
}

// Worker is what the ledger has heard from one.
type Worker struct {
	// Silence is the time since it last reported, by Redis's clock.
	Silence time.Duration
	// Config is nil once it has left.
	Config *WorkerConfig
}

func (l *Ledger) workerKeys() []string {
	roster := l.LeaderLease("workers")
	return []string{roster.key("seen"), roster.key("configs")}
}

var reportWorker = redis.NewScript(evenWhenFull + `
local now = tonumber(redis.call('TIME')[1])
local seen = redis.call('HGETALL', KEYS[1])
for i = 1, #seen, 2 do
  if now - tonumber(seen[i + 1]) > tonumber(ARGV[3]) then
    redis.call('HDEL', KEYS[1], seen[i])
    redis.call('HDEL', KEYS[2], seen[i])
  end
end
redis.call('HSET', KEYS[1], ARGV[1], now)
if ARGV[2] ~= '' then redis.call('HSET', KEYS[2], ARGV[1], ARGV[2]) end
return redis.call('HEXISTS', KEYS[2], ARGV[1])`)

// ReportWorker says that a worker of the site is alive and, unless config is nil, what it runs.
// It reports whether the ledger has the worker's config.
func (l *Ledger) ReportWorker(ctx context.Context, worker string, config *WorkerConfig) (known bool, _ error) {
	var stored any = ""
	if config != nil {
		stored = document{config}
	}
	known, err := reportWorker.Run(ctx, l.client, l.workerKeys(), worker, stored, int(workersKept.Seconds())).Bool()
	return known, failed("report a worker", err)
}

// WorkerLeft says that a worker no longer uses this ledger.
func (l *Ledger) WorkerLeft(ctx context.Context, worker string) error {
	return failed("report a worker's end", l.client.HDel(ctx, l.workerKeys()[1], worker).Err())
}

// Workers returns the site's workers that have lately reported, by their names.
func (l *Ledger) Workers(ctx context.Context) (map[string]Worker, error) {
	keys, pipe := l.workerKeys(), l.client.Pipeline()
	now, seen, configs := pipe.Time(ctx), pipe.HGetAll(ctx, keys[0]), pipe.HGetAll(ctx, keys[1])
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, failed("read the workers", err)
	}
	workers := map[string]Worker{}
	for name, at := range seen.Val() {
		seconds, _ := strconv.ParseInt(at, 10, 64) // one that is damaged is long ago
		worker := Worker{Silence: now.Val().Sub(time.Unix(seconds, 0))}
		if stored, ok := configs.Val()[name]; ok {
			var err error
			if worker.Config, err = decode[*WorkerConfig](stored); err != nil {
				return nil, err
			}
		}
		workers[name] = worker
	}
	return workers, nil
}
