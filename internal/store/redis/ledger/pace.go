package ledger

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// Pace is how a writer's last write went.
type Pace int

// The paces.
const (
	Unknown Pace = iota
	Quick
	Slow
)

// The share of the rate is in 32nds. A slow write halves it, down to 2, and a quick one adds 1.
// Times are microseconds by Redis's clock, so workers' clocks need not agree.
var reserveWrite = redis.NewScript(evenWhenFull + `
local clock = redis.call('TIME')
local now = clock[1] * 1000000 + clock[2]
local state = redis.call('HMGET', KEYS[1], 'every', 'free', 'share')
local free, share = tonumber(state[2]), tonumber(state[3])
if state[1] ~= ARGV[1] or free < now - 60000000 then free, share = now, 32 end
if ARGV[3] == '1' then share = math.min(share + 1, 32) end
if ARGV[3] == '2' then share = math.max(math.floor(share / 2), 2) end
local start = math.max(free, now)
free = start + ARGV[1] * ARGV[2] / 1000 * 32 / share
redis.call('HSET', KEYS[1], 'every', ARGV[1], 'free', string.format('%.0f', free), 'share', share)
return {start - now, share}`)

// Reserve takes the pipeline's next slot to write rows, of which each is given the time every. It returns how long
// that slot is away, and the share of the rate that slow writes have left. A repeat only costs another slot.
func (l *Ledger) Reserve(ctx context.Context, every time.Duration, rows int, last Pace) (wait time.Duration, share float64, err error) {
	reply, err := reserveWrite.Run(ctx, l.client, []string{l.key("pace")}, every.Nanoseconds(), rows, int(last)).Int64Slice()
	if err != nil {
		return 0, 0, failed("reserve a write", err)
	}
	return time.Duration(reply[0]) * time.Microsecond, float64(reply[1]) / 32, nil
}
