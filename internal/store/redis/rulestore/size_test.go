package rulestore_test

import (
	"context"
	"testing"

	"github.com/redis/go-redis/v9"

	"feeder/internal/kind/rule"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/rulestore"
)

// afterCalls is a hook that runs after each command.
type afterCalls func()

func (afterCalls) DialHook(next redis.DialHook) redis.DialHook { return next }

func (afterCalls) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (after afterCalls) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		defer after()
		return next(ctx, cmd)
	}
}

// afterWrites tells of each command of the fixture's store that changes rules, and of how many.
func (f *fixture) afterWrites(do func(changed int64)) {
	plain, client := f.Store, redis.NewClient(&redis.Options{Addr: f.redis.Options().Addr})
	f.t.Cleanup(func() { _ = client.Close() })
	last := f.state().Revision
	client.AddHook(afterCalls(func() {
		state, err := plain.State(f.t.Context())
		f.must(err)
		changed := state.Revision - last
		last = state.Revision
		if changed > 0 {
			do(changed)
		}
	}))
	f.Store = rulestore.New(redisclient.Wrap(client), f.site, "editorial")
}

func oneMessage(claim string, list []rule.Rule) rule.Batch {
	batch := rule.Batch{Part: part, Claim: claim, Next: 1}
	for _, r := range list {
		batch.Changes = append(batch.Changes, rule.Change{Rule: r})
	}
	return batch
}

func TestALargeMessageIsWrittenInSteps(t *testing.T) {
	f := open(t)
	batch := oneMessage(f.seek("", 0), append([]rule.Rule{pin("last", 1)}, blocks(2500)...))
	var sizes, offsets []int64
	f.afterWrites(func(changed int64) {
		sizes = append(sizes, changed)
		offsets = append(offsets, f.next())
	})
	applied, err := f.Apply(t.Context(), batch)
	f.must(err)
	equal(t, applied.Written, 2501)
	equal(t, sizes, []int64{1000, 1000, 501})
	equal(t, offsets, []int64{0, 0, 1})
	equal(t, f.redis.ZRange(t.Context(), f.key("changes"), -1, -1).Val(), []string{"last"})
}

func TestTheOffsetWaitsForAStepThatRedisHasLost(t *testing.T) {
	f := open(t)
	claim := f.seek("", 0)
	f.deliver(claim, 0, block("first", 1))
	batch := oneMessage(claim, blocks(1500))
	batch.From, batch.Next = 1, 2
	loseTail := f.backUp()
	f.afterWrites(func(int64) {
		loseTail()
		loseTail = func() {}
	})
	for _, want := range []int64{1, 2} {
		_, err := f.Apply(t.Context(), batch)
		f.must(err)
		equal(t, f.next(), want)
	}
	equal(t, f.state().Rules, 1501)
}

func TestALargeGroupOfBlocksIsWrittenInStepsAndItsPinsAtOnce(t *testing.T) {
	f := open(t)
	var list []rule.Rule
	for i, r := range blocks(3000) {
		if i%10 == 0 {
			r.Action = rule.Pin
		}
		list = append(list, in("g", 0, r))
	}
	var sizes []int64
	f.afterWrites(func(changed int64) { sizes = append(sizes, changed) })
	equal(t, f.reconcile(snapshot(2, list...)).Counts.Written, 3000)
	equal(t, sizes, []int64{250, 250, 250, 250, 250, 250, 250, 250, 250, 250, 200, 300})

	sizes = nil
	f.reconcile(snapshot(3, block("other", 1)))
	_, err := f.Approve(t.Context(), "", 0, nil)
	f.must(err)
	f.has("other@1")
	equal(t, len(sizes), 13)
}
