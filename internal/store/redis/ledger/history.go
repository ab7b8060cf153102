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
	args := append([]any{r.Times.End.UnixMicro(), document{r}, maxReceipts}, latestFields(r)...)
	return failed("save the receipt", addReceipt.Run(ctx, l.client, []string{l.key("receipts"), l.key("latest")}, args...).Err())
}

// AddChange stores the receipt of an action with no workflow, even when Redis is full. The last 100 are kept.
// They are apart from the runs' receipts, so that none is taken for the last run.
func (l *Ledger) AddChange(ctx context.Context, r receipt.Receipt) error {
	args := []any{r.Times.End.UnixMicro(), document{r}, maxReceipts}
	return failed("save the receipt", addReceipt.Run(ctx, l.client, []string{l.key("changes")}, args...).Err())
}

// Receipts returns up to limit receipts of runs, newest first.
func (l *Ledger) Receipts(ctx context.Context, limit int64) ([]receipt.Receipt, error) {
	return l.newestReceipts(ctx, "receipts", limit)
}

// Changes returns up to limit receipts of actions with no workflow, newest first.
func (l *Ledger) Changes(ctx context.Context, limit int64) ([]receipt.Receipt, error) {
	return l.newestReceipts(ctx, "changes", limit)
}

func (l *Ledger) newestReceipts(ctx context.Context, set string, limit int64) ([]receipt.Receipt, error) {
	newest := redis.ZRangeArgs{Key: l.key(set), Start: 0, Stop: limit - 1, Rev: true}
	return readAll[receipt.Receipt]("read the receipts", l.client.ZRangeArgs(ctx, newest))
}
