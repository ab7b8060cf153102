package rulestore

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"feeder/internal/kind/rule"
)

// The hash of offsets has a field with a part's name, and more with that name and a suffix.
// No topic's name holds a space. The scripts have the same suffixes.
const (
	claimSuffix   = " claim"
	topicIDSuffix = " topic"
)

var (
	readProgress = script(`
if not intact() then return {{}, millis(), '0', ''} end
local state = redis.call('HMGET', META, 'reconciled', 'gap')
return {redis.call('HGETALL', OFFSETS), millis(), state[1] or '0', state[2] or ''}`)

	noteGap = script(`create() return redis.call('HSET', META, 'gap', ARGV[1])`)
	endGap  = script(`return ARGV[1] == redis.call('HGET', META, 'gap') and redis.call('HDEL', META, 'gap') or 0`)

	claimPart = script(`
create()
redis.call('HSET', OFFSETS, ARGV[1] .. ' claim', ARGV[2])
return redis.call('HMGET', OFFSETS, ARGV[1], ARGV[1] .. ' topic')`)

	seekPart = script(`
evenWhenFull()
if not intact() or redis.call('HGET', OFFSETS, ARGV[1] .. ' claim') ~= ARGV[2] then return 0 end
redis.call('HSET', OFFSETS, ARGV[1], ARGV[3], ARGV[1] .. ' topic', ARGV[4])
return 1`)

	// catchUp takes a topic, its id, a time, whether a message is set aside, and then each part and the offset that it must have reached.
	catchUp = script(`
create()
follow(ARGV[1])
if ARGV[4] == '1' then redis.call('HSETNX', META, 'stopped', redis.call('HGET', META, 'caught_up')) end
if redis.call('HEXISTS', META, 'gap') == 1 then return 0 end
for i = 5, #ARGV, 2 do
  local stored = redis.call('HMGET', OFFSETS, ARGV[i], ARGV[i] .. ' topic')
  local id = stored[2] or ''
  local sameTopic = id == '' or ARGV[2] == '' or id == ARGV[2]
  if not sameTopic or (stored[1] or '') < ARGV[i + 1] then return 0 end
end
if ARGV[4] == '0' then redis.call('HDEL', META, 'stopped') end
local last = tonumber(redis.call('HGET', META, 'caught_up'))
local ofAnotherClock = last > tonumber(millis())
if tonumber(ARGV[3]) > last or ofAnotherClock then redis.call('HSET', META, 'caught_up', ARGV[3]) end
return 0`)
)

func offsetKey(next int64) string { return digits(uint64(max(next, 0)), len(noOffset)) }

// Progress has no parts once the store has lost its rules.
func (s *Store) Progress(ctx context.Context) (rule.Progress, error) {
	reply, err := s.run(ctx, readProgress).Slice()
	if err != nil {
		return rule.Progress{}, s.failed("read the offsets", err)
	}
	fields := metaOf(reply[0])
	now, _ := reply[1].(string)
	reconciled, _ := reply[2].(string)
	gap, _ := reply[3].(string)
	p := rule.Progress{Parts: map[string]rule.Position{}, Now: time.UnixMilli(number(now)), Reconciled: number(reconciled), Gap: gap}
	for part, next := range fields {
		if !strings.Contains(part, " ") {
			p.Parts[part] = rule.Position{Next: number(next), Claim: fields[part+claimSuffix], TopicID: fields[part+topicIDSuffix]}
		}
	}
	return p, nil
}

// Claim takes a part over, so that no batch which is still on its way can move the offset.
// It returns the position with the new claim, and whether the store had an offset. Call Seek next.
func (s *Store) Claim(ctx context.Context, part string) (_ rule.Position, known bool, _ error) {
	claim := rand.Text()
	reply, err := s.run(ctx, claimPart, part, claim).Slice()
	if err != nil {
		return rule.Position{}, false, s.failed("claim a partition", err)
	}
	next, known := reply[0].(string)
	topicID, _ := reply[1].(string)
	return rule.Position{Next: number(next), Claim: claim, TopicID: topicID}, known, nil
}

// Seek stores a position, even if that moves the offset back. It fails with ErrUnclaimed unless the position's claim stands.
func (s *Store) Seek(ctx context.Context, part string, to rule.Position) error {
	stored, err := s.run(ctx, seekPart, part, to.Claim, offsetKey(to.Next), to.TopicID).Bool()
	if err == nil && !stored {
		return rule.ErrUnclaimed
	}
	return s.failed("set an offset", err)
}

// NoteGap says that the topic has dropped messages which the store lacks. CatchUp records nothing until EndGap.
func (s *Store) NoteGap(ctx context.Context) error {
	return s.failed("note a gap in the topic", s.run(ctx, noteGap, rand.Text()).Err())
}

// EndGap takes the Progress.Gap from before a pull whose blocks have been written. A later gap stays.
func (s *Store) EndGap(ctx context.Context, gap string) error {
	return s.failed("end a gap in the topic", s.run(ctx, endGap, gap).Err())
}

// CatchUp records that the store has all that was in the topic at head.At, provided that its offsets show that.
// The record is kept beside the rules, so a failover or a restore that loses changes takes it back too.
func (s *Store) CatchUp(ctx context.Context, head rule.Head) error {
	args := []any{head.Topic, head.TopicID, head.At.UnixMilli(), head.SetAside}
	for part, end := range head.Ends {
		if end > 0 {
			args = append(args, part, offsetKey(end))
		}
	}
	return s.failed("record how current the rules are", s.run(ctx, catchUp, args...).Err())
}
