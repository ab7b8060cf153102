package ledger

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/fault"
	"feeder/internal/run/checks"
	"feeder/internal/run/dlq"
	"feeder/internal/source"
	"feeder/internal/store/redis/redisargs"
)

// ErrNoPlan means that a load has been swept from the ledger, or the ledger was lost.
var ErrNoPlan = fault.Superseded.Errorf("the ledger no longer has this load's plan; start a new run")

// Load is the part of a ledger that belongs to loading one version.
type Load struct {
	ledger  *Ledger
	version string
}

// Load returns the given version's part of the ledger.
func (l *Ledger) Load(version string) Load { return Load{ledger: l, version: version} }

func (l Load) key(name string) string { return l.ledger.key(l.version + ":" + name) }

// keys are all of a load's keys, in the order that commitCheckpoint expects.
func (l Load) keys() []string {
	return []string{
		l.key("plan"), l.key("positions"), l.key("checkpoints"), l.key("samples"), l.key("dead"), l.key("sifted"), l.key("attempts"),
	}
}

// SavePlan stores the plan, which lives here because it can outgrow a workflow's history.
func (l Load) SavePlan(ctx context.Context, plan source.Plan) error {
	if err := l.ledger.client.SAdd(ctx, l.ledger.key("loads"), l.version).Err(); err != nil {
		return failed("save the plan", err)
	}
	return failed("save the plan", l.ledger.client.Set(ctx, l.key("plan"), document{plan}, 0).Err())
}

// Plan returns what SavePlan stored, or ErrNoPlan.
func (l Load) Plan(ctx context.Context) (source.Plan, error) {
	return readOne[source.Plan]("read the plan", l.ledger.client.Get(ctx, l.key("plan")), ErrNoPlan)
}

// Checkpoint says how far one task of a load has come. It holds totals, not
// increments, so whichever attempt wrote it, nothing is counted twice.
type Checkpoint struct {
	Task int `json:"task"`
	// Position is that of the last record that is written or dead-lettered.
	Position int64        `json:"position"`
	Tally    checks.Tally `json:"tally"`
	// Newest is the latest time seen in the column that `covers:` names.
	Newest time.Time `json:"newest,omitzero"`
}

// Progress is a checkpoint and what was found since the one before. It is stored whole or not at all.
type Progress struct {
	Checkpoint  Checkpoint
	Samples     []checks.Sample
	DeadLetters []dlq.DeadLetter
}

// commitCheckpoint takes the task, its position, its checkpoint, the most dead letters to
// keep and the number of samples; then the samples; then each dead letter's position and text.
var commitCheckpoint = redis.NewScript(redisargs.Unpack + `
if redis.call('EXISTS', KEYS[1]) == 0 then return 0 end
if tonumber(ARGV[2]) <= tonumber(redis.call('HGET', KEYS[2], ARGV[1]) or -1) then return 1 end
redis.call('HSET', KEYS[2], ARGV[1], ARGV[2])
redis.call('HSET', KEYS[3], ARGV[1], ARGV[3])
local letters = 6 + ARGV[5]
for i = 6, letters - 1 do redis.call('SADD', KEYS[4], ARGV[i]) end
for i = letters, #ARGV, 2 do redis.call('ZADD', KEYS[5], ARGV[i], ARGV[i + 1]) end
redis.call('ZREMRANGEBYRANK', KEYS[5], ARGV[4], -1)
return 1`)

// Commit stores p, unless the task is already further on. Of the load's
// dead letters, the first maxDeadLetters in source order are kept.
func (l Load) Commit(ctx context.Context, p Progress, maxDeadLetters int64) error {
	args := redisargs.Packed{p.Checkpoint.Task, p.Checkpoint.Position, document{p.Checkpoint}, maxDeadLetters, len(p.Samples)}
	for _, sample := range p.Samples {
		args = append(args, document{sample})
	}
	for _, letter := range p.DeadLetters {
		args = append(args, letter.Position, document{letter})
	}
	planned, err := commitCheckpoint.Run(ctx, l.ledger.client, l.keys(), args).Bool()
	if err == nil && !planned {
		return ErrNoPlan
	}
	return failed("save a checkpoint", err)
}

// Checkpoint returns where a task is to go on from.
func (l Load) Checkpoint(ctx context.Context, task int) (Checkpoint, error) {
	checkpoint, err := readOne[Checkpoint]("read a checkpoint", l.ledger.client.HGet(ctx, l.key("checkpoints"), strconv.Itoa(task)), nil)
	checkpoint.Task = task
	return checkpoint, err
}

// Total adds up the checkpoints of all tasks.
func (l Load) Total(ctx context.Context) (Checkpoint, error) {
	var total Checkpoint
	checkpoints, err := readAll[Checkpoint]("read the checkpoints", l.ledger.client.HVals(ctx, l.key("checkpoints")))
	slices.SortFunc(checkpoints, func(a, b Checkpoint) int { return cmp.Compare(a.Task, b.Task) })
	for _, c := range checkpoints {
		total.Tally.Add(c.Tally)
		total.Position = max(total.Position, c.Position)
		if c.Newest.After(total.Newest) {
			total.Newest = c.Newest
		}
	}
	return total, err
}

// Samples returns the sampled rows in source order.
func (l Load) Samples(ctx context.Context) ([]checks.Sample, error) {
	samples, err := readAll[checks.Sample]("read the sample", l.ledger.client.SMembers(ctx, l.key("samples")))
	slices.SortFunc(samples, func(a, b checks.Sample) int { return cmp.Compare(a.Position, b.Position) })
	return samples, err
}

// Loads returns the versions that have something in the ledger.
func (l *Ledger) Loads(ctx context.Context) ([]string, error) {
	versions, err := l.client.SMembers(ctx, l.key("loads")).Result()
	return versions, failed("list the loads", err)
}

// Trim removes what only loading and checking need, and keeps the dead letters.
func (l Load) Trim(ctx context.Context) error {
	scratch := slices.DeleteFunc(l.keys(), func(key string) bool { return key == l.key("dead") })
	return failed("trim a load", l.ledger.client.Unlink(ctx, scratch...).Err())
}

// Remove removes the load altogether.
func (l Load) Remove(ctx context.Context) error {
	if err := l.ledger.client.Unlink(ctx, l.keys()...).Err(); err != nil {
		return failed("remove a load", err)
	}
	return failed("remove a load", l.ledger.client.SRem(ctx, l.ledger.key("loads"), l.version).Err())
}
