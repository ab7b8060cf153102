package ledger

import (
	"context"
	"time"
)

// Partitions are the times in the names of the last partitions of rules that were pulled. Either may be zero.
type Partitions struct {
	// Applied is the last that the store was made to match. Pulled may be one that was held, or cut short.
	Applied time.Time `redis:"applied"`
	Pulled  time.Time `redis:"pulled"`
}

// Partitions returns what SavePartitions stored.
func (l *Ledger) Partitions(ctx context.Context) (Partitions, error) {
	var p Partitions
	err := l.client.HGetAll(ctx, l.key("partitions")).Scan(&p)
	return p, failed("read the last partition", err)
}

// SavePartitions replaces what is stored.
func (l *Ledger) SavePartitions(ctx context.Context, p Partitions) error {
	err := l.client.Eval(ctx, savePartitions, []string{l.key("partitions")}, p.Applied, p.Pulled).Err()
	return failed("save the last partition", err)
}

const savePartitions = evenWhenFull + `
return redis.call('HSET', KEYS[1], 'applied', ARGV[1], 'pulled', ARGV[2])`
