package ledger

import (
	"context"
	"encoding/json"

	"github.com/redis/go-redis/v9"
)

var swapMemory = redis.NewScript(evenWhenFull + `
if (redis.call('HGET', KEYS[1], ARGV[1]) or '') ~= ARGV[2] then return 0 end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[3])
return 1`)

// Recall returns what Remember last stored for a target, or nil.
func Recall[T any](ctx context.Context, l *Ledger, target string) (*T, error) {
	memory, _, err := recall[T](ctx, l, target)
	return memory, err
}

func recall[T any](ctx context.Context, l *Ledger, target string) (memory *T, stored string, err error) {
	reply := l.client.HGet(ctx, l.key("memory"), target)
	memory, err = readOne[*T]("read what was published", reply, nil)
	return memory, reply.Val(), err
}

// Remember stores what next makes of a target's memory, unless that is nil. It starts over if someone else
// stored one meanwhile. So if next reads the target, an older state of the target never replaces a newer one.
func Remember[T any](ctx context.Context, l *Ledger, target string, next func(*T) (*T, error)) error {
	for {
		memory, before, err := recall[T](ctx, l, target)
		if err != nil {
			return err
		}
		if memory, err = next(memory); err != nil || memory == nil {
			return err
		}
		after, err := json.Marshal(memory)
		if err != nil || string(after) == before {
			return err
		}
		swapped, err := swapMemory.Run(ctx, l.client, []string{l.key("memory")}, target, before, after).Bool()
		if err != nil || swapped {
			return failed("note what was published", err)
		}
	}
}
