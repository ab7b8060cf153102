package rulestore_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"feeder/internal/fault"
	"feeder/internal/kind/rule"
	"feeder/internal/kind/rule/ruleinput"
	"feeder/internal/spec"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/redisrights/strict"
	"feeder/internal/store/redis/rulestore"
)

func TestTheLatestChangeWinsInEveryOrder(t *testing.T) {
	state := func(item string, nanos time.Duration, version, offset int64) rule.Change {
		r := rule.Rule{UpdatedAt: at(1).Add(nanos), Version: version, Action: rule.Pin, Item: item, Deleted: item == ""}
		return rule.Change{Rule: r, Offset: offset}
	}
	const big = 1 << 53
	// The last of each history must win. An empty item is a delete.
	for name, history := range map[string][3]rule.Change{
		"time":             {state("10", 1, 9, 9), state("20", 2, 8, 8), state("30", 3, 7, 7)},
		"version":          {state("10", 0, -1, 9), state("20", 0, big, 8), state("30", 0, big+1, 7)},
		"offset":           {state("10", 0, 0, 9), state("", 0, 0, big), state("30", 0, 0, big+1)},
		"back to the same": {state("30", 0, 0, 1), state("20", 0, 0, 2), state("30", 0, 0, 3)},
		"delete":           {state("10", 1, 0, 9), state("20", 2, 0, 5), state("", 2, 0, 5)},
	} {
		f := open(t)
		for _, order := range [][3]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
			changes := func(id string) (list []rule.Change) {
				for _, i := range order {
					c := history[i]
					c.Rule.ID = fmt.Sprint(id, order)
					list = append(list, c)
				}
				return list
			}
			f.apply(changes("batch")...)
			var writers errgroup.Group
			for i := range order {
				f.apply(changes("apart")[i])
				writers.Go(func() error {
					_, err := f.Apply(t.Context(), rule.Batch{Changes: changes("racing")[i : i+1]})
					return err
				})
			}
			f.must(writers.Wait())
			all, before := slices.Concat(changes("batch"), changes("apart"), changes("racing")), f.state()
			equal(t, f.apply(all...).Written, 0)
			equal(t, f.state(), before)
			_, got, err := f.Get(t.Context(), []string{all[0].Rule.ID, all[3].Rule.ID, all[6].Rule.ID})
			f.must(err)
			for _, r := range got {
				if want := history[2].Rule; (r == nil) != want.Deleted || r != nil && (r.Item != want.Item || r.Version != want.Version) {
					t.Errorf("%s in order %v: got %+v", name, order, r)
				}
			}
		}
	}
}

func TestABatchIsExact(t *testing.T) {
	f, ctx := open(t), t.Context()
	a := rule.Rule{ID: "9007199254740992", UpdatedAt: at(1).Add(1), Version: 1<<53 + 1, Action: rule.BlockAuthor, Author: "9007199254740993"}
	b := rule.Rule{
		ID: "9007199254740993", UpdatedAt: at(1), Action: rule.Boost, Item: `{a}:"é"`, Boost: 0.1,
		Scene: "home", StartsAt: at(2), EndsAt: at(3), Group: "g", GroupSize: 1,
	}
	claim, changes := f.seek("", 1<<53), []rule.Change{{Rule: a}, {Rule: b}, {Rule: b}, {Rule: gone(a.ID, 1)}}
	payload, err := json.Marshal(rule.Batch{Part: "cms/0", Claim: claim, From: 1 << 53, Next: 1<<53 + 1, Changes: changes})
	f.must(err)
	var batch rule.Batch
	f.must(json.Unmarshal(payload, &batch))
	applied, err := f.Apply(ctx, batch)
	f.must(err)
	equal(t, applied, rule.Applied{Written: 2, Unchanged: 1, Superseded: 1, Takedowns: []string{a.ID}})

	_, err = f.Apply(ctx, rule.Batch{Part: "cms/0", Claim: claim, From: 1<<53 + 1, Next: 1<<53 + 3, Changes: []rule.Change{{Rule: block("c", 1)}, {Rule: block("d", 0)}}})
	fails(t, err, fault.BadInput, `"d": updated_at is missing`)
	revision, got, err := f.Get(ctx, []string{a.ID, b.ID, "c"})
	f.must(err)
	equal(t, got, []*rule.Rule{&a, &b, nil})
	equal(t, revision, 2)
	equal(t, f.next(), 1<<53+1)

	f.must(f.redis.HSet(ctx, f.key("meta"), "format", 2).Err())
	_, err = f.Apply(ctx, batch)
	fails(t, err, fault.Refused, "newer format")
	_, err = f.State(ctx)
	fails(t, err, fault.Refused, "newer format")
}

func TestATakedownPassesAFullRedisAndOutlivesIt(t *testing.T) {
	f := openAt(t, strict.Private(t))
	f.must(f.redis.ConfigSet(t.Context(), "maxmemory", "1").Err())
	if err := f.redis.Set(t.Context(), "probe", 1, 0).Err(); err == nil {
		t.Fatal("Redis is not full")
	}
	w := f.watch(10 * time.Millisecond)
	f.stream(block("a", 1))
	f.reconcile(snapshot(5, block("a", 1), block("b", 1)))
	sees(t, w, "a@1 b@1")

	_ = f.redis.ShutdownNoSave(t.Context()).Err()
	tick := time.NewTicker(time.Millisecond)
	defer tick.Stop()
	for limit := time.Now().Add(20 * time.Second); w.Err() == nil; <-tick.C {
		if time.Now().After(limit) {
			t.Fatal("the watcher reports no error")
		}
	}
	equal(t, itemsOf(w.Current()), "a@1 b@1")
	if f.watch(time.Hour).Current() != nil {
		t.Error("a watcher has rules that it cannot have read")
	}
}

func TestARowThatIsDeletedAndInsertedAgainKeepsItsBlock(t *testing.T) {
	row := func(item string) string {
		return `{"id":"r","updated_at":"2026-03-01 11:00:00","action":"block","item":"` + item + `"}`
	}
	change := func(offset int64, text string, env rule.Envelope) rule.Change {
		found, _, err := ruleinput.NewDecoder(spec.Mapping{}, nil).Decode([]gjson.Result{gjson.Parse(text)}, env, noon)
		equal(t, err, nil)
		return rule.Change{Rule: found[0], Offset: offset}
	}
	for _, before := range []string{row("old"), `{"id":"r"}`} {
		deleted := rule.Envelope{Deleted: true, Time: noon.Add(-time.Hour + 250*time.Millisecond)}
		changes := []rule.Change{change(0, row("old"), rule.Envelope{}), change(1, before, deleted), change(2, row("new"), rule.Envelope{})}
		for order, want := range map[string]string{"01": "", "10": "", "012": "new", "021": "new", "210": "new", "120": "new"} {
			f := open(t)
			for _, i := range order {
				f.apply(changes[i-'0'])
			}
			set, err := rulestore.New(redisclient.Wrap(f.redis), f.site, "editorial").Read(t.Context())
			f.must(err)
			got, _ := set.Get("r")
			equal(t, order+" "+got.Item, order+" "+want)
		}
	}
}

func TestThousandsOfChangesFitTheLimitOnArguments(t *testing.T) {
	f, list := open(t), blocks(4000)
	equal(t, f.stream(list...).Written, int64(len(list)))
	var ids []string
	for _, r := range list {
		ids = append(ids, r.ID)
	}
	_, stored, err := f.Get(t.Context(), ids)
	f.must(err)
	equal(t, stored[len(list)-1].Item, list[len(list)-1].Item)
}

func TestAReplayGivesABlockTheEndThatCouldNotBeRead(t *testing.T) {
	f := open(t)
	for i := range 8 { // between equals, a hash would decide
		mended := block(fmt.Sprint("r", i), 1)
		doubtful := mended
		mended.EndsAt, doubtful.Doubt = at(9000), "ends_at cannot be read"
		for _, r := range []rule.Rule{doubtful, mended, doubtful} {
			f.apply(rule.Change{Rule: r, Offset: 0})
		}
		set, err := f.Read(t.Context())
		f.must(err)
		got, _ := set.Get(mended.ID)
		equal(t, got.EndsAt, mended.EndsAt)
	}
}
