package ledger

import (
	"context"

	"github.com/redis/go-redis/v9"

	"feeder/internal/fault"
	"feeder/internal/run/dlq"
)

// DeadLetters returns the first stored dead letters in source order, up to limit, or all if it is zero.
func (l Load) DeadLetters(ctx context.Context, limit int64) ([]dlq.DeadLetter, error) {
	documents, err := l.ledger.rangeOf(ctx, l.key("dead"), 0, limit)
	if err != nil {
		return nil, err
	}
	return decodeAll[dlq.DeadLetter](documents)
}

// CountDeadLetters returns how many are stored.
func (l Load) CountDeadLetters(ctx context.Context) (int64, error) {
	n, err := l.ledger.client.ZCard(ctx, l.key("dead")).Result()
	return n, failed("count the dead letters", err)
}

// ConfirmDeadLetters returns once n dead letters are stored and would outlast a failover. One during the
// load can lose the letters of a checkpoint, while the next checkpoint still counts them.
func (l Load) ConfirmDeadLetters(ctx context.Context, n int64) error {
	if n == 0 {
		return nil
	}
	if err := l.ledger.client.AwaitReplicas(ctx, l.key("dead")); err != nil {
		return failed("replicate the dead letters", err)
	}
	stored, err := l.CountDeadLetters(ctx)
	if err == nil && stored < n {
		return fault.Corrupt.Errorf("the ledger has only %d of this load's %d dead letters; the next run loads it again", stored, n)
	}
	return err
}

var dropDeadLetters = redis.NewScript(`
local count = redis.call('ZCARD', KEYS[1])
redis.call('UNLINK', KEYS[1])
return count`)

// DropDeadLetters removes them and returns how many there were.
func (l Load) DropDeadLetters(ctx context.Context) (int64, error) {
	n, err := dropDeadLetters.Run(ctx, l.ledger.client, []string{l.key("dead")}).Int64()
	return n, failed("drop the dead letters", err)
}
