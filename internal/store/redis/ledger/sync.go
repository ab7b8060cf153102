package ledger

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"

	"feeder/internal/fault"
)

// saveState writes only for the lease's holder, and only over the state that it read.
var saveState = redis.NewScript(evenWhenFull + `
if redis.call('HGET', KEYS[1], 'holder') ~= ARGV[1] then return 'lost' end
local stored = redis.call('GET', KEYS[2]) or ''
if stored ~= ARGV[2] and stored ~= ARGV[3] then return 'changed' end
redis.call('SET', KEYS[2], ARGV[3])
return 'saved'`)

// State returns a sync's state, which holds its cursor, or "" if there is none.
func (l *Ledger) State(ctx context.Context) (string, error) {
	state, err := l.client.Get(ctx, l.key("cursor")).Result()
	if errors.Is(err, redis.Nil) {
		return "", nil
	}
	return state, failed("read the cursor", err)
}

// SaveState replaces the state before with after, provided that holder has the lease.
func (l *Ledger) SaveState(ctx context.Context, holder, before, after string) error {
	result, err := saveState.Run(ctx, l.client, []string{l.key("lease"), l.key("cursor")}, holder, before, after).Text()
	switch result {
	case "lost":
		return errLeaseLost
	case "changed":
		return errors.New("another attempt changed the cursor's state")
	}
	return failed("save the cursor", err)
}

// The clock keeps the sequence above writes that were in flight when Redis was lost.
var nextSequence = redis.NewScript(`
local clock = redis.call('TIME')
local last = tonumber(redis.call('HGET', KEYS[1], 'sequence')) or 0
local next = string.format('%.0f', math.max(last + 1, ARGV[1] + 1, clock[1] * 1000000 + clock[2]))
redis.call('HSET', KEYS[1], 'sequence', next)
return next`)

// Sequence returns a number above every earlier one, and above after.
func (l *Ledger) Sequence(ctx context.Context, after int64) (int64, error) {
	n, err := nextSequence.Run(ctx, l.client, []string{l.key("lease")}, after).Int64()
	return n, failed("take a sequence number", err)
}

var errLeaseLost = fault.Superseded.Errorf("this run no longer holds the pipeline's lease, as happens after a reset; " +
	"start a new run, or reset it to its first task")
