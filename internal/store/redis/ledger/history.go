package ledger

import (
	"context"

	"github.com/redis/go-redis/v9"

	"feeder/internal/run/receipt"
)

const maxReceipts = 100

var addReceipt = redis.NewScript(`
redis.call('ZREMRANGEBYRANK', KEYS[1], 0, -ARGV[3] - 1)
redis.call('ZADD', KEYS[1], ARGV[1], ARGV[2])
redis.call('ZREMRANGEBYRANK', KEYS[1], 0, -ARGV[3] - 1)
for i = 4, #ARGV, 2 do redis.call('HSET', KEYS[2], ARGV[i], ARGV[i + 1]) end
return 0`)

// AddReceipt stores a run's receipt, even when Redis is full. The last 100 are kept.
func (l *Ledger) AddReceipt(ctx context.Context, r receipt.Receipt) error {
	args := append([]any{r.Times.End.UnixMicro(), document[receipt.Receipt]{r}, maxReceipts}, latestFields(r)...)
	return failed("save the receipt", addReceipt.Run(ctx, l.client, []string{l.key("receipts"), l.key("latest")}, args...).Err())
}

// Receipts returns up to limit receipts, newest first.
func (l *Ledger) Receipts(ctx context.Context, limit int64) ([]receipt.Receipt, error) {
	documents, err := l.client.ZRangeArgs(ctx, redis.ZRangeArgs{Key: l.key("receipts"), Start: 0, Stop: limit - 1, Rev: true}).Result()
	if err != nil {
		return nil, failed("read the receipts", err)
	}
	return decodeAll[receipt.Receipt](documents)
}
