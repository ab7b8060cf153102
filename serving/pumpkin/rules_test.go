package pumpkin

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"feeder/serving/api"
	"feeder/serving/fallback"
)

func TestTheAgeIncludesTheTopicsLagAlsoAfterARestart(t *testing.T) {
	u, config, state := newUpstream(t), configure(t, "", ""), t.TempDir()
	u.fault.Store(dead)
	u.rules.Store(fallback.Rules{Set: blocking(1, "p0")}.Confirmed(time.Now(), time.Hour).Set)
	p := start(t, config, u, "--state", state)
	u.settle(t)
	u.feedFault.Store(dead)
	for range 2 {
		answer, metric := *p.page("{}", api.Pumpkin).RulesAge, p.metric("rules_age_seconds")
		if answer < 3600 || metric < 3600 {
			t.Errorf("the answer gives the age %v, and the metric %v", answer, metric)
		}
		p.stop()
		p = start(t, config, u, "--state", state)
	}
}

func TestTheAgeFollowsTheLastPullAndTheLagDoesNot(t *testing.T) {
	u := newUpstream(t)
	u.fault.Store(dead)
	set := blocking(1, "p0")
	set.Covers = time.Now().Add(-2 * time.Hour)
	u.rules.Store(set)
	p := start(t, configure(t, "", ""), u)
	for _, hours := range []int{2, 1} {
		u.settle(t)
		answer, age, lag := *p.page("{}", api.Pumpkin).RulesAge, p.metric("rules_age_seconds"), p.metric("rules_lag_seconds")
		if int(answer/3600) != hours || int(age/3600) != hours || lag > 3600 {
			t.Errorf("%d h after a pull the answer gives the age %v, and the metrics the age %v and the lag %v", hours, answer, age, lag)
		}
		pulled := *set
		pulled.ConfirmedAt, pulled.Covers = time.Now(), set.Covers.Add(time.Hour)
		u.rules.Store(&pulled)
	}
}

func TestTheShareIsAnsweredBetweenTwoPulls(t *testing.T) {
	u, set := newUpstream(t), blocking(1, "p0")
	set.Covers = time.Now().Add(-2 * time.Hour)
	// The test may be slow, and this keeps the rules confirmed for as long as it takes.
	set.Lag = -time.Hour
	u.rules.Store(set)
	p := start(t, configure(t, "", "share: 100%,"), u)
	u.settle(t)
	p.page("{}", api.Pumpkin)
}

func TestOtherRulesUnderAReusedRevisionGetIn(t *testing.T) {
	u := newUpstream(t)
	u.fault.Store(dead)
	u.rules.Store(blocking(5, "p9"))
	p := start(t, configure(t, "", ""), u)
	u.settle(t)
	u.rules.Store(blocking(5, "p0"))
	u.settle(t)
	if got := p.first(); got != "p1" {
		t.Errorf("the page starts with %s", got)
	}

	// A replica that has started from a restored store is confirmed later, and knows less.
	u.rules.Store(fallback.Rules{Set: blocking(6)}.Confirmed(time.Now(), time.Hour).Set)
	u.settle(t)
	if got := p.first(); got != "p1" {
		t.Errorf("after a restore the page starts with %s", got)
	}
}

func TestSavedRulesThatLackATakedownDoNotOutliveAFailedSave(t *testing.T) {
	// The name leaves no room for that of a temporary file, so every save fails as on a full disk.
	path := filepath.Join(t.TempDir(), strings.Repeat("x", 255))
	if err := os.WriteFile(path, fallback.Rules{Set: blocking(1, "a", "b")}.Encode(), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		blocked []string
		usable  bool
	}{{[]string{"a"}, true}, {[]string{"a", "c"}, false}} {
		saveErr := fallback.SaveRules(path, fallback.Rules{Set: blocking(2, c.blocked...)}.Encode())
		_, readErr := fallback.ReadRules(path)
		if saveErr == nil || (readErr == nil) != c.usable {
			t.Errorf("with %s blocked, saving gave %v, and reading %v", c.blocked, saveErr, readErr)
		}
	}
}
