package serving_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"feeder/internal/localstack/testwait"
	"feeder/serving"
	"feeder/serving/api"
)

// meter checks metrics, and keeps the names of those that it has seen move.
type meter struct {
	*shop
	moved  map[string]bool
	labels map[string]string
}

// rise is the change that a selector must show. Some is any above zero, and other any but zero.
type rise map[string]float64

const (
	some  = -1e9
	other = -2e9
)

// across waits until an action has changed each selector by so much.
func (m *meter) across(action func(), want rise) {
	m.t.Helper()
	before := m.scrape()
	action()
	now := m.scrape()
	for selector, by := range want {
		testwait.Until(m.t, fmt.Sprint(selector, " has risen by ", by), func() bool {
			got := now.sum(selector) - before.sum(selector)
			if by >= 0 && got > by {
				m.t.Fatalf("%s has risen by %v, want %v", selector, got, by)
			}
			risen := got == by || by == some && got > 0 || by == other && got != 0
			if !risen {
				now = m.scrape()
			}
			return risen
		})
		if name := strings.Fields(selector)[0]; by != 0 {
			m.moved[name] = true
		}
	}
	maps.Copy(m.labels, now.labelNames())
}

func (m *meter) between(selector string, low, high float64) {
	m.t.Helper()
	// An answer is counted after it is sent.
	testwait.Until(m.t, fmt.Sprint(selector, " is from ", low, " to ", high), func() bool {
		got := m.scrape().sum(selector)
		return got >= low && got <= high
	})
}

func (m *meter) pages(n int, body string) func() {
	return func() {
		for range n {
			m.recommend(body)
		}
	}
}

const constantModel = "tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\nmax_feature_idx=0\nfeature_names=item.rating\n\n" +
	"Tree=0\nnum_leaves=1\nnum_cat=0\nleaf_value=1\n\nend of trees\n\nparameters:\nend of parameters\n"

func TestEveryDocumentedMetricMoves(t *testing.T) {
	t.Parallel()
	model := newPredictor(t)
	m := &meter{shop: emptyShop(t, nil).stock(), moved: map[string]bool{}, labels: map[string]string{}}
	must(t, os.WriteFile(m.path("model.txt"), []byte(constantModel), 0o600))
	must(t, os.Chtimes(m.path("model.txt"), time.Time{}, time.Now().Add(-24*time.Hour)))
	m.configure(settings{"limits": "{requests: 1}", "scenes": fmt.Sprintf(`{default: {recall: popular}, remote: {recall: popular, rank: {http: %q}}}`, model.url)})
	m.start(serving.All).awaitFallback()
	m.checkLoad(model)

	m.across(func() { m.reload(settings{"deadline": "soon"}) }, rise{"reloads_total outcome=refused": 1, "reloads_total outcome=applied": 0})
	m.across(func() {
		m.reload(settings{"scenes": `{default: {recall: {popular: 40}}, trees: {recall: classics, rank: {model: model.txt}},
    mixed: {recall: popular, shares: {Comedy: 50%}}}`}).want(204, "")
	}, rise{"reloads_total outcome=applied": 1})
	testwait.Until(t, "the overload is over", func() bool { return m.scrape().sum("overloaded") == 0 })
	m.checkFunnel()
	m.checkData()

	m.reload(settings{"cache": "{memory: 8KiB}"}).want(204, "")
	m.across(m.pages(1, `{}`), rise{"cache_evicted_total cache=features": some})

	table := documentedMetrics(t)
	equal(t, "the metrics that moved", strings.Join(slices.Sorted(maps.Keys(m.moved)), " "), strings.Join(slices.Sorted(maps.Keys(table)), " "))
	for name, labels := range m.labels {
		if documented, ok := table[name]; !ok || labels != documented {
			t.Errorf("docs/reference/metrics.md lacks %s with the labels %q", name, labels)
		}
	}
}

func (m *meter) checkLoad(model *predictor) {
	const remote, ranker = `{"scene":"remote"}`, " dependency=model/remote"
	m.between("feature_lookups_total", 0, 0)
	ctx, leave := context.WithCancel(m.t.Context())
	defer leave()
	var left func()
	m.across(func() { left = model.hold(m.t, func() { _, _ = m.send(ctx, "POST "+api.Path, remote) }) }, rise{
		"in_flight": 1, "utilisation": some, "overloaded": 1,
		"dependency_in_flight" + ranker: 1, "dependency_peak" + ranker: 1, "dependency_calls_total" + ranker: 1,
	})
	m.across(m.pages(2, `{}`), rise{"shed_total": 2, "answers_total step=pumpkin": 2, "items_total source=fallback:popular": 40})
	m.across(leave, rise{"abandoned_total scene=remote": 1})
	left()
	m.between("answers_total scene=remote", 0, 0)
	m.between("in_flight", 0, 0)

	until := func(selector string, headers ...string) func() {
		return func() {
			testwait.Until(m.t, selector+" has risen", func() bool {
				m.call("POST "+api.Path, remote, headers...).want(200, "")
				return m.scrape().sum(selector) > 0
			})
		}
	}
	timeouts, refusals := "dependency_troubles_total kind=timeout"+ranker, "dependency_troubles_total kind=refused"+ranker
	m.across(until(timeouts, api.TimeoutHeader, "200ms"), rise{timeouts: 1})
	model.broken.Store(true)
	model.release()
	m.across(until(refusals), rise{
		refusals: 1, "dependency_down" + ranker: 1, "dependency_troubles_total kind=failure" + ranker: some, "answers_total step=unranked": some,
	})
	m.across(func() { m.call("POST /v1/features", `{"pipeline":"unpublished","keys":[]}`) }, rise{
		"errors_total route=/v1/features": 1, "request_duration_seconds route=/v1/features status=503": 1,
	})
	m.across(func() { m.call("POST "+api.Path, `[]`) }, rise{"request_duration_seconds status=400": 1, "errors_total": 0})
	m.across(func() { m.force("light") }, rise{"forced_step step=light": 1})
	m.force("normal")
	m.between("forced_step", 0, 0)
}

func (m *meter) checkFunnel() {
	m.as(adminToken).call("POST /v1/admin/flush", "").want(204, "")
	// Of the first 42 items, one is seen and one blocked. The page is 2, 3, 4, 5 and 6.
	m.across(m.pages(1, `{"user":7,"count":5}`), rise{
		"answers_total scene=default step=normal": 1, "short_pages_total": 0,
		"request_duration_seconds route=/v1/recommend status=200": 1, "stage_duration_seconds": 6, "source_duration_seconds source=popular": 1,
		"recalled_total source=popular": 41, "candidates_total stage=recall": 41, "candidates_total stage=filter": 39, "candidates_total stage=page": 5,
		"dropped_total reason=seen": 1, "dropped_total reason=blocked": 1,
		"items_total source=popular": 5, "fresh_items_total": 3, "category_items_total category=Drama": 5,
		"feature_lookups_total pipeline=users found=true": 1, "feature_lookups_total pipeline=items found=true": 39,
		"cache_lookups_total cache=features result=miss": 40, "cache_bytes cache=features": some, "dependency_keys_total dependency=redis": some,
	})
	m.across(m.pages(1, `{"user":7,"count":5}`), rise{"cache_lookups_total cache=features result=hit": 40})
	m.across(m.pages(1, `{"user":8}`), rise{"feature_lookups_total pipeline=users found=false": 1})
	m.across(m.pages(1, `{"scene":"trees"}`), rise{
		"short_pages_total scene=trees": 1, "candidates_total stage=rank": 11, "model_age_seconds scene=trees": some,
		"model_inputs_total found=true": 10, "model_inputs_total found=false": 1,
		"feature_lookups_total pipeline=items found=false": 1, "feature_lookups_total pipeline=users": 0,
	})
	m.between("model_age_seconds", 24*3600, 25*3600)
	m.across(m.pages(10, `{"scene":"mixed"}`), rise{"share category=Comedy": some, "share_bonus category=Comedy": some})
	m.across(func() {
		m.reload(settings{"scenes": "{mixed: {recall: popular, shares: {Comedy: 75%}}, default: {recall: popular}}"})
	}, rise{"share_target": 0.25})
	m.between("model_age_seconds", 0, 0)
}

func (m *meter) checkData() {
	m.across(func() {}, rise{
		"version_age_seconds pipeline=items": some, "data_age_seconds pipeline=items": some, "fallback_age_seconds": other,
		"rules_age_seconds": other, "rules_lag_seconds": other,
	})
	m.between("data_age_seconds pipeline=items", 3600, 7200)
	m.between("version_age_seconds pipeline=items", 0, 1800)

	const hundred = `{"count":100,"exclude":[0]}`
	m.pages(5, hundred)()
	m.between("feature_coverage pipeline=items column=added", 0.5, 0.5)
	m.between("feature_coverage pipeline=items column=rating", 1, 1)
	m.across(func() {
		m.publishItems("v2", 1000, func(int) string { return "Western" })
		testwait.Until(m.t, "the new version serves", func() bool { return m.recommend(hundred).Versions["items"] == "v2" })
		m.pages(5, hundred)()
	}, rise{"feature_drift column=rating": some, "categories_covered": 1})
	m.between("feature_drift pipeline=items column=rating", 1, 1e9)
	m.across(m.pages(5, `{"count":100,"exclude":[3,5,7,9]}`), rise{"feature_coverage column=added": some})
}

func TestLabelsStayBoundedWhateverClientsAndDataHold(t *testing.T) {
	t.Parallel()
	s := emptyShop(t, settings{"explain": "true"}).stock()
	s.publishItems("v2", 0, func(item int) string { return fmt.Sprint(item, strings.Repeat("é", 500)) })
	s.start(serving.All).awaitFallback()
	round := func(word string) scrape {
		for _, body := range []string{
			`{"user":"?","segment":"?","exclude":["?"],"why_not":["?"],"count":500}`, `{"filters":{"genre":"?"}}`,
			`{"scene":"?"}`, `{"filters":{"?":1}}`, `{"page":"?"}`, `{"?":1}`,
		} {
			s.call("POST /v1/recommend?from="+word, strings.ReplaceAll(body, "?", word), "User-Agent", word)
		}
		s.call("POST /v1/features", `{"pipeline":"`+word+`","keys":[]}`)
		s.call("POST /get-online-features", `{"features":["`+word+`:n"],"entities":{"id":[1]}}`)
		s.call(word+" /v1/recommend", "")
		for _, prefix := range []string{"/", "/v1/recommend/", "/v1/store/", "/v1/admin/"} {
			s.call("POST "+prefix+word, "")
		}
		return s.scrape()
	}
	for i := range 3 {
		for _, sample := range round(fmt.Sprint("odd", i)) {
			for label, value := range sample.labels {
				if strings.Contains(value, "odd") || len(value) > 110 {
					t.Fatalf("%s has %s=%q", sample.name, label, value)
				}
			}
		}
	}
	testwait.Until(t, "every item shown is counted under a category", func() bool { return s.scrape().sum("category_items_total") == 3*(itemCount-1) })
	got := s.scrape()
	equal(t, "category labels", len(got.values("category_items_total", "category")), 101)
	equal(t, "items in other categories", got.sum("category_items_total category=(other)"), 3*(itemCount-1-100))
	equal(t, "categories covered", got.sum("categories_covered"), itemCount-1)
}
