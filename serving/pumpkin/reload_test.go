package pumpkin

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"feeder/internal/localstack/testwait"
	"feeder/serving/api"
	"feeder/serving/fallback"
)

// edit changes the config in place, and waits until the pumpkin has had the outcome so many times.
func (p *running) edit(path, config, outcome string, times float64) {
	p.t.Helper()
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		p.t.Fatal(err)
	}
	p.awaitReloads(outcome, times)
}

func (p *running) awaitReloads(outcome string, times float64) {
	p.t.Helper()
	testwait.Until(p.t, "a reload is "+outcome, func() bool { return p.metric(`reloads_total{outcome="`+outcome+`"}`) >= times })
}

func TestAChangedFileOrAHangupReloadsAllOfTheConfigOrNone(t *testing.T) {
	const token = "the-clients-token-1"
	config := func(site, serving, fixed string) string {
		return fmt.Sprintf("site: %s\nserving: {%s pumpkin: {refresh: 10ms, fixed: [%s]}}\n", site, serving, fixed)
	}
	u, path := newUpstream(t), write(t, config("shop", "", "old"))
	u.lists.Store(popular("p", 2))
	u.rules.Store(blocking(1, "p0"))
	u.fault.Store(dead)
	p := start(t, path, u)
	u.settle(t)
	u.feedFault.Store(dead)
	begun := p.page(`{"count":1}`, api.Pumpkin)

	p.edit(path, config("other", "token: "+token+",", "new"), "refused", 1)
	p.expect(api.Path, "{}", 200, `"id":"old"`)

	p.edit(path, config("shop", "token: "+token+", state: moved,", "new"), "applied", 1)
	p.expect(api.Path, "{}", 401, "Authorization")
	bearer := []string{"Authorization", "Bearer " + token}
	if r := p.page(`{"page":"`+begun.NextPage+`"}`, api.Pumpkin, bearer...); len(r.Items) != 1 || r.Items[0].ID != "new" {
		t.Errorf("the feed that began with %v goes on with %v", begun.Items, r.Items)
	}
	for _, part := range []string{listsPart, rulesPart} {
		if _, err := os.Stat(filepath.Join(filepath.Dir(path), "moved", "pumpkin-shop."+part)); err != nil {
			t.Error(err)
		}
	}

	if err := syscall.Kill(os.Getpid(), syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	p.awaitReloads("applied", 2)
	u.rules.Store(blocking(2, "p0", "p1"))
	u.feedFault.Store(nil)
	testwait.Until(t, "a takedown after the reload", func() bool { return p.page("{}", api.Pumpkin, bearer...).Items[0].ID == "new" })
}

func TestAReloadThatBringsRulesAnswersNothingUntilItHasThem(t *testing.T) {
	const lists = "site: shop\nconnections: local\nserving: {pumpkin: {refresh: 10ms}}\npipelines:\n  top: {kind: lists, source: {file: top.csv}, item: id, score: n}\n"
	u, path := newUpstream(t), write(t, lists)
	u.fault.Store(dead)
	u.feedFault.Store(feedOf(t, "shop", nil))
	p := start(t, path, u)
	u.settle(t)
	p.expect(api.Path, "{}", 200, "x0")

	p.edit(path, lists+"  edits: {kind: rules, source: {file: rules.jsonl}}\n", "applied", 1)
	p.expect(api.Path, "{}", 503, "rules")
	u.rules.Store(blocking(1, "x0"))
	u.feedFault.Store(nil)
	u.settle(t)
	if p.first() != "x1" {
		t.Errorf("the page starts with %s", p.first())
	}
}

func TestShorterListsAreTakenAtOnceIfPublishedAndOtherwiseInTheEnd(t *testing.T) {
	from := func(version, prefix string, n int) *fallback.Lists {
		lists := popular(prefix, n)
		if version != "" {
			lists.Versions = map[string]string{"top": version}
		}
		return lists
	}
	u := newUpstream(t)
	u.fault.Store(dead)
	u.lists.Store(from("v1", "p", 100))
	p := start(t, configure(t, "", "refresh: 2ms,"), u)
	u.settle(t)
	for _, c := range []struct {
		version, prefix string
		n               int
		want            string
	}{{"", "lost", 0, "p0"}, {"v2", "q", 5, "q0"}, {"v3", "none", 0, "f0"}, {"v4", "r", 100, "r0"}} {
		u.lists.Store(from(c.version, c.prefix, c.n))
		u.settle(t)
		if p.first() != c.want {
			t.Errorf("%+v: the page starts with %s", c, p.first())
		}
	}
	u.lists.Store(from("", "s", 5))
	testwait.Until(t, "the short lists are taken", func() bool { return p.first() == "s0" })
	if !strings.Contains(p.logged(), "so they wait until") {
		t.Error("they were never doubted")
	}
}
