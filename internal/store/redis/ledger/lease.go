package ledger

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/fault"
	"feeder/internal/run/catalog"
)

// A lease stores its expiry in a field and goes by Redis's clock. With a TTL, a volatile
// eviction policy could drop it, and its last fencing token would be forgotten.
const leaseClock = evenWhenFull + `
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local lease = redis.call('HMGET', KEYS[1], 'holder', 'turn', 'expires')
local holder, turn, expires = lease[1], tonumber(lease[2]) or 0, tonumber(lease[3]) or 0
local function extend() redis.call('HSET', KEYS[1], 'expires', string.format('%d', now + ARGV[2])) end
`

var (
	acquireLease = redis.NewScript(leaseClock + `
local format = redis.call('HGET', KEYS[1], 'format')
if format and format ~= ARGV[4] then return {-1, format} end
if holder ~= ARGV[1] then
  if holder and expires > now then return {0, holder} end
  turn = math.max(turn, tonumber(ARGV[3])) + 1
  redis.call('HSET', KEYS[1], 'holder', ARGV[1], 'turn', string.format('%d', turn), 'format', ARGV[4])
end
extend()
return {turn, ARGV[1]}`)

	renewLease = redis.NewScript(leaseClock + `
if turn == 0 then return 'unknown' end
if holder ~= ARGV[1] then return 'lost' end
extend()
return 'held'`)

	leaseHolder = redis.NewScript(`
local clock = redis.call('TIME')
local lease = redis.call('HMGET', KEYS[1], 'holder', 'expires')
return lease[1] and tonumber(lease[2]) > clock[1] * 1000 + clock[2] / 1000 and lease[1] or ''`)

	leaseLapsed = redis.NewScript(`
local clock = redis.call('TIME')
local expires = redis.call('HGET', KEYS[1], 'expires')
return expires and math.max(clock[1] * 1000 + math.floor(clock[2] / 1000) - expires, 0) or 0`)

	releaseLease = redis.NewScript(`
if redis.call('HGET', KEYS[1], 'holder') == ARGV[1] then redis.call('HDEL', KEYS[1], 'holder', 'expires') end
return 0`)
)

// Acquire gives holder the batch lease for ttl, with a fencing token higher than any before and than after.
// Passing the target's latest token there keeps tokens rising if the ledger was lost.
// While someone else holds the lease, it returns the token 0 and that holder's name.
func (l *Ledger) Acquire(
	ctx context.Context, holder string, after catalog.FencingToken, ttl time.Duration,
) (token catalog.FencingToken, heldBy string, err error) {
	reply, err := acquireLease.Run(ctx, l.client, []string{l.key("lease")}, holder, ttl.Milliseconds(), int64(after), format).Slice()
	if err != nil {
		return 0, "", failed("take the lease", err)
	}
	number, _ := reply[0].(int64)
	heldBy, _ = reply[1].(string)
	if number < 0 {
		return 0, "", otherFormat(heldBy)
	}
	return catalog.FencingToken(number), heldBy, nil
}

// Renew extends holder's lease, even an expired one if nobody has taken it since.
func (l *Ledger) Renew(ctx context.Context, holder string, ttl time.Duration) error {
	state, err := renewLease.Run(ctx, l.client, []string{l.key("lease")}, holder, ttl.Milliseconds()).Text()
	switch state {
	case "unknown":
		return fault.Corrupt.Errorf("the ledger knows nothing of this run's lease: " +
			"it was wiped, or this site's workers use different connections")
	case "lost":
		return errLeaseLost
	}
	return failed("renew the lease", err)
}

// Holder returns who has the lease, or "" if it is free or has expired.
func (l *Ledger) Holder(ctx context.Context) (string, error) {
	holder, err := leaseHolder.Run(ctx, l.client, []string{l.key("lease")}).Text()
	return holder, failed("read the lease", err)
}

// Lapsed returns for how long the lease has been expired. It is zero for one that is held, was released or was never taken.
func (l *Ledger) Lapsed(ctx context.Context) (time.Duration, error) {
	lapsed, err := leaseLapsed.Run(ctx, l.client, []string{l.key("lease")}).Int64()
	return time.Duration(lapsed) * time.Millisecond, failed("read the lease", err)
}

// PollLease returns the ledger whose lease a worker takes for each poll of a pipeline's stream.
func (l *Ledger) PollLease(pipeline string) *Ledger { return l.LeaderLease("stream/" + pipeline) }

// Release ends holder's lease, and leaves anyone else's alone.
func (l *Ledger) Release(ctx context.Context, holder string) error {
	return failed("release the lease", releaseLease.Run(ctx, l.client, []string{l.key("lease")}, holder).Err())
}
