package ledger

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/fault"
)

// spoolTTL outlasts a held chunk's wait for approval, and removes what a terminated run left.
const spoolTTL = 7 * 24 * time.Hour

// Spool keeps numbered blocks of data between one step and the next, out of workflow history.
type Spool struct{ ledger *Ledger }

// Spool returns the ledger's spool.
func (l *Ledger) Spool() Spool { return Spool{l} }

func (s Spool) key(id string) string { return s.ledger.key("spool:" + id) }

// Put stores block n of id. It uses no script, in which Redis would copy a large block several times.
func (s Spool) Put(ctx context.Context, id string, n int, data []byte) error {
	pipe := s.ledger.client.Pipeline()
	// The id is listed first, so that a sweep finds a block whose expiry was never set.
	pipe.SAdd(ctx, s.ledger.key("spools"), id)
	pipe.HSet(ctx, s.key(id), strconv.Itoa(n), data)
	pipe.Expire(ctx, s.key(id), spoolTTL)
	_, err := pipe.Exec(ctx)
	return failed("spool data", err)
}

// Get returns what Put stored.
func (s Spool) Get(ctx context.Context, id string, n int) ([]byte, error) {
	data, err := s.ledger.client.HGet(ctx, s.key(id), strconv.Itoa(n)).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, fault.Refused.Errorf("the data that was read has expired from the ledger; start a new run")
	}
	return data, failed("read spooled data", err)
}

var sweepSpool = redis.NewScript(`
if redis.call('HGET', KEYS[1], 'holder') ~= ARGV[1] then return 0 end
redis.call('UNLINK', KEYS[3])
redis.call('SREM', KEYS[2], ARGV[2])
return 0`)

// Sweep removes all but keep, provided that holder has the lease.
func (s Spool) Sweep(ctx context.Context, holder string, keep ...string) error {
	ids, err := s.ledger.client.SMembers(ctx, s.ledger.key("spools")).Result()
	for _, id := range slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(keep, id) }) {
		keys := []string{s.ledger.key("lease"), s.ledger.key("spools"), s.key(id)}
		if err = sweepSpool.Run(ctx, s.ledger.client, keys, holder, id).Err(); err != nil {
			break
		}
	}
	return failed("sweep the spool", err)
}
