package pumpkin

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"feeder/internal/kind/rule"
	"feeder/internal/localstack/testwait"
	"feeder/serving/api"
	"feeder/serving/fallback"
)

func feedOf(t *testing.T, site string, rules func() *rule.Set) *http.HandlerFunc {
	t.Helper()
	lists := popular("x", 100)
	lists.Site = site
	return new(http.HandlerFunc(fallback.NewFeed(t.Context(), site, func() *fallback.Lists { return lists }, rules).ServeHTTP))
}

func TestItAnswersOnlyOnceItHasHadTheRulesAndKeepsThemOverARestart(t *testing.T) {
	u, config, state := newUpstream(t), configure(t, "", ""), t.TempDir()
	u.rules.Store(nil)
	p := start(t, config, u, "--state", state)
	u.settle(t)
	p.expect("/healthz", "", 200, "ok")
	p.expect("/readyz", "", 503, "rules")
	p.page("{}", api.Normal)
	u.fault.Store(dead)
	p.expect(api.Path, "{}", 503, "rules")
	p.moves(answers(unavailable))
	p.moves(`checks_total{result="failed"}`)
	p.moves(`refreshes_total{part="rules",result="failed"}`)
	if at := p.metric("last_good_check_timestamp_seconds"); at != 0 {
		t.Errorf("a check passed at %v", at)
	}

	u.rules.Store(fallback.Rules{Set: blocking(1, "p0", "f0")}.Confirmed(time.Now().Add(-time.Hour), 0).Set)
	u.settle(t)
	p.expect("/readyz", "", 200, "ok")
	for _, series := range []string{"last_good_check_timestamp_seconds", "lists_age_seconds", `refreshes_total{part="rules",result="taken"}`} {
		p.moves(series)
	}
	testwait.Until(t, "one fixed item is blocked", func() bool { return p.metric("fixed_left") == 24 })
	old := p.metric("rules_age_seconds")
	u.rules.Store(blocking(1, "p0", "f0"))
	u.settle(t)
	if old < 3600 || p.metric("rules_age_seconds") >= 3600 {
		t.Errorf("a 304 took the rules' age from %v to %v", old, p.metric("rules_age_seconds"))
	}

	u.feedFault.Store(dead)
	for _, c := range []struct{ damaged, want string }{{"", "p1"}, {"lists", "f1"}, {"rules", ""}} {
		p.stop()
		if c.damaged != "" {
			if err := os.Truncate(filepath.Join(state, "pumpkin-shop."+c.damaged), 60); err != nil {
				t.Fatal(err)
			}
		}
		p = start(t, config, u, "--state", state)
		if c.want == "" {
			p.expect(api.Path, "{}", 503, "rules")
		} else if got := p.first(); got != c.want {
			t.Errorf("with damaged %q the page starts with %s", c.damaged, got)
		}
	}
}

func TestTheConfigOrUpstreamMaySayThatNoRulesApply(t *testing.T) {
	const lists = "site: shop\nconnections: local\nserving: {pumpkin: {refresh: 10ms}}\npipelines:\n  top: {kind: lists, source: {file: top.csv}, item: id, score: n}\n"
	u := newUpstream(t)
	u.fault.Store(dead)
	u.feedFault.Store(dead)
	p := start(t, write(t, lists), u)
	p.expect("/readyz", "", 200, "ok")
	p.stop()

	u.feedFault.Store(feedOf(t, "shop", nil))
	p = start(t, configure(t, "", ""), u)
	u.settle(t)
	p.expect(api.Path, "{}", 200, `"rules_age_seconds":null`)
	p.stop()

	p = start(t, write(t, lists+"  edits: {kind: rules, source: {file: rules.jsonl}}\n"), u)
	u.settle(t)
	p.expect("/readyz", "", 503, "rules")
}

func TestBadListsNeverReplaceGoodOnes(t *testing.T) {
	lagging, u, config := popular("x", 100), newUpstream(t), configure(t, "", "")
	u.fault.Store(dead)
	p := start(t, config, u)
	u.settle(t)
	foreign := popular("x", 100)
	foreign.Site = "other"
	for name, lists := range map[string]*fallback.Lists{"older": lagging, "empty": popular("x", 0), "short": popular("x", 5), "foreign": foreign} {
		u.lists.Store(lists)
		u.settle(t)
		if p.first() != "p0" {
			t.Errorf("%s lists were taken", name)
		}
	}
	p.moves(`refreshes_total{part="lists",result="refused"}`)
	u.feedFault.Store(answering(200, string(popular("x", 100).Encode()[:500])))
	u.settle(t)
	p.stop()
	if p = start(t, config, u); p.first() != "p0" {
		t.Error("bad lists were saved")
	}
	u.lists.Store(popular("q", 30))
	u.feedFault.Store(nil)
	u.settle(t)
	if p.first() != "q0" {
		t.Error("good lists were not taken")
	}
}

func TestOlderOrMissingRulesLiftNoBlockButNewBlocksAlwaysGetIn(t *testing.T) {
	u, config, began := newUpstream(t), configure(t, "", ""), time.Now()
	at := func(ago time.Duration, set *rule.Set) *rule.Set {
		set.ConfirmedAt = began.Add(-ago)
		return set
	}
	wiped := func(set *rule.Set) *rule.Set {
		set.Reconciled = false
		return set
	}
	u.fault.Store(dead)
	u.rules.Store(at(time.Hour, blocking(10, "p0", "p1")))
	p := start(t, config, u)
	u.settle(t)
	offer := func(what string, set *rule.Set, want string) {
		t.Helper()
		u.rules.Store(set)
		u.settle(t)
		if p.first() != want {
			t.Fatalf("%s: the page starts with %s, not %s", what, p.first(), want)
		}
	}
	offer("a lagging replica", at(time.Hour-time.Second, blocking(9)), "p2")
	offer("a newer revision", at(time.Minute, blocking(11, "p0")), "p1")
	offer("a stale replica from before a wipe", at(time.Hour, blocking(500)), "p1")
	offer("a wiped store", wiped(blocking(0)), "p1")
	offer("a block in the wiped store", wiped(blocking(1, "p1")), "p2")
	offer("a replica that has not heard of it", at(0, blocking(11, "p0")), "p2")
	for _, feed := range []*http.HandlerFunc{feedOf(t, "other", func() *rule.Set { return blocking(99) }), feedOf(t, "shop", nil), answering(200, "x")} {
		u.feedFault.Store(feed)
		u.settle(t)
	}
	p.stop()
	if p = start(t, config, u); p.first() != "x0" || strings.Contains(p.logged(), "not used") {
		t.Fatal("the files were lost")
	}
	u.lists.Store(popular("p", 100))
	u.feedFault.Store(nil)
	offer("after bad feeds and a restart", wiped(blocking(2)), "p2")
	offer("the wiped store, reconciled", blocking(3, "p1"), "p0")
}

func TestATakedownDoesNotWaitForARefreshAFrozenReplicaOrADisk(t *testing.T) {
	u, stuck, config := newUpstream(t), newUpstream(t), configure(t, "", "refresh: 1h, share: 100%,")
	stuck.feedFault.Store(frozen)
	p := start(t, config, u, "--upstream", stuck.URL, "--state", filepath.Join(config, "not-a-directory"))
	p.moves(`refreshes_total{part="lists",result="unsaved"}`)
	testwait.Until(t, "a long poll", func() bool { return u.rulePolls.Load() == 2 })
	u.rules.Store(blocking(2, "p0", "f0", "f1", "f2", "f3", "f4", "f5"))
	testwait.Until(t, "the takedown", func() bool { return p.first() == "p1" })
	testwait.Until(t, "a warning", func() bool { return strings.Contains(p.logged(), "the fixed list alone does not fill a page") })
	if u.listPolls.Load() != 1 {
		t.Errorf("the lists were asked for %d times", u.listPolls.Load())
	}
}

func TestListsMadeWithoutAuthorsYieldToAnAuthorBlockOnceTheConfigNamesThem(t *testing.T) {
	u := newUpstream(t)
	set := rule.NewSet([]rule.Rule{{ID: "r", Action: rule.BlockAuthor, Author: "acme"}})
	set.Revision, set.Reconciled, set.ConfirmedAt = 1, true, time.Now()
	u.rules.Store(set)
	u.fault.Store(dead)
	p := start(t, write(t, `site: shop
connections: local
pipelines: {wares: {kind: features, key: id, source: {file: wares.csv}}}
serving: {item: {features: wares, author: maker}, pumpkin: {refresh: 10ms, fixed: [{id: f0, author: other}]}}
`), u)
	u.settle(t)
	if got := p.first(); got != "f0" {
		t.Errorf("the page starts with %s, whose author is unknown", got)
	}
}
