package featurestore

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"feeder/internal/fault"
	"feeder/internal/kind/features"
	"feeder/internal/store/redis/redisclient"
)

// stepsPerCall is more than the scripts of any one call. A retry thus never reuses a step of the call that failed.
const stepsPerCall = 1 << 16

// followsTrail starts a script whose first arguments are a trail's part, its id and its last step in the shard.
// For each part, the shard's hash has the trail's id under t, its last step under n, and the mark under m.
const followsTrail = `
local function follows(key, step)
  local trail = redis.call('HMGET', key, 't' .. ARGV[1], 'n' .. ARGV[1])
  return trail[1] == ARGV[2] and tonumber(trail[2]) >= tonumber(step or ARGV[3])
end
`

var (
	openTrail = redis.NewScript(`
redis.call('HSET', KEYS[1], 't' .. ARGV[1], ARGV[2], 'n' .. ARGV[1], 0)
return redis.call('HGET', KEYS[1], 'm' .. ARGV[1]) or '{}'`)

	// setMark writes nothing for a writer that is idle.
	setMark = redis.NewScript(followsTrail + `
if not follows(KEYS[1]) then return 0 end
if redis.call('HGET', KEYS[1], 'm' .. ARGV[1]) ~= ARGV[4] then redis.call('HSET', KEYS[1], 'm' .. ARGV[1], ARGV[4]) end
return 1`)
)

// lastSteps returns a copy that has every shard.
func lastSteps(trail features.Trail) []int64 {
	last := make([]int64, eventShards)
	copy(last, trail.Last)
	return last
}

func (s *Store) onEachTrail(ctx context.Context, script *redis.Script, trail features.Trail, more ...any) ([]*redis.Cmd, error) {
	if trail.Part == "" || trail.ID == "" {
		return nil, features.Malformed("a trail has no part or no id")
	}
	last, replies := lastSteps(trail), make([]*redis.Cmd, eventShards)
	err := s.pipelined(ctx, script, func(pipe redisclient.Pipeline) {
		for n := range replies {
			args := append([]any{trail.Part, trail.ID, last[n]}, more...)
			replies[n] = script.EvalSha(ctx, pipe, []string{s.shard(n).trails()}, args...)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("check the events of %s in Redis: %w", trail.Part, err)
	}
	return replies, nil
}

// OpenTrail implements features.TrailStore.
func (s *Store) OpenTrail(ctx context.Context, trail features.Trail) (common features.Mark, _ error) {
	replies, err := s.onEachTrail(ctx, openTrail, trail)
	for n, reply := range replies {
		var mark features.Mark
		document, _ := reply.Text()
		if err := json.Unmarshal([]byte(document), &mark); err != nil {
			return common, fault.Corrupt.Errorf("the mark of %s in shard %d is damaged: %w", trail.Part, n, err)
		}
		if n == 0 {
			common = mark
		}
		common = common.Common(mark)
	}
	return common, err
}

// AwaitReplicas implements features.TrailStore.
func (s *Store) AwaitReplicas(ctx context.Context) error {
	return s.client.AwaitReplicas(ctx, s.prefix)
}

// Checkpoint implements features.TrailStore.
func (s *Store) Checkpoint(ctx context.Context, trail features.Trail, mark features.Mark) (bool, error) {
	document, err := json.Marshal(mark)
	if err != nil {
		return false, features.Malformed("the mark of %s: %v", trail.Part, err)
	}
	replies, err := s.onEachTrail(ctx, setMark, trail, document)
	if err != nil {
		return false, err
	}
	return !slices.ContainsFunc(replies, func(reply *redis.Cmd) bool { return reply.Val() != int64(1) }), nil
}
