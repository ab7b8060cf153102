package rule_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"feeder/internal/kind/rule"
)

func TestEverySetAnswersAsAScanOfItsRulesDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	actions := []rule.Action{rule.Block, rule.BlockAuthor, rule.BlockAuthor, rule.Pin, rule.Insert, rule.Boost}
	maybe := func() time.Time {
		if random.IntN(5) == 0 {
			return time.Time{}
		}
		return time.Unix(random.Int64N(10), 0)
	}
	var builder rule.Builder
	var history []rule.Rule
	held := map[string]*rule.Rule{}
	for range 400 {
		before := builder.Build()
		r := rule.Rule{
			ID: fmt.Sprint(random.IntN(12)), UpdatedAt: maybe(), Action: actions[random.IntN(len(actions))], Author: "a",
			Item: []string{"i", "j"}[random.IntN(2)], Position: random.IntN(6),
			Scene: []string{"", "home", "feed"}[random.IntN(3)], StartsAt: maybe(), EndsAt: maybe(), Deleted: random.IntN(6) == 0,
		}
		next := &r
		if r.Deleted {
			next = nil
		}
		builder.Replace(held[r.ID], next)
		held[r.ID], history = next, append(history, r)
		built, fresh := builder.Build(), rule.NewSet(history)
		if built.Len() != fresh.Len() {
			t.Fatalf("NewSet has %d rules, and the builder %d", fresh.Len(), built.Len())
		}
		for _, set := range []*rule.Set{before, built, fresh} {
			for tick := range int64(11) {
				compare(t, set, []string{"", "home", "feed"}[random.IntN(3)], time.Unix(tick, 0))
			}
		}
	}
}

func compare(t *testing.T, set *rule.Set, scene string, now time.Time) {
	t.Helper()
	var promotions []rule.Rule
	active := map[rule.Action]bool{}
	for r := range set.All() {
		if !r.ActiveAt(now, scene) {
			continue
		}
		if r.Action != rule.Block || r.Item == "i" {
			active[r.Action] = true
		}
		if !r.IsTakedown() {
			promotions = append(promotions, r)
		}
	}
	slices.SortFunc(promotions, func(a, b rule.Rule) int { return cmp.Or(b.UpdatedAt.Compare(a.UpdatedAt), cmp.Compare(a.ID, b.ID)) })
	check := func(what string, got []*rule.Rule, wanted func(rule.Rule) bool) {
		want := slices.DeleteFunc(slices.Clone(promotions), func(r rule.Rule) bool { return !wanted(r) })
		if !slices.EqualFunc(got, want, func(a *rule.Rule, b rule.Rule) bool { return *a == b }) {
			t.Fatalf("%s in %q at %d: got %v, want %v", what, scene, now.Unix(), got, want)
		}
	}
	check("placements", slices.Collect(set.Placements(scene, now)), func(r rule.Rule) bool { return r.Action != rule.Boost })
	check("an item's rules", slices.Collect(set.Promoting("i", scene, now)), func(r rule.Rule) bool { return r.Item == "i" })
	slices.SortStableFunc(promotions, func(a, b rule.Rule) int {
		return cmp.Or(cmp.Compare(b.Action, a.Action), cmp.Compare(a.Position, b.Position))
	})
	for _, page := range []rule.Page{{Count: 2}, {Offset: 2, Count: 2}} {
		check("a page's rules", set.OnPage(page, scene, now), func(r rule.Rule) bool { return page.Wants(&r) })
	}
	got := [...]bool{set.Blocks("i", "", scene, now), set.Blocks("x", "a", scene, now), set.BlocksAuthors(scene, now)}
	if want := [...]bool{active[rule.Block], active[rule.BlockAuthor], active[rule.BlockAuthor]}; got != want {
		t.Fatalf("blocks in %q at %d: got %v, want %v", scene, now.Unix(), got, want)
	}
}
