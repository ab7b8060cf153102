package ledger

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"feeder/internal/run/dlq"
	"feeder/internal/store/redis/redisargs"
)

// letterKeys are the hash of the letters, and its index: a sorted set of the IDs of those that are listed.
// Once the index is complete it starts with the empty member, which is no letter's ID.
func (l *Ledger) letterKeys() []string { return []string{l.key("letters"), l.key("letters:listed")} }

// Letters returns all of a sync's dead letters.
func (l *Ledger) Letters(ctx context.Context) (dlq.Letters, error) {
	letters := dlq.Letters{}
	for cursor := uint64(0); ; {
		pairs, next, err := l.client.HScan(ctx, l.key("letters"), cursor, pageLetters).Result()
		if err != nil {
			return nil, failed("read the dead letters", err)
		}
		for pair := range slices.Chunk(pairs, 2) {
			letter, err := decode[dlq.Letter](pair[1])
			if err != nil {
				return nil, err
			}
			letters[letter.ID] = letter
		}
		if cursor = next; cursor == 0 {
			return letters, nil
		}
	}
}

// LettersAmong returns at least those letters that have one of the IDs, and how many are stored in all.
// It reads no more letters than it is given IDs.
func (l *Ledger) LettersAmong(ctx context.Context, ids []string) (_ dlq.Letters, stored int64, err error) {
	if stored, err = l.client.HLen(ctx, l.key("letters")).Result(); err != nil || stored == 0 {
		return nil, 0, failed("count the dead letters", err)
	}
	if stored <= int64(len(ids)) {
		all, err := l.Letters(ctx)
		return all, stored, err
	}
	found, err := lettersAt[dlq.Letter](ctx, l, l.key("letters"), ids)
	letters := make(dlq.Letters, len(found))
	for _, letter := range found {
		letters[letter.ID] = letter
	}
	return letters, stored, err
}

// CountLetters returns how many of a sync's dead letters are listed.
func (l *Ledger) CountLetters(ctx context.Context) (int64, error) {
	indexed, err := l.lettersIndexed(ctx)
	if err != nil {
		return 0, err
	}
	if indexed {
		members, err := l.client.ZCard(ctx, l.letterKeys()[1]).Result()
		return max(members-1, 0), failed("count the dead letters", err)
	}
	letters, err := l.Letters(ctx)
	return int64(len(letters.Listed())), err
}

// ListedLetters returns the first listed letters in the order of their IDs, up to limit, or all if it is zero.
func (l *Ledger) ListedLetters(ctx context.Context, limit int64) ([]dlq.Letter, error) {
	indexed, err := l.lettersIndexed(ctx)
	if err != nil {
		return nil, err
	}
	if !indexed || limit == 0 {
		letters, err := l.Letters(ctx)
		listed := letters.Listed()
		if limit > 0 {
			listed = listed[:min(int64(len(listed)), limit)]
		}
		return listed, err
	}
	keys := l.letterKeys()
	ids, err := l.rangeOf(ctx, keys[1], 1, limit)
	if err != nil {
		return nil, err
	}
	return lettersAt[dlq.Letter](ctx, l, keys[0], ids)
}

func (l *Ledger) lettersIndexed(ctx context.Context) (bool, error) {
	first, err := l.client.ZRange(ctx, l.letterKeys()[1], 0, 0).Result()
	return slices.Contains(first, ""), failed("read the dead letters", err)
}

// storeLetters takes each letter's ID, its document, and whether it is dropped.
var storeLetters = redis.NewScript(redisargs.Unpack + `
for i = 1, #ARGV, 3 do
  redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1])
  if ARGV[i + 2] == '1' then redis.call('ZREM', KEYS[2], ARGV[i]) else redis.call('ZADD', KEYS[2], 0, ARGV[i]) end
end
return 0`)

// removeLetters takes letters out of a hash and its index.
var removeLetters = redis.NewScript(`
redis.call('HDEL', KEYS[1], unpack(ARGV))
return redis.call('ZREM', KEYS[2], unpack(ARGV))`)

// indexLetters adds a page of the hash to an index that is not complete. It takes a cursor
// and the size of a page, and returns the next cursor. With no letters there is no index.
var indexLetters = redis.NewScript(evenWhenFull + `
if redis.call('EXISTS', KEYS[1]) == 0 then
  redis.call('UNLINK', KEYS[2])
  return '0'
end
if redis.call('ZSCORE', KEYS[2], '') then return '0' end
local cursor, page = unpack(redis.call('HSCAN', KEYS[1], ARGV[1], 'COUNT', ARGV[2]))
for i = 1, #page, 2 do
  if not cjson.decode(page[i + 1]).dropped then redis.call('ZADD', KEYS[2], 0, page[i]) end
end
if cursor == '0' then redis.call('ZADD', KEYS[2], 0, '') end
return cursor`)

// UpdateLetters removes some letters by their ID, stores others, and leaves the index complete.
func (l *Ledger) UpdateLetters(ctx context.Context, put []dlq.Letter, remove []string) error {
	const doing = "update the dead letters"
	keys := l.letterKeys()
	for ids := range slices.Chunk(remove, pageLetters) {
		if err := removeLetters.Run(ctx, l.client, keys, ids).Err(); err != nil {
			return failed(doing, err)
		}
	}
	for page := range slices.Chunk(put, pageLetters) {
		var args redisargs.Packed
		for _, letter := range page {
			args = append(args, letter.ID, document{letter}, letter.Dropped)
		}
		if err := storeLetters.Run(ctx, l.client, keys, args).Err(); err != nil {
			return failed(doing, err)
		}
	}
	for cursor := "0"; ; {
		next, err := indexLetters.Run(ctx, l.client, keys, cursor, pageLetters).Text()
		if err != nil || next == "0" {
			return failed(doing, err)
		}
		cursor = next
	}
}
