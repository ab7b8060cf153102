package pumpkin

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"feeder/internal/localstack/testwait"
	"feeder/serving/api"
	"feeder/serving/fallback"
)

func answers(how outcome) string {
	return fmt.Sprintf(`answers_total{outcome=%q,route="recommend"}`, how)
}

func TestEveryFailureUpstreamGetsAFullPageWithNothingBlocked(t *testing.T) {
	u := newUpstream(t)
	u.rules.Store(blocking(1, "p0"))
	p := start(t, configure(t, "", ""), u)
	u.settle(t)
	for _, c := range []struct {
		fault *http.HandlerFunc
		how   outcome
	}{
		{dead, down},
		{answering(500, ""), down},
		{answering(429, ""), overloaded},
		{answering(200, `{"items": [], "step": "nor`), unreadable},
		{answering(200, `{}`), unreadable},
		{answering(302, ""), unreadable},
		{answering(200, `{"items": [{"id": "x"}], "step": "pumpkin"}`), short},
		{frozen, timeout},
	} {
		u.fault.Store(nil)
		p.page("{}", api.Normal)
		u.fault.Store(c.fault)
		allowed := "30s"
		if c.how == timeout {
			allowed = "50ms" // the pumpkin's own timeout is longer than the test's patience
		}
		r := p.page("{}", api.Pumpkin, api.TimeoutHeader, allowed)
		if len(r.Items) != api.DefaultCount || r.Items[0].ID != "p1" || r.Reasons[0] != reasons[c.how] || r.RulesAge == nil {
			t.Errorf("%s: %+v", c.how, r)
		}
		p.moves(answers(c.how))
	}

	u.fault.Store(answering(200, `{"items": [], "step": "normal"}`))
	p.page("{}", api.Normal)
	u.fault.Store(answering(200, `{"items": [{"id": "x"}], "step": "pumpkin"}`))
	p.expect(api.Path, `{"filters": {"place": 7}}`, 200, `"x"`)
	u.fault.Store(answering(422, "its own words"))
	p.expect(api.Path, `{"from_a_newer_version": 1}`, 422, "its own words")
	p.moves(answers(forwarded))
	p.moves(answers(refused))
	p.moves(`latency_seconds_sum{outcome="timeout",route="recommend"}`)

	u.fault.Store(dead)
	p.expect(api.Path, `{"count": -1}`, 400, "count")
	p.expect(api.Path, `{"filters": {"nope": 1}}`, 400, "filters")
	p.expect(api.Path, "{}", 400, api.TimeoutHeader, api.TimeoutHeader, "soon")
	p.expect(api.Path, "", 405, "POST")
	p.expect(api.Path, `{"explain": true}`, 200, "no funnel to explain")
	testwait.Until(t, "the replica is skipped", func() bool { p.first(); return p.metric("replicas_skipped") == 1 })
	u.fault.Store(nil)
	testwait.Until(t, "it is back", func() bool { p.call(api.Path, "{}"); return p.metric("replicas_skipped") == 0 })
}

func next(r api.Response) string {
	return fmt.Sprintf(`{"user": "7", "count": 2, "page": %q}`, r.NextPage)
}

func TestWithASharedKeyAFeedCrossesBothWaysWithNoDuplicate(t *testing.T) {
	u := newUpstream(t, pageKey)
	p := start(t, configure(t, "page_key: "+pageKey+",", ""), u)
	u.settle(t)
	var r api.Response
	shown := map[string]bool{}
	for range 3 {
		for step, fault := range map[api.Step]*http.HandlerFunc{api.Normal: nil, api.Pumpkin: dead} {
			u.fault.Store(fault)
			r = p.page(next(r), step)
			shown[r.Items[0].ID], shown[r.Items[1].ID] = true, true
		}
	}
	if len(shown) != 12 {
		t.Errorf("six pages of two showed %v", shown)
	}
	u.fault.Store(dead)
	p.expect(api.Path, `{"page": "forged"}`, 400, "page: ")
}

func TestWithNoKeyNoTokenIsRefused(t *testing.T) {
	u, config := newUpstream(t), configure(t, "", "")
	p := start(t, config, u)
	u.settle(t)
	r := p.page(next(api.Response{}), api.Normal)
	u.fault.Store(dead)
	if r = p.page(next(r), api.Pumpkin); !strings.Contains(fmt.Sprint(r.Notes), "may repeat") || !strings.Contains(p.logged(), "no serving.page_key") {
		t.Errorf("no warning: %+v", r)
	}
	u.fault.Store(nil)
	if r = p.page(next(r), api.Pumpkin); r.Items[0].ID != "p2" {
		t.Errorf("the feed did not go on: %+v", r)
	}
	p.moves(answers(continued))
	p.stop()
	if r = start(t, config, u).page(next(r), api.Normal); len(r.Items) != 2 {
		t.Errorf("after a restart: %+v", r)
	}
}

func TestItAnswersItsShareButNotWhatItWouldAnswerBadly(t *testing.T) {
	u := newUpstream(t)
	p := start(t, configure(t, "", "share: 100%,"), u)
	u.settle(t)
	p.page(`{"filters": {"place": {"gt": 3}}}`, api.Pumpkin)
	p.moves(answers(share))
	p.page(`{"explain": true}`, api.Normal)
	p.page(`{"count": 400}`, api.Normal)
	p.page(next(p.page(`{"user": "7", "filters": {"place": {"lt": 3}}}`, api.Normal)), api.Normal)
	p.stop()

	stale := newUpstream(t)
	stale.rules.Store(fallback.Rules{Set: blocking(1)}.Confirmed(time.Now().Add(-time.Hour), 0).Set)
	p = start(t, configure(t, "", "share: 100%,"), stale)
	stale.settle(t)
	p.page("{}", api.Normal)
	for age, first := range map[int]string{0: "x", 7200: "p0"} {
		stale.fault.Store(answering(200, fmt.Sprintf(`{"items": [{"id": "x"}], "step": "pumpkin", "rules_age_seconds": %d}`, age)))
		if got := p.first(); got != first {
			t.Errorf("with rules an hour old, a short page from rules of %d s became %s", age, got)
		}
	}
	p.stop()

	p = start(t, configure(t, "", "share: 50%,"), u)
	u.settle(t)
	testwait.Until(t, "both answer", func() bool {
		p.call(api.Path, "{}")
		return p.metric(answers(share)) > 0 && p.metric(answers(forwarded)) > 0
	})
}

func TestFeaturesPassThroughAndTheirFailuresLeaveRecommendationsAlone(t *testing.T) {
	u := newUpstream(t)
	p := start(t, configure(t, "", ""), u)
	for _, path := range []string{featuresPath, feastPath} {
		u.fault.Store(nil)
		p.expect(path, strings.Repeat(" ", api.MaxBodyBytes), 200, path)
		u.fault.Store(answering(503, "the store is down"))
		for range 10 {
			p.expect(path, "{}", 503, "the store is down")
		}
	}
	u.fault.Store(dead)
	for range 10 {
		p.expect(featuresPath, "{}", 503, "does not answer")
	}
	p.moves(`answers_total{outcome="unavailable",route="features"}`)
	u.fault.Store(nil)
	p.page("{}", api.Normal)
}
