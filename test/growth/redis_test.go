package growth

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
)

// A command is an entry of Redis's slow log.
type command struct {
	took time.Duration
	text string
}

// slowestOf returns the slowest of the entries that were logged while Redis used so much CPU.
// The log goes by the clock, so it also counts time in which another process had the core.
// No command can have worked for longer than the whole server did.
func slowestOf(entries []redis.SlowLog, cpu time.Duration) command {
	var slowest command
	for _, entry := range entries {
		if took := min(entry.Duration, cpu); took > slowest.took {
			slowest = command{took, fmt.Sprintf("%.200q", strings.Join(entry.Args, " "))}
		}
	}
	return slowest
}

// A watchedRedis is a new server, whose slow log is read and emptied a hundred times a second.
type watchedRedis struct {
	*redis.Client
	t *testing.T

	mu      sync.Mutex
	cpu     time.Duration
	slowest command
}

func watchRedis(t *testing.T) *watchedRedis {
	t.Helper()
	address := stacktest.Redis(t, stacktest.Private(t), "watched", stacktest.RedisVersion,
		"slowlog-log-slower-than 1000", "slowlog-max-len 10000")
	r := &watchedRedis{t: t, Client: redis.NewClient(&redis.Options{Addr: address, ReadTimeout: 5 * time.Minute, MaxRetries: -1})}
	var watching sync.WaitGroup
	watching.Go(func() {
		for t.Context().Err() == nil {
			r.poll()
			time.Sleep(10 * time.Millisecond)
		}
	})
	t.Cleanup(func() {
		watching.Wait()
		_ = r.Close()
	})
	return r
}

// poll returns the CPU that Redis's main thread has used, and the slowest command so far.
func (r *watchedRedis) poll() (time.Duration, command) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ctx := context.Background()
	tx := r.TxPipeline()
	info := tx.InfoMap(ctx, "cpu")
	log := tx.SlowLogGet(ctx, -1)
	tx.Do(ctx, "slowlog", "reset")
	if _, err := tx.Exec(ctx); err != nil {
		r.t.Errorf("reading the slow log: %v", err)
		return r.cpu, r.slowest
	}
	seconds := r.figure(info, "CPU", "used_cpu_sys_main_thread") + r.figure(info, "CPU", "used_cpu_user_main_thread")
	cpu := time.Duration(seconds * float64(time.Second))
	if slowest := slowestOf(log.Val(), cpu-r.cpu); slowest.took > r.slowest.took {
		r.slowest = slowest
	}
	r.cpu = cpu
	return r.cpu, r.slowest
}

// memory waits until Redis has freed what was unlinked.
func (r *watchedRedis) memory() (peak, kept uint64) {
	var info *redis.InfoCmd
	testwait.Until(r.t, "Redis has freed what was unlinked", func() bool {
		info = r.InfoMap(r.t.Context(), "memory")
		return r.figure(info, "Memory", "lazyfree_pending_objects") == 0
	})
	return uint64(r.figure(info, "Memory", "used_memory_peak")), uint64(r.figure(info, "Memory", "used_memory"))
}

func (r *watchedRedis) figure(info *redis.InfoCmd, section, name string) float64 {
	figure, err := strconv.ParseFloat(info.Item(section, name), 64)
	if err != nil {
		r.t.Errorf("Redis's INFO has no %s: %v", name, info.Err())
	}
	return figure
}

func TestTimeOffTheCPUIsNotBlamedOnACommand(t *testing.T) {
	log := []redis.SlowLog{
		{Duration: 2 * time.Millisecond, Args: []string{"get", "a"}},
		{Duration: 80 * time.Millisecond, Args: []string{"del", "b"}},
	}
	for cpu, want := range map[time.Duration]time.Duration{3 * time.Millisecond: 3 * time.Millisecond, time.Second: 80 * time.Millisecond} {
		if got := slowestOf(log, cpu); got != (command{want, `"del b"`}) {
			t.Errorf("with %s of CPU, the slowest is %v", cpu, got)
		}
	}
}

func TestASlowScriptIsSeen(t *testing.T) {
	needLinux(t)
	r := watchRedis(t)
	// The script ends by the CPU that it has used, so a busy machine only makes it longer.
	const spin = `local function cpu() return tonumber(redis.call("info", "cpu"):match("used_cpu_user_main_thread:([%d.]+)")) end
local start = cpu()
while cpu() < start + 0.06 do end
return 0`
	if err := r.Eval(t.Context(), spin, nil).Err(); err != nil {
		t.Fatal(err)
	}
	if _, slowest := r.poll(); slowest.took <= maxCommand {
		t.Errorf("the slowest command is %v", slowest)
	}
}
