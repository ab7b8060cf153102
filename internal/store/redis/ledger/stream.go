package ledger

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/kind/features"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/internal/store/redis/redisargs"
)

// Realtime returns the ledger of a features pipeline's events, with a lease, receipts and alerts of its own.
func (l *Ledger) Realtime() *Ledger {
	return &Ledger{client: l.client, site: l.site, prefix: l.prefix + ":realtime"}
}

// Snapshot returns where a rules pipeline keeps the dead letters of its last snapshot, apart from those of its topic.
func (l *Ledger) Snapshot() *Ledger {
	return &Ledger{client: l.client, site: l.site, prefix: l.prefix + ":snapshot"}
}

func (l *Ledger) streamKeys() []string { return []string{l.key("aside"), l.key("aside:order")} }

// setAside takes how many to keep, and then each letter's place, time and document.
// Far too many, as after that number is lowered, go over several calls.
var setAside = redis.NewScript(redisargs.Unpack + evenWhenFull + `
for i = 2, #ARGV, 3 do
  redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 2])
  redis.call('ZADD', KEYS[2], ARGV[i + 1], ARGV[i])
end
local excess = math.min(redis.call('ZCARD', KEYS[2]) - ARGV[1], 500)
for _, place in ipairs(excess > 0 and redis.call('ZRANGE', KEYS[2], 0, excess - 1) or {}) do
  redis.call('HDEL', KEYS[1], place)
  redis.call('ZREM', KEYS[2], place)
end
return 0`)

// SetAside files letters, and keeps the newest so many.
func (l *Ledger) SetAside(ctx context.Context, letters []dlq.StreamLetter, keep int64) error {
	const pageBytes = 1 << 20
	for len(letters) > 0 {
		args, taken := redisargs.Packed{keep}, 0
		for bytes := 0; taken < min(len(letters), pageLetters) && bytes < pageBytes; taken++ {
			letter := letters[taken]
			args = append(args, letter.Place, letter.Arrival.UnixMilli(), document{letter})
			bytes += len(letter.Message)
		}
		letters = letters[taken:]
		if err := setAside.Run(ctx, l.client, l.streamKeys(), args).Err(); err != nil {
			return failed("file dead letters", err)
		}
	}
	return nil
}

// StreamLetters returns up to limit letters, oldest first, after skipping some. A limit of zero is none.
func (l *Ledger) StreamLetters(ctx context.Context, skip, limit int64) ([]dlq.StreamLetter, error) {
	keys := l.streamKeys()
	places, err := l.rangeOf(ctx, keys[1], skip, limit)
	if err != nil || len(places) == 0 {
		return nil, err
	}
	return lettersAt[dlq.StreamLetter](ctx, l, keys[0], places)
}

// CountStreamLetters returns how many are stored.
func (l *Ledger) CountStreamLetters(ctx context.Context) (int64, error) {
	n, err := l.client.ZCard(ctx, l.streamKeys()[1]).Result()
	return n, failed("count the dead letters", err)
}

// RemoveStreamLetters removes the letters of the given places.
func (l *Ledger) RemoveStreamLetters(ctx context.Context, places []string) error {
	for page := range slices.Chunk(places, pageLetters) {
		if err := removeLetters.Run(ctx, l.client, l.streamKeys(), page).Err(); err != nil {
			return failed("remove dead letters", err)
		}
	}
	return nil
}

// RemoveStreamLettersOf removes the letters of the partition with the given time.
func (l *Ledger) RemoveStreamLettersOf(ctx context.Context, partition time.Time) error {
	at := partition.UnixMilli()
	places, err := l.client.ZRangeArgs(ctx, redis.ZRangeArgs{Key: l.streamKeys()[1], Start: at, Stop: at, ByScore: true}).Result()
	if err != nil {
		return failed("read the dead letters", err)
	}
	return l.RemoveStreamLetters(ctx, places)
}

// DropStreamLetters removes them all and returns how many there were.
func (l *Ledger) DropStreamLetters(ctx context.Context) (int64, error) {
	n, err := l.CountStreamLetters(ctx)
	if err != nil {
		return 0, err
	}
	return n, failed("drop the dead letters", l.client.Unlink(ctx, l.streamKeys()...).Err())
}

func countFields(c *receipt.Counts) map[string]*int64 {
	return map[string]*int64{
		"read": &c.Read, "written": &c.Written, "unchanged": &c.Unchanged,
		"superseded": &c.Superseded, "filtered": &c.Filtered, "dead_lettered": &c.DeadLettered,
	}
}

var addTotals = redis.NewScript(evenWhenFull + `
for i = 1, #ARGV, 2 do redis.call('HINCRBY', KEYS[1], ARGV[i], ARGV[i + 1]) end
return 0`)

// AddTotals adds to the account of a stream. They count deliveries, so a message that comes again is read again.
func (l *Ledger) AddTotals(ctx context.Context, counts receipt.Counts) error {
	var args []any
	for field, n := range countFields(&counts) {
		args = append(args, field, *n)
	}
	return failed("count messages", addTotals.Run(ctx, l.client, []string{l.key("totals")}, args...).Err())
}

// Totals returns the account of a stream since it began.
func (l *Ledger) Totals(ctx context.Context) (counts receipt.Counts, err error) {
	stored, err := l.client.HGetAll(ctx, l.key("totals")).Result()
	for field, n := range countFields(&counts) {
		*n, _ = strconv.ParseInt(stored[field], 10, 64) // a field that is missing is zero
	}
	return counts, failed("read the counts of messages", err)
}

// Sweep returns what SaveSweep stored, or the zero Sweep.
func (l *Ledger) Sweep(ctx context.Context) (sweep features.Sweep, err error) {
	err = l.client.HGetAll(ctx, l.key("swept")).Scan(&sweep)
	return sweep, failed("read the last sweep", err)
}

// SaveSweep stores it.
func (l *Ledger) SaveSweep(ctx context.Context, sweep features.Sweep) error {
	return failed("note a sweep", l.client.HSet(ctx, l.key("swept"), "at", sweep.At, "floor", sweep.Floor, "cursor", sweep.Cursor).Err())
}

// Late counts the times that takedowns were applied after their deadline, and describes the last.
type Late struct {
	Count int64     `json:"count" redis:"count"`
	At    time.Time `json:"at" redis:"at"`
	Last  string    `json:"last" redis:"last"`
}

// NoteLate counts one.
func (l *Ledger) NoteLate(ctx context.Context, at time.Time, description string) error {
	pipe := l.client.TxPipeline()
	pipe.HIncrBy(ctx, l.key("late"), "count", 1)
	pipe.HSet(ctx, l.key("late"), "at", at, "last", description)
	_, err := pipe.Exec(ctx)
	return failed("note a late takedown", err)
}

// Late returns what NoteLate has stored.
func (l *Ledger) Late(ctx context.Context) (late Late, err error) {
	err = l.client.HGetAll(ctx, l.key("late")).Scan(&late)
	return late, failed("read the late takedowns", err)
}
